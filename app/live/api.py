"""The routes for programs that speak OpenAI's protocol."""

import asyncio
import json
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from tornado.iostream import StreamClosedError
from tornado.web import RequestHandler, stream_request_body

from batchlab.app.live.protocol import Answer, Asked, Json, error_of, read_body
from batchlab.app.live.room import Room
from batchlab.app.live.server import QueueFullError
from batchlab.app.live.ticket import Ticket
from batchlab.core.errors import InputError

LARGEST_BODY = 2_000_000  # Bytes.


def routes(room: Room) -> list[Any]:
    given = {"room": room}
    return [
        ("/health", _Health, given),
        ("/v1/models", _Models, given),
        ("/v1/(chat/)?completions", _Completions, given),
        ("/v1/.*", _Unknown, given),
    ]


class _Route(RequestHandler):
    def initialize(self, room: Room) -> None:
        self.room, self.model = room, str(room.server.settings.scenario.model)

    def refuse(self, status: int, message: str) -> None:
        self.set_status(status)
        self.write(error_of(status, message))

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        self.refuse(status_code, f"{HTTPStatus(status_code).phrase}.")


class _Health(_Route):
    def get(self) -> None:
        self.write({"status": "ok"})


class _Models(_Route):
    def get(self) -> None:
        model = {"id": self.model, "object": "model", "created": 0, "owned_by": "batchlab"}
        self.write({"object": "list", "data": [model]})


class _Unknown(_Route):
    def prepare(self) -> None:
        self.refuse(404, "This server has /v1/models, /v1/completions and /v1/chat/completions.")
        self.finish()


@stream_request_body
class _Completions(_Route):
    def prepare(self) -> None:
        self._body: bytearray | None = bytearray()  # None once it is known to be too large.
        self._ticket: Ticket | None = None
        declared = self.request.headers.get("Content-Length", "")
        if declared.isdecimal() and float(declared) > LARGEST_BODY:
            self._refuse_the_body()

    def data_received(self, chunk: bytes) -> None:
        if self._body is not None:
            self._body += chunk
            if len(self._body) > LARGEST_BODY:
                self._refuse_the_body()

    def _refuse_the_body(self) -> None:
        """The rest is still read, and dropped: a client that is cut off tries again."""
        self._body = None
        refusal = json.dumps(
            error_of(413, f"The body is over the limit of {LARGEST_BODY:,} bytes.")
        )
        self.set_status(413)
        self.set_header("Content-Type", "application/json")
        self.set_header("Content-Length", len(refusal))
        self.write(refusal)
        self.flush()

    async def post(self, chat: str | None) -> None:
        if self._body is None:
            return None
        try:
            asked, self._body = read_body(bytes(self._body), bool(chat)), None
            length = asked.max_tokens or self.room.draw_a_length()
            self._ticket = ticket = self.room.call(asked.prompt_tokens, length)
        except InputError as error:
            # Clients try again after a 429, which is of use only if the queue was full.
            return self.refuse(429 if isinstance(error, QueueFullError) else 400, str(error))
        steps: asyncio.Queue[int] = asyncio.Queue()  # The tokens of each.
        ticket.listener = steps.put_nowait
        answer = Answer(asked, ticket, self.model)
        if asked.streams:
            with suppress(StreamClosedError):
                await self._stream(asked, ticket, answer, steps)
            return None
        while not ticket.is_over:
            await steps.get()
        return self.refuse(400, ticket.stopped) if ticket.stopped else self.write(answer.whole())

    async def _stream(
        self, asked: Asked, ticket: Ticket, answer: Answer, steps: asyncio.Queue[int]
    ) -> None:
        self.set_header("Content-Type", "text/event-stream")
        self.set_header("Cache-Control", "no-cache")
        sent = 0
        while sent < ticket.output_tokens:
            await self.flush()
            if not (tokens := await steps.get()):
                return self._event(error_of(400, ticket.stopped))
            self._event(answer.part(sent, sent + tokens))
            sent += tokens
        if asked.streams_usage:
            self._event(answer.usage())
        return self.write("data: [DONE]\n\n")

    def _event(self, data: Json) -> None:
        self.write(f"data: {json.dumps(data)}\n\n")

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self._ticket:
            with self.room.up_to_date() as server:
                server.stop(self._ticket, "The client has left.")
