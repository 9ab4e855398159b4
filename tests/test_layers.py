"""The code lies in layers. The core stands alone, so it starts fast and also runs in a browser."""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from pathlib import Path

CORE = Path(__file__).parents[1] / "core"
# Each may import only those before it.
LAYERS = [
    "core.errors",
    "core.words",
    "core.inputs",
    "core.traces",
    "core.scenarios",
    "core.simulator",
    "core.results",
    "core.execution",
    "core.coursework",
    "core.presentation",
    "app.signals",
    "app.parallel",
    "app.open_files",
    "app.resources",
    "app.lesson",
    "app.page",
    "app.export",
    "app.course",
    "app.homework",
    "app.grading",
    "app.workers",
    "app.visit",
    "app.panel_app",
    "app.server",
    "app.live",
    "app.main",
    "app.cli",
]


def imported_by(path):
    package = ".".join(["batchlab", *path.parent.relative_to(CORE.parent).parts])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def import_graph():
    """The product's modules, each with those that it imports, even inside a function."""
    paths = {
        ".".join(path.relative_to(CORE.parent).with_suffix("").parts): path
        for folder in (CORE, CORE.with_name("app"))
        for path in folder.rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}

    def module_of(name):
        return name if name in paths else name.rpartition(".")[0]

    return {
        name: {module_of(each.removeprefix("batchlab.")) for each in imported_by(path)} & {*paths}
        for name, path in paths.items()
    }


GRAPH = import_graph()


def test_no_import_goes_in_a_circle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(GRAPH) > 100


def test_no_layer_imports_one_above_it():
    def height(module):
        return LAYERS.index(".".join(module.split(".")[:2]))

    inner = {module: GRAPH[module] - {"core"} for module in GRAPH if "." in module}
    upward = [(a, b) for a in inner for b in inner[a] if height(b) > height(a)]
    assert upward == []


def test_a_picture_reads_a_run_and_does_none_of_the_schedulers_reasoning():
    used = {
        name.removeprefix("core.simulator.")
        for module, imports in GRAPH.items()
        for name in imports
        if module.startswith("core.presentation") and name.startswith("core.simulator")
    }
    assert used == {"run", "records", "timing", "step"}


def test_core_imports_libraries_only_in_folders_that_no_browser_gets():
    foreign = {
        (path.relative_to(CORE).parts[0], name.split(".")[0])
        for path in CORE.rglob("*.py")
        for name in imported_by(path)
        if name.split(".")[0] not in sys.stdlib_module_names
        and not name.startswith("batchlab.core")
    }
    assert foreign == {
        ("execution", "numpy"),
        ("traces", "charset_normalizer"),
        ("traces", "dateutil"),
    }


def test_only_the_inspect_picture_loads_that_folder_when_imported():
    paths = [path.relative_to(CORE.parent).with_suffix("") for path in CORE.rglob("*.py")]
    modules = [
        ".".join(("batchlab", *path.parts)).removesuffix(".__init__")
        for path in paths
        if path.parts[1] != "execution" and path.parts[1:] != ("presentation", "views", "outputs")
    ]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "batchlab.core.simulator.replica" in loaded
    assert not {"numpy", "panel", "bokeh", "batchlab.app"} & set(loaded)


def test_every_package_that_is_imported_is_declared():
    project = tomllib.loads(CORE.with_name("pyproject.toml").read_text("utf-8"))["project"]
    extras, installed = project["optional-dependencies"], packages_distributions()

    def undeclared(folders, requirements):
        names = {re.match(r"[\w-]+", each)[0] for each in requirements}
        paths = (path for folder in folders for path in CORE.with_name(folder).rglob("*.py"))
        imported = {name.split(".")[0] for path in paths for name in imported_by(path)}
        # componentize-py writes wit_world as it builds the sandbox.
        foreign = imported - {*sys.stdlib_module_names, "batchlab", "wit_world", *folders}
        return {
            module
            for module in foreign
            if names.isdisjoint(n.lower().replace("_", "-") for n in installed.get(module, ()))
        }

    assert undeclared(["core", "app"], project["dependencies"] + extras["images"]) == set()
    tools = ["tests", "benchmarks", "docs"]
    assert undeclared(tools, project["dependencies"] + extras["dev"]) == set()


def test_every_folder_of_code_goes_into_the_wheel():
    """An editable install would not show that one is missing."""
    project = tomllib.loads(CORE.with_name("pyproject.toml").read_text("utf-8"))
    paths = (
        path for top in ("app", "assets", "core") for path in CORE.with_name(top).rglob("*.py")
    )
    folders = {
        ".".join(("batchlab", *path.relative_to(CORE.parent).parent.parts)) for path in paths
    }
    assert folders == set(project["tool"]["setuptools"]["packages"])
