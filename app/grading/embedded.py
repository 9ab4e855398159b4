"""Takes a scheduler out of a notebook, or out of text that was pasted into a form. None is run."""

import ast
import json
import re
import warnings
from html.parser import HTMLParser

from batchlab.core.scenarios.scheduler_files import MOST_BYTES
from batchlab.core.traces.text import FileError

_FUNCTIONS = ("schedule", "route")
DEFINITION = re.compile(rf"^def +({'|'.join(_FUNCTIONS)}) *\(", re.MULTILINE)

_MAGIC = re.compile(r"^[%!].*", re.MULTILINE)
_LINE_TAGS = {"p", "div", "li", "pre", "tr", "h1", "h2", "h3", "h4", "h5", "h6"}
_MARKUP = re.compile(r"</(p|div|pre|body)>|<br ?/?>", re.IGNORECASE)
_CODE_START = re.compile(
    r"(def|class|import) \w|from \S+ import |[#@]|[A-Za-z_][\w.\[\], ]*+(: \S+ )?=|[\w.]+\("
)
_CODE_GOES_ON = re.compile(r"[\s)\]}]|$|(if|elif|else|for|while|try|except)\b.*:")


def from_notebook(text: str) -> str:
    """The scheduler and whatever it names. The rest of a notebook runs it and draws plots."""
    try:
        cells = [
            "".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "code"
        ]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise FileError("it is not a Jupyter notebook") from None
    if sum(map(len, cells)) > MOST_BYTES:
        raise FileError("its code is over the limit of 1 MB")
    lasts = {name: cell for cell in cells for name in DEFINITION.findall(cell)}
    last, router = lasts.get("schedule") or lasts.get("route", ""), lasts.get("route", "")
    if last.startswith("%%writefile") or not _statements(_MAGIC.sub("", last)):
        is_apart = router != last and _statements(_MAGIC.sub("", router))
        return _MAGIC.sub("", f"{last}\n{router}" if is_apart else last)
    statements = [each for cell in cells for each in _statements(_MAGIC.sub("", cell))]
    setters: dict[str, list[ast.stmt]] = {}
    for statement in statements:
        for name in _names_set_by(statement):
            setters.setdefault(name, []).append(statement)
    kept, needed = set[ast.stmt](), [*_FUNCTIONS, "ORACLE"]
    while needed:
        for statement in set(setters.pop(needed.pop(), ())) - kept:
            kept.add(statement)
            needed += _names_used_by(statement)
    try:
        return "\n".join(ast.unparse(each) for each in statements if each in kept) + "\n"
    except (RecursionError, ValueError):
        return last


def from_pasted(text: str) -> str:
    """The code, without the markup that the form added or the sentences around it."""
    if not any(name in text for name in _FUNCTIONS):
        return ""
    if _MARKUP.search(text):
        reader = _Lines()
        try:
            reader.feed(text)
        except AssertionError:  # As HTMLParser reports a declaration that it does not know.
            raise FileError("its HTML is damaged") from None
        text = "".join(reader.pieces)
    text = text.replace("\xa0", " ")
    if _statements(text) and not re.search(r"(?m)^\w+(, \w+)*$", text):  # "Thanks" is Python too.
        return text
    code: list[str] = []
    to_come, is_defined = {*DEFINITION.findall(text)}, False
    for line in text.splitlines():
        if _CODE_START.match(line) or (code and _CODE_GOES_ON.match(line)):
            code.append(line)
            if defined := DEFINITION.match(line):
                to_come, is_defined = to_come - {defined[1]}, True
        elif is_defined and not to_come:
            break
    return "\n".join(code).rstrip() + "\n"


class _Lines(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces = ["\n"]

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "br":
            self.pieces.append("\n")
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in _LINE_TAGS and not self.pieces[-1].endswith("\n"):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        self.pieces.append(data)


def _statements(code: str) -> list[ast.stmt]:
    """There are none if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _names_set_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return {(alias.asname or alias.name).split(".")[0] for alias in aliases}
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):
            return {name}  # As in `sizes.append(4)`.
    stores = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store))
    bases = (getattr(node, "value", node) for node in stores)  # As in `sizes[0] = 4`.
    return {node.id for node in bases if isinstance(node, ast.Name)}


def _names_used_by(statement: ast.stmt) -> set[str]:
    """A function's own variables may share their names with those of a plot."""
    nodes = [*ast.walk(statement)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = set()
    if isinstance(statement, ast.FunctionDef):
        own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        own -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        own -= {node.id for node in statement.args.defaults if isinstance(node, ast.Name)}
    return {node.id for node in names} - own
