"""The files in assets/: templates, styles and scripts."""

import posixpath
import re
from functools import cache
from importlib.resources import files

import jinja2

_IMPORT = re.compile(r'^import \{[^}]*\} from "([\w./]+)";\n', re.MULTILINE)
_DARK = re.compile(r'(\.batchlab)\[data-theme="dark"\]( \{[^}]*\})')
_STYLES = (
    "theme", "base", "share", "controls", "key", "versus", "timelines", "labels", "playback",
    "charts", "inspect", "lesson", "editor", "lab", "measured",
)  # fmt: skip


def read(*path: str) -> str:
    return files("batchlab.assets").joinpath(*path).read_text(encoding="utf-8-sig")


@cache
def templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: read("templates", name)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def stylesheet(*names: str) -> str:
    """The dark colours are written once, and apply when asked for or when the system prefers."""
    css = "\n".join(read("styles", f"{name}.css") for name in names or _STYLES)
    return _DARK.sub(
        r'\g<0>\n@media (prefers-color-scheme: dark) { \1:not([data-theme="light"])\2 }', css
    )


@cache
def script(entry: str) -> str:
    """An ES module with those that it imports pasted in: a notebook or a lone file cannot fetch
    them. So top-level names must differ between modules."""
    modules: dict[str, str] = {}

    def include(path: str) -> None:
        source = read("scripts", *path.split("/"))
        for relative in _IMPORT.findall(source):
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
            if imported not in modules:
                include(imported)
        source = _IMPORT.sub("", source)
        modules[path] = source if path == first else re.sub(r"(?m)^export ", "", source)

    include(first := f"entries/{entry}.js")
    return "\n".join(modules.values())
