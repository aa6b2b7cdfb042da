import ast
from pathlib import Path

import bordercase

SOURCE = Path(bordercase.__file__).parent
LAYERS = [
    "cli",
    "integrations",
    "demo",
    "report",
    "stream",
    "change",
    "audit",
    "tree",
    "novelty",
    "neighbors",
    "parts",
    "runners",
    "data",
]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for parts in (f"{prefix}{name.name}".split(".") for name in node.names):
                if parts[0] == "bordercase" and parts[1:2] and parts[1] in LAYERS:
                    yield parts[1]


def test_imports_point_down_but_for_the_mixin_that_gives_results_their_pages():
    upward = {
        (path.relative_to(SOURCE).as_posix(), package)
        for path in SOURCE.glob("*/**/*.py")
        for package in imported_packages(path)
        if LAYERS.index(package) < LAYERS.index(path.relative_to(SOURCE).parts[0])
    }
    assert upward == {("data/result.py", "report")}


def test_every_public_name_can_be_imported():
    assert [getattr(bordercase, name).__name__ for name in bordercase.__all__] == bordercase.__all__
