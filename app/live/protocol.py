"""OpenAI's protocol: what a request's body asks for, and the JSON of the answer."""

import json
import math
import time
from dataclasses import dataclass
from typing import Any

from batchlab.app.live.ticket import Ticket
from batchlab.core.errors import InputError, quoted
from batchlab.core.inputs.options import MOST_TOKENS

CHARACTERS_PER_TOKEN = 4

Json = dict[str, Any]


@dataclass(frozen=True)
class Asked:
    is_chat: bool
    prompt_tokens: int
    max_tokens: int | None
    streams: bool
    streams_usage: bool


def read_body(body: bytes, is_chat: bool) -> Asked:
    """Fields that mean nothing to a simulator are ignored."""
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("The body must be a JSON object.")
    if fields.get("n") not in (None, 1):
        raise InputError(f"n is {quoted(fields['n'])}, but this server writes one answer.")
    if not isinstance(streams := fields.get("stream") or False, bool):
        raise InputError(f"stream is {quoted(streams)}, but must be true or false.")
    tokens = _of_messages(fields.get("messages")) if is_chat else _of_prompt(fields.get("prompt"))
    options = fields.get("stream_options")
    declines_usage = isinstance(options, dict) and options.get("include_usage") is False
    return Asked(is_chat, max(1, tokens), _max_tokens(fields), streams, not declines_usage)


def _max_tokens(fields: Json) -> int | None:
    for name in ("max_completion_tokens", "max_tokens"):
        if (most := fields.get(name)) is None:
            continue
        if type(most) not in (int, float) or not 1 <= most <= MOST_TOKENS or most % 1:
            rule = f"a whole number from 1 to {MOST_TOKENS:,}"
            raise InputError(f"{name} is {quoted(most)}, but must be {rule}.")
        return int(most)
    return None


def _of_prompt(prompt: object) -> int:
    if isinstance(prompt, list) and len(prompt) == 1 and isinstance(prompt[0], str | list):
        prompt = prompt[0]
    if isinstance(prompt, str):
        return math.ceil(len(prompt) / CHARACTERS_PER_TOKEN)
    if isinstance(prompt, list) and set(map(type, prompt)) == {int}:
        return len(prompt)
    raise InputError("prompt must be one text, or one list of token ids.")


def _of_messages(messages: object) -> int:
    if not (isinstance(messages, list) and set(map(type, messages)) == {dict}):
        raise InputError('messages must be a list such as [{"role": "user", "content": "Hi"}].')
    contents = (message.get("content") for message in messages)
    parts = [part for each in contents for part in (each if isinstance(each, list) else [each])]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return _of_prompt("".join(text for text in texts if isinstance(text, str)))


class Answer:
    def __init__(self, asked: Asked, ticket: Ticket, model: str) -> None:
        self._asked, self._ticket = asked, ticket
        self._finish_reason = "length" if asked.max_tokens else "stop"
        chat_object = "chat.completion.chunk" if asked.streams else "chat.completion"
        self._head = {
            "id": f"{'chatcmpl' if asked.is_chat else 'cmpl'}-{ticket.id}",
            "object": chat_object if asked.is_chat else "text_completion",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self) -> Json:
        return self.usage() | self.part(0, self._ticket.output_tokens)

    def part(self, start: int, end: int) -> Json:
        """With these of the answer's tokens."""
        text = self._ticket.text(start, end)
        choice: Json = {"text": text}
        if self._asked.is_chat:
            message = {"content": text} if start else {"role": "assistant", "content": text}
            choice = {"delta" if self._asked.streams else "message": message}
        reason = self._finish_reason if end == self._ticket.output_tokens else None
        choice |= {"index": 0, "logprobs": None, "finish_reason": reason}
        return self._head | {"choices": [choice]}

    def usage(self) -> Json:
        prompt, output = self._ticket.prompt_tokens, self._ticket.output_tokens
        counts = {"prompt_tokens": prompt, "completion_tokens": output}
        return self._head | {"choices": [], "usage": counts | {"total_tokens": prompt + output}}


def error_of(status: int, message: str) -> Json:
    kind = {429: "rate_limit_error", 500: "server_error"}.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
