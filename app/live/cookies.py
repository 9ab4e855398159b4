"""The two secrets that a browser may hold: the lecturer's key, and a phone's claim to its name."""

import secrets

from tornado.web import RequestHandler

_PHONE = "batchlab-phone"


def new_secret() -> str:
    return secrets.token_hex(8)


def is_key(given: str, key: str) -> bool:
    return secrets.compare_digest(given.strip().lower().encode(), key.encode())


def has_key(handler: RequestHandler, key: str) -> bool:
    return is_key(handler.get_cookie(_name_of_key(handler), ""), key)


def give_key(handler: RequestHandler, key: str) -> None:
    _give(handler, _name_of_key(handler), key)


def secret_of_phone(handler: RequestHandler) -> str:
    """A new one if it has none."""
    given = handler.get_cookie(_PHONE, "")
    return given if given.isascii() and given.isalnum() and len(given) <= 64 else new_secret()


def keep_phone(handler: RequestHandler) -> None:
    _give(handler, _PHONE, secret_of_phone(handler))


def _give(handler: RequestHandler, name: str, secret: str) -> None:
    # With a lifetime, it outlasts a phone's browser that is closed while asleep.
    handler.set_cookie(name, secret, expires_days=1, httponly=True, samesite="Lax")


def _name_of_key(handler: RequestHandler) -> str:
    """All the ports of a host share their cookies, and two servers may run on it."""
    return f"batchlab-key-{handler.request.host.rpartition(':')[2]}"
