"""The address at which a classroom reaches this server, and its QR code."""

import os
from urllib.parse import urlsplit

import segno

ADDRESS_VARIABLE = "BATCHLAB_ROOM"  # Such as 192.168.1.20:5006. `serve --room` sets it.
LONGEST_QR_LINK = 2000  # Enough for a full table of requests with short names.


def announce(addresses: list[str], path: str, shown_by: str) -> str:
    """Gives the page the first address, unless the user has chosen one, and says which it has."""
    chosen = os.environ[ADDRESS_VARIABLE] = os.environ.get(ADDRESS_VARIABLE) or addresses[0]
    lines = [f"For the room:  http://{chosen}{path}  ({shown_by} shows it as a QR code)"]
    if others := [address for address in addresses if address != chosen]:
        lines.append(f"If phones cannot reach it, set {ADDRESS_VARIABLE} to {' or '.join(others)}.")
    return "\n".join(lines)


def is_local(link: str) -> bool:
    return urlsplit(link).hostname in ("localhost", "127.0.0.1", "::1")


def for_the_room(link: str) -> str:
    """The lecturer's browser is at localhost, which means nothing to a phone."""
    address = os.environ.get(ADDRESS_VARIABLE)
    return urlsplit(link)._replace(netloc=address).geturl() if address and is_local(link) else link


def qr_code(link: str) -> str | None:
    if len(link) > LONGEST_QR_LINK:
        return None
    # Trying all eight masks on a long link would hold up the other visitors.
    code = segno.make(link, micro=False, mask=0 if len(link) > 300 else None)
    return str(code.svg_data_uri(border=3, light="white", omitsize=True))
