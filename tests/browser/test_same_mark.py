"""The page and `batchlab grade` give the same mark."""

from playwright.sync_api import expect

from batchlab.app.grading.processes import MarkingTask, marks_of
from batchlab.core.coursework.challenges import FIRST_SEED
from batchlab.core.inputs.own_scheduler import SchedulerSource
from tests import servers
from tests.awkward_schedulers import BOOKISH, CHANCY
from tests.browser.driving import visit
from tests.lab_solutions import drafter, router
from tests.prepare import NODE_MODULES

# A mean hides small differences, so this one's mistake shows what it drew.
TELLING = f"""{CHANCY}
raise ValueError(*set("abcdefgh"), hash("a"), random.random(), unseeded.gauss(), time.time())
"""


def test_drafts_and_a_router_get_the_same_mark_on_the_page_and_show_their_worst(page):
    drawing = "import random\n" + drafter("random.randint(0, 3)").text
    text = drawing + router("not replica.index, replica.load").text
    source, names = SchedulerSource("a.py", text), {"drafts": "Drafts", "route": "Route"}
    tasks = [MarkingTask(source, name, FIRST_SEED, 20, 500) for name in names]
    marks = [each.mark for each in marks_of(tasks, 1, lambda done: None)]
    assert marks[1].worst_replica
    with servers.batchlab_serve("--runtime", str(NODE_MODULES / "pyodide")) as server:
        visit(page, server.url, "view=lab&challenge=drafts")
        page.get_by_role("textbox", name="Scheduler code").fill(text)
        page.get_by_role("button", name="Run", exact=True).click()
        for title, mark in zip(names.values(), marks, strict=True):
            page.get_by_role("radio", name=title).check()
            expect(page.locator("[data-verdict]")).to_contain_text(mark.feedback)
            page.get_by_role("button", name="Show me the worst request").click()
            expect(page.locator("[data-verdict]")).to_contain_text(mark.worst_wait)
        expect(page.locator(".decisions")).to_contain_text(f"{mark.worst_request} was routed here")


def test_lots_sets_clocks_and_imports_are_the_same_on_the_page(page):
    texts = [CHANCY, BOOKISH + TELLING, "import math\nimport os"]
    tasks = [MarkingTask(SchedulerSource("a.py", t), "batch", FIRST_SEED, 20, 500) for t in texts]
    chancy, *mistaken = (each.mark for each in marks_of(tasks, 1, lambda done: None))
    assert not chancy.error
    assert "ValueError" in mistaken[0].error
    with servers.batchlab_serve("--runtime", str(NODE_MODULES / "pyodide")) as server:
        visit(page, server.url, "view=lab")

        def shown_after(text, where):
            page.get_by_role("textbox", name="Scheduler code").fill(text)
            page.get_by_role("button", name="Run", exact=True).click()
            return expect(page.locator(where))

        shown_after(texts[0], "[data-verdict]").to_contain_text(chancy.feedback)
        for text, mark in zip(texts[1:], mistaken, strict=True):
            shown_after(text, "[data-mistake]").to_contain_text(f"Line {mark.line}: {mark.error}")
