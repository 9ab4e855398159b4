"""`batchlab serve` as a process, with visitors that speak its protocol on loopback."""

import asyncio
import base64
import gzip
import json
import os
import re
import signal
import socket
import subprocess
from itertools import chain
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import psutil
import pytest
from tornado.httpclient import HTTPClientError

from batchlab.app.cli import main
from batchlab.app.lesson import teaching
from batchlab.app.page import layouts
from batchlab.app.server import interfaces
from batchlab.app.visit import room
from batchlab.app.workers import queues
from batchlab.core import Scenario
from batchlab.core.inputs.limits import COMMAND_LIMITS, PAGE_LIMITS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit, resolve
from batchlab.core.traces.reader import MOST_UPLOAD_BYTES
from benchmarks import largest, neighbours
from benchmarks.visitor import Visitor
from tests import servers

pytestmark = pytest.mark.slow

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="--procs needs fork")


@pytest.fixture(scope="module")
def server():
    with servers.batchlab_serve() as server:
        yield server
        assert "Traceback" not in server.log


def visiting(url, steps, visitors=1, origin=""):
    async def run():
        present = [await Visitor.join(url, origin) for _ in range(visitors)]
        try:
            return await steps(*present)
        finally:
            for visitor in present:
                visitor.leave()

    return servers.run(run())


def admits(url, origin):
    try:
        return "picture" in visiting(url, Visitor.show, origin=origin)
    except HTTPClientError as error:
        if error.code != 403:
            raise
        return False


def test_by_default_it_is_for_this_machine_alone(server):
    port = urlsplit(server.url).port
    sockets = chain(
        *servers.of_each(servers.family(server.process), psutil.Process.net_connections)
    )
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert server.log.startswith(f"batchlab is at {server.url}")
    assert "For the room" not in server.log
    assert admits(server.url, f"http://127.0.0.1:{port}")
    assert not admits(server.url, f"http://localhost:{port + 1}")
    assert not admits(server.url, f"http://course.example.edu:{port}")
    assert "Refusing websocket connection" in server.log
    assert admits(f"{server.url}app", f"http://127.0.0.1:{port}")
    assert not admits(f"{server.url}app", f"http://course.example.edu:{port}")


def test_a_room_admits_its_own_origins_and_shares_its_address():
    if not (addresses := interfaces.lan_addresses()):
        pytest.skip("this machine is on no network")
    with servers.batchlab_serve("--room") as server:
        url, port = server.url, urlsplit(server.url).port
        in_the_room = f"http://{addresses[0]}:{port}"
        assert f"For the room:  {in_the_room}/" in server.log
        assert admits(url, in_the_room)
        assert admits(url, f"http://{socket.gethostname()}:{port}")
        assert not admits(url, f"http://{addresses[0]}:{port + 1}")
        assert not admits(url, f"http://course.example.edu:{port}")
        shared = visiting(url, lambda visitor: visitor.ask("address", link=f"{url}?slots=8"))
    assert (shared["link"], shared["local"]) == (f"{in_the_room}/?slots=8", False)
    assert shared["qr"] == room.qr_code(shared["link"])


def test_a_prefix_and_further_origins():
    flags = ("--prefix", "a/b/", "--allow-origin", "Course.example.edu", "--allow-origin", "x:81")
    with servers.batchlab_serve(*flags, "--room", "--address", "127.0.0.1", path="/a/b/") as server:
        assert f"batchlab is at {server.url}" in server.log
        with urlopen(server.url.rstrip("/") + "?slots=8") as redirected:
            assert redirected.url == f"{server.url}?slots=8"
        assert "No other device can reach this computer" in server.log
        assert admits(server.url, "https://course.example.edu")
        assert admits(server.url, "http://x:81")
        assert not admits(server.url, "http://x:82")
        assert not admits(server.url, "https://course.example.edu.example.org")


def test_an_origin_may_name_the_port_that_browsers_leave_out():
    flags = ("--allow-origin", "secure.test:443", "--allow-origin", "plain.test:80")
    with servers.batchlab_serve(*flags) as server:
        assert admits(server.url, "https://secure.test")
        assert admits(server.url, "http://secure.test:443")
        assert admits(server.url, "http://plain.test")
        assert not admits(server.url, "https://secure.test:8443")
        assert not admits(server.url, "http://plain.test:8080")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--port", "70000"], "port is '70000'"),
        (["--procs", "0"], "procs is '0'"),
        (["--prefix", "/a b"], "prefix is '/a b'"),
        (["--prefix", "/a//b"], "prefix is '/a//b'"),
        (["--address", " "], "address is empty"),
        (["--allow-origin", "http://x"], "allow-origin is 'http://x'"),
    ],
)
def test_a_bad_flag_is_refused(capsys, flags, words):
    assert main(["serve", *flags]) == 2
    assert words in capsys.readouterr().err


def test_a_port_in_use_is_refused(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "--port", str(port)]) == 2
    assert f"Port {port} is in use" in capsys.readouterr().err


@pytest.mark.parametrize("procs", [1, pytest.param(2, marks=needs_fork)])
@pytest.mark.parametrize("how", [servers.CTRL_C, "SIGTERM", servers.SIGHUP, "SIGKILL"])
def test_stopping_in_mid_run_leaves_no_process_and_no_folder(how, procs, tmp_path):
    command = [servers.BIN / "batchlab", "--no-browser", "--port", "0", "--procs", str(procs)]
    pipe, env = subprocess.PIPE, os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, text=True, env=env, process_group=0
    ) as process:

        async def stop_while_busy(hog):
            await hog.show()
            busy = asyncio.create_task(largest.run(hog))
            while len(servers.workers_of(process)) < 2:  # The second is for the large run.
                await asyncio.sleep(0.01)
            family = servers.family(process)[1:]
            busy.cancel()
            servers.stop(process, how)
            return family

        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            family = visiting(url, stop_while_busy)
            output = process.communicate(timeout=60)  # They all hold its standard error open.
        finally:
            process.kill()
    assert output == ("", "") or how == "SIGKILL"
    assert servers.eventually(lambda: not any(map(servers.is_alive, family)))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGHUP")
def test_under_nohup_a_hang_up_does_not_stop_it():
    port = servers.free_port()
    command = ["nohup", servers.BIN / "batchlab", "--no-browser", "--port", port]
    with servers.running(command, f"http://localhost:{port}/") as server:
        servers.stop(server.process, "SIGHUP")
        assert "picture" in visiting(server.url, Visitor.show)
        servers.stop(server.process, "SIGTERM")
        assert server.process.wait(60) == 128 + signal.SIGTERM


@needs_fork
def test_two_processes_each_serve_visitors():
    with servers.batchlab_serve("--procs", "2") as server:
        first = psutil.Process(server.process.pid)
        (second,) = first.children()
        for paused, serving in ((first, second), (second, first)):
            with servers.paused([paused]):
                assert "picture" in visiting(server.url, Visitor.show)
            assert set(servers.workers_of(serving)) & set(serving.children())


def test_pictures_and_small_uploads_do_not_wait_for_the_largest_run():
    async def steps(hog, other):
        await other.show()
        before = servers.workers_of(server.process)
        await hog.show(requests=queues.QUICK.limits.requests + 1)
        (long_worker,) = set(servers.workers_of(server.process)) - set(before)
        with servers.paused([long_worker]):
            large = asyncio.create_task(hog.show(**largest.RUN))
            for seed in range(3):
                assert (await other.show(seed=seed))["state"]["values"]["seed"] == seed
            assert "error" not in await other.ask("upload", name="a.csv", data=neighbours.TWO_ROWS)
            assert not large.done()
        return await large

    with servers.batchlab_serve() as server:
        state = visiting(server.url, steps, visitors=2)["state"]
    assert (state["alerts"], state["values"]["requests"]) == ([], PAGE_LIMITS.requests)


def test_a_still_picture_is_followed_by_the_whole_one(server):
    async def steps(visitor):
        return await visitor.show(True, seed=71), await visitor.next_reply()

    still, later = visiting(server.url, steps)
    assert json.loads(still["picture"])["is_still"]
    assert later["spare"] == draw(Scenario(seed=71), Settings(), Exhibit(), PAGE_LIMITS)


def test_the_knee_that_a_server_finds_run_by_run_is_the_scenes_own(server):
    link = {"scene": "limits", "requests": "60", "target": "20"}
    served = visiting(server.url, lambda visitor: visitor.show(**link))["picture"]
    state = resolve(link.items(), {}, teaching.exhibits())
    whole = draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS)
    assert json.loads(served) == json.loads(whole)


def test_a_class_that_steps_through_inspect_all_get_their_token_ids(server):
    async def own_steps(visitor, seed):
        await visitor.show(view="inspect", seed=seed, requests=6)
        for step in range(3):
            picture = json.loads((await visitor.show(step=step))["picture"])
        if not picture["outputs"]["rows"]:
            picture |= json.loads((await visitor.next_reply())["more"])
        return picture

    def steps(*visitors):
        return asyncio.gather(*(own_steps(each, 900 + n) for n, each in enumerate(visitors)))

    for number, served in enumerate(visiting(server.url, steps, visitors=8)):
        scenario = Scenario(seed=900 + number, requests=6)
        whole = draw(scenario, Settings(step=2), Exhibit("inspect"), PAGE_LIMITS)
        assert served == json.loads(whole)


def test_two_uploads_of_one_name_stay_apart(server):
    async def picture_of(visitor, rows):
        data = base64.b64encode(b"prompt_tokens,output_tokens\n" + rows).decode()
        await visitor.ask("upload", name="mine.csv", data=data)
        return await visitor.show()

    async def steps(first, second, third):
        return [
            await picture_of(first, b"5,5\n9,9\n"),
            await picture_of(second, b"5,5\n9,70\n"),
            await third.show(),
            await first.show(),
        ]

    first, second, third, first_again = visiting(server.url, steps, visitors=3)
    assert first_again["picture"] == first["picture"] != second["picture"]
    assert "mine.csv" not in str(third)


def test_the_server_carries_on_when_its_workers_die(server):
    async def steps(visitor):
        await visitor.show(seed=1001)
        assert servers.of_each(servers.workers_of(server.process), psutil.Process.kill)
        return await visitor.show(seed=1002)

    assert visiting(server.url, steps)["state"]["values"]["seed"] == 1002


def test_the_manual_states_the_limits():
    pages = (servers.ROOT / "docs" / f"{name}.md" for name in ("serving", "model", "traces"))
    manual = "".join(page.read_text("utf-8") for page in pages)
    for name, limit in vars(PAGE_LIMITS).items():
        assert f"| {getattr(COMMAND_LIMITS, name):,} | {limit:,} |" in manual
    for megabytes in (layouts.MOST_UPLOAD_MB, MOST_UPLOAD_BYTES // 10**6):
        assert f"| {megabytes} MB |" in manual
    assert f"cache of {queues.CACHE_BYTES // 10**6} MB" in manual
    for queue in (queues.SMALL, queues.QUICK):
        assert f"up to {queue.limits.requests:,} requests" in manual


def test_the_page_goes_gzipped_to_those_who_can_read_that(server):
    with urlopen(server.url) as plain:
        assert plain.read().startswith(b"<!DOCTYPE html>")
    with urlopen(Request(server.url, headers={"Accept-Encoding": "gzip"})) as packed:
        assert gzip.decompress(packed.read()).startswith(b"<!DOCTYPE html>")


def test_scripts_go_gzipped_to_those_who_can_read_that(server):
    def fetch(**headers):
        with urlopen(Request(server.url + "static/js/bokeh.min.js", headers=headers)) as response:
            return response.read(), response.headers

    plain, _ = fetch()
    packed, headers = fetch(**{"Accept-Encoding": "gzip, br"})
    assert (gzip.decompress(packed), headers["Content-Encoding"]) == (plain, "gzip")
    with pytest.raises(HTTPError, match="304"):
        fetch(**{"Accept-Encoding": "gzip", "If-None-Match": headers["Etag"]})


def test_a_first_visit_takes_under_a_megabyte(server):
    def size_of(path):
        with urlopen(Request(server.url + path, headers={"Accept-Encoding": "gzip"})) as response:
            return len(response.read())

    with urlopen(server.url) as page:
        scripts = re.findall(r'<script[^>]* src="\./([^"]+)"', page.read().decode())
    assert 300_000 < sum(map(size_of, ["", *scripts])) < 900_000  # The rest is for its picture.
