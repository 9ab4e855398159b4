"""The manual's examples run, its links lead somewhere, and its tables match the code."""

import gzip
import re
import shlex
import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest

from batchlab.app.cli import main
from batchlab.app.lesson import teaching
from batchlab.core.presentation.state import resolve
from docs import reference
from tests.made_up_class import BROKEN, PDF, zipped
from tests.servers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TRACE = b"arrival_ms,prompt_tokens,output_tokens\n0,512,40\n25,96,8\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(page):
    """Those in shell blocks, and in the README's table. Servers and images are tested apart."""
    lines = [
        line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()
    ]
    if page.name == "README.md":
        lines += re.findall(r"`(batchlab [^`]+)`", page.read_text("utf-8"))
    return [line for line in lines if re.match(r"batchlab (?!serve|live|export \w+\.gif)", line)]


@pytest.fixture(autouse=True)
def _readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "requests.csv").write_bytes(TRACE)
    (tmp_path / "huge.csv.gz").write_bytes(gzip.compress(TRACE))
    (tmp_path / "results").mkdir()
    shutil.copy(ROOT / "tests/data/measured/llama-cpp-on-a-cpu.json", tmp_path / "results")
    written = re.search(r"(?s)<<END\n(.*?)END", (ROOT / "docs/your-server.md").read_text("utf-8"))
    (tmp_path / "loads.csv").write_text(written[1])
    (tmp_path / "roster.csv").write_text("name,id\nStudent One,1\nStudent Two,2\n")
    (tmp_path / "submissions.zip").write_bytes(zipped({"1.py": BROKEN, "2.pdf": PDF}))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page):
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert any(not name.startswith("__") for name in namespace)


@pytest.mark.parametrize("command", [command for page in PAGES for command in commands(page)])
@pytest.mark.slow
def test_commands_run(command):
    assert main(shlex.split(command, comments=True)[1:]) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in map(urlsplit, re.findall(r"\]\(([^)]+)\)", page.read_text("utf-8"))):
        if link.hostname == "localhost":
            assert not resolve(parse_qsl(link.query), {}, teaching.exhibits()).alerts
        elif not link.scheme:
            target = page.parent / link.path if link.path else page
            assert target.exists(), link
            if link.fragment:
                headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert link.fragment in slugs, link


def test_the_reference_is_current():
    text = reference.PAGE.read_text("utf-8")
    assert reference.rewritten(text) == text, "Run: python -m docs.reference"
