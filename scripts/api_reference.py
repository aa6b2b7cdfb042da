"""Write docs/api.md from the public names' signatures and docstrings."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import bordercase as bc
from bordercase.integrations.river import CaseClassifier
from bordercase.integrations.sklearn import BoundaryTreeClassifier
from bordercase.result import MarkdownResult, PlottableResult, Result

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
# Of each class, the members that are for users. The others may change in any release.
MEMBERS = {
    Result: "sentence notes summary to_polars to_pandas table_parts write_table to_html write_html",
    PlottableResult: "plot",
    MarkdownResult: "to_markdown",
    bc.Predictions: "from_model row",
    bc.Tree: "explain boundary evaluate novelty save",
    bc.ModelExplanations: "changed_inputs by_cases",
    bc.ModelExplanation: "reasons against changes becomes alternatives changed_inputs by_cases",
    bc.ModelBoundary: "sentences",
    bc.Comparison: "failures",
    bc.stream.CaseLearner: (
        "predict_one predict_proba_one explain_one learn_one predict run snapshot edits settings "
        "to_polars"
    ),
    bc.stream.Monitor: (
        "predict_one explain_one learn_one run report difference approve reject save reference"
    ),
    bc.stream.Snapshot: "of",
    bc.stream.Difference: "uniform syntactic",
    bc.stream.Update: "difference regions fixed broken edits by_reason settings models",
    bc.stream.Run: "served repeat_error",
}
CONSTRUCTED = (bc.Predictions, bc.stream.CaseLearner, bc.stream.Monitor)
INTEGRATIONS = (BoundaryTreeClassifier, CaseClassifier)


def reference() -> str:
    lines = [
        "# API",
        "After `import bordercase as bc`. The page of each job has its examples, and its results' "
        "attributes.",
        "## Every result",
        *(line for kind in (Result, PlottableResult, MarkdownResult) for line in _members(kind)),
    ]
    for prefix, module in {"bc": bc, "bc.stream": bc.stream}.items():
        lines.append(f"## `{module.__name__}`")
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            lines += _entry(f"{prefix}.{name}", getattr(module, name))
    lines.append("## `bordercase.integrations`")
    for each in INTEGRATIONS:
        lines += _entry(f"{each.__module__.split('.')[-1]}.{each.__name__}", each)
    return "\n\n".join(filter(None, lines)) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if inspect.isfunction(value) or value in CONSTRUCTED + INTEGRATIONS:
        yield f"`{value.__name__}{_signature(value)}`"
    yield _text(value)
    yield from _members(value)


def _members(kind: Any) -> Iterator[str]:
    for name in MEMBERS.get(kind, "").split():
        member = getattr(kind, name)
        call = "" if isinstance(member, property | cached_property) else _signature(member)
        yield f"**`.{name}{call}`** {_text(member)}"


def _signature(function: Any) -> str:
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))


def _text(value: Any) -> str:
    """A docstring without its doctest, and with its arguments as a list."""
    text = (inspect.getdoc(value) or "").partition(">>>")[0].strip()
    if not text:
        raise ValueError(f"{value} has no docstring.")
    text = re.sub(r"^    (\*{0,2}\w+):", r"- `\1`:", text.replace("Args:\n", ""), flags=re.M)
    return re.sub(r"^ +", "  ", text, flags=re.M)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
