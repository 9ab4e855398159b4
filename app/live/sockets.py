"""The websockets of the phones and the projector. Each gets all that it shows, again and again."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from tornado.websocket import WebSocketClosedError, WebSocketHandler

from batchlab.app.live.cookies import has_key, secret_of_phone
from batchlab.app.live.options import LECTURERS_OPTIONS
from batchlab.app.live.phones import KINDS, Phone
from batchlab.app.live.projector import projector_view
from batchlab.app.live.room import Room, now_s
from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.presentation.dispatcher import told

LONGEST_MESSAGE = 200
MOST_ONLOOKERS = 20  # Projectors without the key.


class _Screen(WebSocketHandler):
    """Nothing queues up for a screen that stalls: once it reads on, it gets the latest view."""

    least_gap_s = 0.0
    longest_gap_s = 1.0  # A wait's count goes on, and the page can tell that its socket is alive.

    def initialize(self, room: Room, key: str) -> None:
        self.room, self._key = room, key
        self._is_stale, self._refusal = asyncio.Event(), ""
        self._sending: asyncio.Task[None] | None = None

    def check_origin(self, origin: str) -> bool:
        return True  # `GuardedApplication` has checked it.

    @property
    def max_message_size(self) -> int:
        return LONGEST_MESSAGE

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        try:
            self.enter()
        except TooLargeError as error:
            self.write_message({"refusal": str(error), "is_shut_out": True})
            return self.close()
        self._sending = asyncio.create_task(self._keep_sending())
        return None

    def on_message(self, message: str | bytes) -> None:
        if not self._sending:
            return
        try:
            self._refusal = ""
            self.obey(*str(message).partition("=")[::2])
        except InputError as error:
            self._refusal = told(error)
        self.redraw()

    def on_close(self) -> None:
        if self._sending:
            self._sending.cancel()
            self.leave()

    def redraw(self) -> None:
        self._is_stale.set()

    async def _keep_sending(self) -> None:
        loop = asyncio.get_running_loop()
        with suppress(WebSocketClosedError):
            while True:
                self._is_stale.clear()
                await self.write_message(json.dumps(self.view() | {"refusal": self._refusal}))
                await asyncio.sleep(self.least_gap_s)
                heartbeat = loop.call_later(self.longest_gap_s, self.redraw)
                await self._is_stale.wait()
                heartbeat.cancel()

    def enter(self) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        raise NotImplementedError

    def obey(self, command: str, value: str) -> None:
        """A message that the page would never send is ignored."""
        raise NotImplementedError

    def view(self) -> dict[str, Any]:
        raise NotImplementedError


class PhoneSocket(_Screen):
    phone: Phone

    def enter(self) -> None:
        self.phone = self.room.phones.of(secret_of_phone(self))
        self.phone.screens.add(self.redraw)

    def leave(self) -> None:
        self.phone.screens.discard(self.redraw)

    def obey(self, command: str, value: str) -> None:
        if command in KINDS:
            self.room.ask(self.phone, command)
            self.phone.redraw()

    def view(self) -> dict[str, Any]:
        return dict(self.room.view_of(self.phone))


class ProjectorSocket(_Screen):
    longest_gap_s = 0.1

    def enter(self) -> None:
        self._has_key = has_key(self, self._key)
        self.least_gap_s = 0.08 if self._has_key else 0.25
        if not self._has_key and len(self.room.projectors) >= MOST_ONLOOKERS:
            raise TooLargeError(f"Only {MOST_ONLOOKERS} screens can watch. You can still join in.")
        self.room.projectors.add(self.redraw)

    def leave(self) -> None:
        self.room.projectors.discard(self.redraw)

    def obey(self, command: str, value: str) -> None:
        room = self.room
        if not self._has_key:
            raise InputError(
                "Only the lecturer can do that. Enter the key that the command printed."
            )
        if command in LECTURERS_OPTIONS:
            room.set(command, value)
        elif action := {
            "start": room.start_round,
            "end": room.end_round,
            "traffic": room.add_traffic,
            "clear": room.clear,
        }.get(command):
            action()

    def view(self) -> dict[str, Any]:
        return dict(projector_view(self.room, now_s()), has_key=self._has_key)
