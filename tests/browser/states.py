"""States of the page that between them show every control, for axe and for random use.

Both tests fail for a view that has no states here, and for a control that none of the states shows.
"""

from typing import NamedTuple

from playwright.sync_api import expect

from batchlab.app.lesson import teaching
from batchlab.app.page import layouts
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.presentation.settings import QUESTIONS, VIEWS
from tests.browser.driving import explored, settled, upload
from tests.core.presentation.test_own_server import recording

LAYOUTS = [*VIEWS, "measured"]
CONTROLS = "a, button, input, select, summary, textarea, [data-cells]"

# Controls of one kind do the same, such as the buttons that remove a request.
KIND_OF = """(e) => {
  const marks = e.getAttributeNames().filter((name) => name.startsWith("data-"));
  const mark = marks.find((name) => !/^data-(bind|text|if|each|tip|figure)$/.test(name));
  const choice = e.type === "radio" && !e.dataset.bind ? e.value : "";
  const { view, download, slide, shows } = e.dataset;
  const place = e.parentElement.closest("[class]:not(li)")?.classList[0];
  const what = e.getAttribute("name") || mark || e.id || place;
  const parts = [e.type || e.localName, what, choice, view, download, slide, shows];
  return parts.filter(Boolean).join(" ");
}"""
IS_IN_REACH = """(e) => e.checkVisibility({ visibilityProperty: true }) && !e.disabled &&
  e.ariaDisabled !== "true" && (document.querySelector(":modal")?.contains(e) ?? true)"""
_KINDS_IN_REACH = f"(all) => all.filter({IS_IN_REACH}).map({KIND_OF})"
_KINDS_IN_HTML = f"""(html) => {{
  const unwrapped = html.replace(/<\\/?template[^>]*>/g, "");
  const parsed = new DOMParser().parseFromString(unwrapped, "text/html");
  return [...parsed.querySelectorAll("{CONTROLS}")].map({KIND_OF});
}}"""
_GO_TO = """(query) => {
  history.pushState(null, "", `?${query}`);
  dispatchEvent(new PopStateEvent("popstate"));
}"""


class State(NamedTuple):
    query: str
    steps: tuple = ()  # Each a function of the page. It must do no harm if it was done before.


def click(selector):
    return lambda page: page.locator(selector).locator("visible=true").first.click()


def unless_shown(shown, *steps):
    def step(page):
        for each in () if page.locator(shown).first.is_visible() else steps:
            each(page)
        expect(page.locator(shown).first).to_be_visible()

    return step


def send(page, name, data):
    """Returns once the file is read. Until then, the page may still tell of an earlier one."""
    upload(page, name, data)
    page.wait_for_function("!document.querySelector('#trace')?.files.length")


def send_a_real_run(page):
    send(page, "run.csv", recording(overhead_ms=8).encode())
    expect(page.locator(".trace")).to_contain_text("run.csv")


def send_unknown_columns(page):
    send(page, "odd.csv", b"wann,rein,raus\n0,10,5\n2,20,9\n")


def run_the_starter(page):
    page.locator("[data-starter]").click()
    page.locator("[data-run]").click()
    expect(page.locator("[data-verdict]")).to_contain_text("Not yet")


def look_at_a_version(page):
    page.get_by_role("textbox", name="Scheduler code").fill("# A draft")
    for control in ("[data-starter]", "[data-versions]", ".versions summary"):
        page.locator(control).first.click()


def answer_the_quiz(count):
    def step(page):
        page.evaluate("localStorage.clear()")
        for view in ("compare", "quiz"):
            page.locator(f"[data-view={view}]").click()
            expect(page.locator(f".{view}")).to_be_visible()
        for _ in range(count):
            click("[data-choice]")(page)
            click("[data-next]")(page)

    return step


MORE = unless_shown("#more", click("[data-more]"))
HOLD_BACK = unless_shown("[data-reveal='']", click("[data-hold-back]"))
REVEAL = unless_shown(".exhibit .controls", click("[data-reveal]"))

STATES = {
    "compare": [
        State("slots=0", (MORE,)),
        State("timing=calibrated&gpus=2", (MORE,)),
        State("preset=replicas&replicas=3&prefill_replicas=1&draft_tokens=2", (MORE,)),
        State(
            "preset=backlog&details=1&rows=all",
            (unless_shown(".as-table table", click(".as-table summary")),),
        ),
        State(
            "preset=long-prompt&a=chunk:0&b=chunk:128",
            (unless_shown("#editor", MORE, click("[data-edit]")), click("[data-add]")),
        ),
        State(
            "preset=tight-memory",
            (click("[data-share]"), unless_shown(".part-boxes", click(".parts summary"))),
        ),
        State("", (send_unknown_columns, click(".notices [data-columns]"))),
        State("", (send_a_real_run, MORE)),
    ],
    "lesson": [
        State("scene=chats"),
        State("scene=why-batch"),
        State("scene=orca", (click("[data-nudge='-1']"),)),
        State("scene=how-much", (HOLD_BACK,)),
        State("scene=big-prompt", (HOLD_BACK, REVEAL)),
        State("scene=engine", (REVEAL,)),
        State("scene=kv-cache&slots=8", (REVEAL,)),
        State("scene=metrics", (REVEAL,)),
        State("scene=experts", (REVEAL,)),
        State("scene=speculation", (REVEAL,)),
        State("scene=exercise-replicas&requests=40"),
        State("scene=prefix", (REVEAL,)),
        State("scene=limits&requests=12", (REVEAL,)),
        State("scene=exercise-vanish&spread=0", (unless_shown(".reason", click("[data-check]")),)),
    ],
    "explore": [
        *(State(f"view=explore&question={name}&requests=6") for name in QUESTIONS),
        State("view=explore&question=router&preset=replicas"),
        State("view=explore&question=split&replicas=2&output_mean=3"),
    ],
    "inspect": [
        State("view=inspect&preset=split&replica=1"),
        State(
            "view=inspect&sampler=faulty",
            (unless_shown(".outputs", click("section.whole summary")),),
        ),
    ],
    "lab": [
        State("view=lab&step=3", (click("[data-handout]"),)),
        *(State(f"view=lab&challenge={name}") for name in list(CHALLENGES)[1:]),
        State("view=lab", (run_the_starter, click("[data-hint]"))),
        State("view=lab", (look_at_a_version,)),
    ],
    "quiz": [
        State("view=quiz", (answer_the_quiz(0), click("[data-choice]"))),
        State("view=quiz", (answer_the_quiz(1),)),
        State("view=quiz", (answer_the_quiz(len(teaching.quiz_questions())),)),
    ],
    "measured": [State("", (send_a_real_run, click("[data-measured]")))],
}


def close_dialogs(page):
    """Escape might only close a menu in one."""
    page.locator("dialog").evaluate_all("(all) => all.forEach((dialog) => dialog.close())")


def enter(page, state):
    """As Back would, since loading the page again takes far longer."""
    settled(page).evaluate(_GO_TO, state.query)
    for step in state.steps:
        step(settled(page))
    return explored(page) if "view=explore" in state.query else settled(page)


def kinds_in_reach(page):
    return set(page.locator(CONTROLS).evaluate_all(_KINDS_IN_REACH))


def kinds_brought_by(page, layout):
    """The kinds of control in a layout's HTML, less those that an earlier layout has."""

    def kinds(name):
        scenes = teaching.scenes() if name == "lesson" else [""]
        html = layouts.frame("page") + "".join(layouts.layout(name, scene) for scene in scenes)
        return set(page.evaluate(_KINDS_IN_HTML, html))

    return kinds(layout).difference(*map(kinds, LAYOUTS[: LAYOUTS.index(layout)]))
