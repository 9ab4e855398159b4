"""Templates name fields of a picture as text, so no type checker sees a misspelt or renamed one."""

from html.parser import HTMLParser
from types import UnionType
from typing import get_args, get_origin, get_type_hints, is_typeddict

import pytest

from batchlab.app.lesson import teaching
from batchlab.app.page import layouts
from batchlab.app.page.replies import AboutTrace
from batchlab.core.presentation.messages import Departure, Picture

VOID_TAGS = {"input", "br", "img", "hr"}


class TraceOnShow(AboutTrace):
    cut: str


class Shown(Picture):
    """What app.js fills a view from."""

    trace: TraceOnShow
    departures: list[Departure]


def types_at(types, path):
    """Those that a path can lead to, from a value of any of these types."""
    for key in filter(None, path.lstrip("!").split(".")):
        types = [found for each in types for found in _fields(each, key)]
    return types


def _fields(kind, key):
    if isinstance(kind, UnionType):
        return [found for each in get_args(kind) for found in _fields(each, key)]
    if is_typeddict(kind):
        return [hint for name, hint in get_type_hints(kind).items() if name == key]
    if get_origin(kind) is list:
        return [int] * (key == "length")
    return get_args(kind)[1:] if get_origin(kind) is dict else []


class Bindings(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.checked, self.unknown = 0, []
        self._scopes = [([Shown], [])]  # The types of an element's data, and of its list's items.
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes, (types, items) = dict(attributes), self._scopes[-1]
        paths = [attributes.get(f"data-{name}") for name in ("text", "if", "each")]
        paths += [pair.split(":")[1] for pair in attributes.get("data-bind", "").split()]
        for path in filter(None, paths):
            self.checked += 1
            self.unknown += [] if types_at(types, path) else [path]
        lists = types_at(types, attributes["data-each"]) if "data-each" in attributes else []
        scope = (items, []) if tag == "template" else (types, [get_args(t)[0] for t in lists])
        if tag not in VOID_TAGS:
            self._scopes.append(scope)

    def handle_endtag(self, tag):
        self._scopes.pop()


LAYOUTS = [(view, "") for view in ("compare", "explore", "inspect", "lab", "measured")]
LAYOUTS += [("lesson", scene) for scene in teaching.scenes()]


@pytest.mark.parametrize(("view", "scene"), LAYOUTS)
@pytest.mark.slow
def test_every_binding_names_a_field_of_the_picture(view, scene):
    bindings = Bindings(layouts.layout(view, scene))
    assert bindings.checked
    assert bindings.unknown == []


def test_a_misspelt_field_is_found():
    html = '<p data-each="rows"><template><b data-text="a.text" data-if="nmae"></b></template></p>'
    assert Bindings(html).unknown == ["nmae"]
