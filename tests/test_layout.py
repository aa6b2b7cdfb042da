import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import bordercase

SOURCE = Path(bordercase.__file__).parent
LAYERS = [
    "__main__",
    "cli",
    "integrations",
    "demo",
    "report",
    "stream",
    "change",
    "audit",
    "reasons",
    "tree",
    "result",
    "models",
    "sources",
    "rows",
    "schema",
    "io",
    "kernels",
    "base",
]
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in SOURCE.rglob("*.py")
    if path != SOURCE / "__init__.py"
}


def imported(module):
    """The project's modules that this one imports: in functions and for annotations too."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (f"{prefix}{each.name}" for each in node.names):
                if name.startswith("bordercase."):
                    name = name.removeprefix("bordercase.")
                    yield from MODULES.keys() & {
                        name if name in MODULES else name.rpartition(".")[0]
                    }


def test_imports_point_down():
    def depth(module):
        return LAYERS.index(module.split(".")[0])

    assert [(a, b) for a in MODULES for b in imported(a) if depth(b) < depth(a)] == []


def test_no_modules_import_each_other():
    graph = {module: set(imported(module)) - {module} for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_no_two_classes_have_one_name():
    names = Counter(
        node.name for tree in MODULES.values() for node in tree.body if type(node) is ast.ClassDef
    )
    assert [name for name, times in names.items() if times > 1] == []


def test_every_public_name_can_be_imported():
    assert [getattr(bordercase, name).__name__ for name in bordercase.__all__] == bordercase.__all__
