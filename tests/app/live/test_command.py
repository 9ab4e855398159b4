"""`batchlab live` as a process, with real clients on loopback."""

import asyncio
import json
import re
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import openai
import psutil
import pytest
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from batchlab.app.cli import main
from batchlab.app.live.api import LARGEST_BODY
from batchlab.app.live.server import MOST_QUEUED
from tests import servers

# The `openai` package warns of /v1/completions, which benchmark tools still use.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:deprecated")]

HELLO = [{"role": "user", "content": "Twenty characters..."}]


@pytest.fixture(scope="module")
def server():
    with servers.batchlab_live("--slowdown", 0.2, "--slots", 1, "--kv-blocks", 70_000) as server:
        yield server
        assert "Traceback" not in server.log, server.log


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}v1", api_key="any", max_retries=0, timeout=120)


@pytest.fixture
def client(server):
    with client_of(server) as client:
        yield client


def fetch(url, body=None, **headers):
    try:
        with urlopen(Request(url, body, headers)) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def post(server, fields, **headers):
    return fetch(f"{server.url}v1/completions", json.dumps(fields).encode(), **headers)


async def screen(server, name, **headers):
    url = f"{server.url.replace('http', 'ws')}live/{name}"
    return await websocket_connect(HTTPRequest(url, headers=headers))


async def view_where(socket, condition):
    while not condition(view := json.loads(await socket.read_message())):
        pass
    return view


def test_it_names_its_model_and_is_healthy(server, client):
    assert [model.id for model in client.models.list()] == ["llama-3-8b"]
    assert fetch(f"{server.url}health")[0] == 200


def test_a_whole_answer_has_the_length_that_was_asked_for(client):
    answer = client.chat.completions.create(
        model="any", messages=HELLO, max_completion_tokens=9, extra_body={"ignore_eos": True}
    )
    (choice,) = answer.choices
    assert (len(choice.message.content.split()), choice.finish_reason) == (9, "length")
    assert answer.usage.to_dict() == {
        "prompt_tokens": 5,
        "completion_tokens": 9,
        "total_tokens": 14,
    }


def test_with_no_limit_the_server_draws_a_length(client):
    answer = client.completions.create(model="any", prompt=[4, 5, 6])
    assert answer.choices[0].finish_reason == "stop"
    assert answer.usage.prompt_tokens == 3
    assert answer.usage.completion_tokens == len(answer.choices[0].text.split()) > 0


def test_a_stream_has_an_event_for_each_step_and_then_the_usage(client):
    *steps, usage = client.chat.completions.create(
        model="any", messages=HELLO, max_tokens=4, stream=True
    )
    choices = [step.choices[0] for step in steps]
    assert [len(choice.delta.content.split()) for choice in choices] == [1] * 4
    assert [choice.finish_reason for choice in choices] == [None, None, None, "length"]
    assert choices[0].delta.role == "assistant"
    assert (usage.choices, usage.usage.completion_tokens) == ([], 4)


@pytest.mark.parametrize(("include_usage", "events"), [(True, 4), (False, 3)])
def test_a_stream_ends_with_done(server, include_usage, events):
    fields = {"prompt": "Hi", "max_tokens": 2, "stream": True}
    _, text = post(server, fields | {"stream_options": {"include_usage": include_usage}})
    assert text.endswith("\n\ndata: [DONE]\n\n")
    assert text.count("data: ") == events


def test_with_drafts_an_event_holds_all_that_its_step_wrote():
    flags = "--slowdown", 0.2, "--draft-tokens", 3, "--acceptance", 1
    with servers.batchlab_live(*flags) as server, client_of(server) as client:
        *steps, _ = client.completions.create(model="any", prompt="Hi", max_tokens=11, stream=True)
    assert [len(step.choices[0].text.split()) for step in steps] == [1, 4, 4, 2]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"prompt": "x" * 1_000_000, "max_tokens": 900_000}, "can never be served"),
        ({"prompt": "Hi", "max_tokens": 0}, "max_tokens is .*, but must be a whole number"),
        ({"prompt": "Hi", "max_tokens": float("nan")}, "must be a whole number"),
        ({"prompt": "Hi", "n": 2}, "writes one answer"),
        ({"prompt": ["Hi", "Ho"]}, "prompt must be one text"),
        ({"prompt": "Hi", "stream": "yes"}, "must be true or false"),
        ([], "must be a JSON object"),
    ],
)
def test_what_no_second_try_would_mend_gets_400(server, fields, said):
    status, text = post(server, fields)
    assert status == 400
    assert re.search(said, json.loads(text)["error"]["message"])


def test_a_body_over_the_limit_gets_413(client):
    with pytest.raises(openai.APIStatusError, match="over the limit of 2,000,000 bytes") as caught:
        client.completions.create(model="any", prompt="x" * LARGEST_BODY)
    assert caught.value.status_code == 413


def test_a_client_that_leaves_frees_its_slot(client):
    endless = {"model": "any", "prompt": "Hi", "max_tokens": 1_000_000}
    with client.completions.create(**endless, stream=True) as stream:
        next(stream)
    with pytest.raises(openai.APITimeoutError):
        client.completions.create(**endless, timeout=0.5)
    assert client.completions.create(**endless | {"max_tokens": 2}).usage.completion_tokens == 2


def test_a_full_queue_gets_429_and_only_the_lecturer_can_clear_it():
    async def fill_and_clear(server):
        port, key = re.search(r":(\d+)/\S*key=(\w+)", server.log).groups()
        lecturer = await screen(server, "projector", Cookie=f"batchlab-key-{port}={key}")
        onlooker = await screen(server, "projector", Cookie=f"batchlab-key-{port}=0")
        lecturer.write_message("traffic"), lecturer.write_message("traffic")
        await view_where(lecturer, lambda view: view["waiting"] == f"{MOST_QUEUED - 1:,}")
        phone = await screen(server, "phone")  # One request has the slot, so this one fits.
        phone.write_message("essay")
        await view_where(phone, lambda view: "number 2,000" in view["status"])
        for command in ("clear", "start", "batching=continuous"):
            onlooker.write_message(command)
        view = await view_where(onlooker, lambda view: view["refusal"])
        assert "Only the lecturer" in view["refusal"]
        status, text = await asyncio.to_thread(post, server, {"prompt": "Hi"})
        assert (status, json.loads(text)["error"]["type"]) == (429, "rate_limit_error")
        lecturer.write_message("clear")
        view = await view_where(lecturer, lambda view: view["waiting"] == "0")
        assert (view["values"]["batching"], view["rounds"]) == ("static", [])
        lecturer.close(), onlooker.close(), phone.close()

    flags = "--batching static --slots 1 --slowdown 1000 --preset backlog --requests 1000"
    with servers.batchlab_live(*flags.split()) as server:
        servers.run(fill_and_clear(server))


def test_a_page_from_another_site_cannot_send(server):
    other = {"Origin": "http://example.org"}
    assert post(server, {"prompt": "Hi"}, **other)[0] == 403
    # A site may also point its own name at this machine.
    assert post(server, {"prompt": "Hi"}, **other, Host="example.org")[0] == 403
    for name in ("phone", "projector"):

        async def connect(name=name):
            await screen(server, name, **other)

        with pytest.raises(HTTPClientError, match="403"):
            servers.run(connect())


def test_nothing_that_a_sender_wrote_reaches_the_projector(server, client):
    async def watch():
        projector = await screen(server, "projector")
        phone = await screen(server, "phone", Cookie="batchlab-phone=RUDE")
        phone.write_message("RUDE"), phone.write_message("question=RUDE")
        await view_where(phone, lambda view: view["answer"])
        await asyncio.to_thread(client.completions.create, model="RUDE", prompt="RUDE", user="RUDE")
        view = await view_where(projector, lambda view: "Blue Otter" in str(view))
        projector.close(), phone.close()
        return view

    assert "RUDE" not in str(servers.run(watch()))


def test_it_listens_on_loopback_and_keeps_its_key_from_the_page(server):
    sockets = servers.of_each(servers.family(server.process), psutil.Process.net_connections)
    listening = {each.laddr.ip for own in sockets for each in own if each.status == "LISTEN"}
    assert "127.0.0.1" in listening <= {"127.0.0.1", "::1"}
    key = re.search(r"key=(\w+)", server.log)[1]
    assert not any(key in fetch(server.url + path)[1] for path in ("", "join", "?view=compare"))


def test_serve_has_none_of_these_routes():
    with servers.batchlab_serve() as server:
        for path in ("join", "health", "v1/models", "live/phone", "rounds/1"):
            assert fetch(server.url + path)[0] == 404
        assert post(server, {"prompt": "Hi"})[0] == 404
        assert "view=live" not in fetch(server.url)[1]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--replicas 2", "runs one replica"),
        ("--concurrency 4", "takes no concurrency"),
        ("--slowdown 0", "from 0.1 to 1,000"),
        ("--batching both", "static"),
    ],
)
def test_what_it_cannot_run_is_refused_before_it_starts(capsys, flags, said):
    assert main(["live", "--no-browser", *flags.split()]) == 2
    assert said in capsys.readouterr().err
