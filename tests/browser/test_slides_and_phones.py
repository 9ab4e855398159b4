"""Every scene, and the other views' pictures, on a slide and on a phone."""

import re
from itertools import combinations
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from batchlab.app.lesson import teaching
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.presentation.settings import QUESTIONS
from tests.browser.driving import settled, visit
from tests.browser.states import State, enter
from tests.browser.test_downloads import opened, text_of

SCENES = [f"scene={name}" for name in teaching.scenes()]
OTHERS = [
    "view=compare",
    "preset=tight-memory&details=1&rows=all",
    "preset=replicas&replicas=4&details=1",
    "view=inspect&preset=tight-memory&step=21",
    "view=inspect&preset=drafts&step=3",
    *(f"view=lab&challenge={name}" for name in CHALLENGES),
    *(f"view=explore&question={name}&requests=6" for name in QUESTIONS),
]
PHONE = {"width": 360, "height": 740, "has_touch": True, "is_mobile": True}
ON_PICTURES = ".label span, .lane-head h2"
# The words that a scene's picture has in HTML, but for those that a box cuts off.
WORDS_IN_HTML = """() => [...document.querySelectorAll(
    ".exhibit :is(.headline, h2, h3, .bars, .mechanism, .experts, .threads, .loop, .batch)")]
  .flatMap((part) => [part, ...part.querySelectorAll(":not(.pieces *)")])
  .filter((e) => e.checkVisibility())
  .flatMap((e) => [...e.childNodes].flatMap((node) => node.data?.match(/\\S+/g) ?? []))"""


@pytest.fixture
def reader(new_page):
    """Makes pages whose text can be measured. Nothing plays by itself on them."""

    def make(**settings):
        page = new_page(reduced_motion="reduce", **settings)
        page.add_init_script(path=Path(__file__).with_name("lettering.js"))
        return page

    return make


def revealed(page, query):
    enter(page, State(query))
    for button in page.locator('.held-back [data-reveal=""]').all():
        button.click()
    return painted(page)


def painted(page):
    """A figure follows a new size a frame later, so this waits until none is painted again."""
    settled(page).evaluate("""async () => {
      const paints = () => [...document.querySelectorAll(".figure")].map((e) => e.dataset.paints);
      for (let before; before !== String(paints()); ) {
        before = String(paints());
        for (const _ of "123") await new Promise(requestAnimationFrame);
      }
    }""")
    return page


def overprinted(page, selector):
    def overlap(one, other, low, high):
        return min(one[high], other[high]) - max(one[low], other[low]) > 1

    texts = [each for each in page.evaluate("lettering", selector) if "left" in each]
    return [
        (one["text"], other["text"])
        for one, other in combinations(texts, 2)
        if overlap(one, other, "left", "right") and overlap(one, other, "top", "bottom")
    ]


def too_small(page):
    texts = page.evaluate("lettering", ".batchlab *")
    assert any(each.get("is_painted") for each in texts) == page.is_visible(".canvas:visible")
    return sorted({(each["size"], each["text"]) for each in texts if each["size"] < 12})[:5]


def saved(page, kind, subject=0):
    page.get_by_role("button", name="Share", exact=True).click()
    if subject:
        page.get_by_label("The slide shows").select_option(index=subject)
    with page.expect_download() as waiting:
        page.get_by_role("dialog").get_by_role("button", name=kind).click()
    page.keyboard.press("Escape")
    return waiting.value


def faults_of_slide(viewer, svg):
    faults = re.findall(r"var\(|color\(|\bNaN|undefined", svg.read_text("utf-8"))
    faults += overprinted(opened(viewer, svg, ".svg"), "text, tspan")
    return faults + [
        f"{each['text']} sticks out"
        for each in viewer.evaluate("lettering", "text, tspan")
        if each["left"] < 0 or each["right"] > 1280 or each["bottom"] > 720
    ]


def assert_none(faults):
    if lines := [f"{where}: {found[:6]}" for where, found in faults.items() if found]:
        pytest.fail("\n".join(lines))


def test_every_scene_is_saved_whole_and_legible_under_its_title(reader, app):
    page, viewer, faults, kinds = visit(reader(), app.url), reader(), {}, set()
    for query, scene in zip(SCENES, teaching.scenes().values(), strict=True):
        faults[query] = overprinted(revealed(page, query), ON_PICTURES)
        words, svg = page.evaluate(WORDS_IN_HTML), saved(page, "SVG")
        name = "-".join(re.findall(r"\w+", re.sub("['’,]", "", scene["title"].lower())))
        assert re.fullmatch(rf"batchlab-{name}(-at-.*)?\.svg", svg.suggested_filename)
        text = text_of(svg.path())
        faults[query] += [f"{word} is not saved" for word in words if word not in text]
        assert words
        if (kind := scene.get("picture")) not in kinds:  # A PNG is slow, and made from the SVG.
            kinds.add(kind)
            png = saved(page, "PNG")
            assert png.suggested_filename == svg.suggested_filename.replace(".svg", ".png")
            image = Image.open(png.path())
            assert image.size == (2560, 1440)
            assert image.convert("HSV").getchannel("S").getextrema()[1] > 100, query
        faults[f"the slide of {query}"] = faults_of_slide(viewer, svg.path())
    assert_none(faults)


def test_each_picture_of_the_other_views_is_saved_under_a_name_of_its_own(reader, app):
    page, viewer, faults = visit(reader(), app.url), reader(), {}
    for query in OTHERS:
        faults[query] = overprinted(revealed(page, query), ON_PICTURES)
        titles = page.locator(".inspect > section:not(:has(details)) > h2").all_inner_texts()
        if page.is_hidden(".figure:not(.blank):visible"):
            continue  # This question needs other traffic.
        files = [saved(page, "SVG", index) for index in range(1 + len(titles))]
        assert len({file.suggested_filename for file in files}) == len(files)
        for title, file in zip(["", *titles], files, strict=True):
            assert title in text_of(file.path())
            faults[f"the slide {title} of {query}"] = faults_of_slide(viewer, file.path())
    assert_none(faults)


def test_on_a_phone_no_text_is_under_12_px_or_overprints_another(reader, app):
    page, faults = visit(reader(**PHONE), app.url), {}
    for query in (*SCENES, *OTHERS, "view=quiz"):
        faults[query] = too_small(revealed(page, query)) + overprinted(page, ON_PICTURES)
        for scrubber in page.get_by_role("slider", name="Time", exact=True).all():
            scrubber.evaluate("(e) => { e.value = e.max / 3; e.oninput(); }")
            faults[f"{query}, paused"] = too_small(page)
    assert_none(faults)


@pytest.mark.parametrize("query", ["scene=chats", "scene=memory"])
def test_a_phone_saves_the_same_slide(reader, app, query):
    wide, narrow = (revealed(visit(reader(**size), app.url), query) for size in ({}, PHONE))
    assert text_of(saved(narrow, "SVG").path()) == text_of(saved(wide, "SVG").path())


def test_a_scene_that_holds_all_back_has_nothing_to_save(page, app):
    lesson = visit(page, app.url, "scene=big-prompt").locator(".lesson")
    lesson.evaluate("(e) => e.classList.remove('shows-static')")  # As a lecturer's scene may.
    page.get_by_role("button", name="Share", exact=True).click()
    expect(page.get_by_text("Reveal the result to save")).to_be_visible()
    expect(page.get_by_role("button", name="PNG")).to_be_hidden()


def test_on_a_phone_a_replay_waits_until_it_is_in_view(new_page, app):
    page, replays = visit(new_page(**{**PHONE, "height": 560}), app.url), 0
    pause = page.get_by_role("button", name="Pause", exact=True)
    for query in SCENES:
        if not enter(page, State(query)).locator(".held-back .player").count():
            continue
        page.evaluate("scrollTo(0, 0)")
        page.locator('[data-reveal=""]').dispatch_event("click")
        assert not painted(page).locator(".midway").count(), query
        page.locator(".player").evaluate("(player) => player.scrollIntoView()")
        replays += painted(page).locator(".midway").count() and pause.count()
    assert replays >= 5


def test_a_phones_timeline_has_its_times_at_even_steps(reader, app):
    page = painted(visit(reader(width=375, height=740), app.url, "preset=drafts&a=draft_tokens:0"))
    texts = [each["text"] for each in page.evaluate("lettering", "h1") if each.get("is_painted")]
    times = sorted({int(text[:-3]) for text in texts if re.fullmatch(r"\d+ ms", text)})
    assert times == [0, 40, 80, 120]
