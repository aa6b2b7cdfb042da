"""Write docs/api.md from the public names' signatures and docstrings."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from bordercase.result import MarkdownResult, PlottableResult, Result
from scripts import public_names
from scripts.public_names import CONSTRUCTED, EXPORTED, STANDS_FOR, Docstring, Member, source_of

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# API

Every public function, class, method and attribute, after `import bordercase as bc`. The page of
each job has examples, and explains its result's table and summary.

A *name* is a class, a label or an id: a `str`, `int`, `float` or `bool`. An *array* is NumPy's.
Bad input raises [`InputError`](#class-bcinputerror). Members listed as internal may change in any
release.

## Tested platforms

| | Tested | Not tested |
|---|---|---|
| System | Linux (Debian 12) | macOS, Windows |
| Processor | x86-64 | ARM, including Apple's |
| Python | All tests on CPython 3.11. The install and the demo on 3.13 too | Other versions |
| Browsers | Chromium 156, Firefox ESR 153, WebKitGTK 2.50 | Safari itself, browsers on phones |
"""
SHARED = (Result, PlottableResult, MarkdownResult)
TYPE_WORDS = {
    "Any": "any",
    "Array": "array",
    "Axes": "Matplotlib axes",
    "Floats": "array of float32",
    "Image.Image": "PIL image",
    "Ints": "array of int",
    "Kind": "str",
    "Mask": "array of bool",
    "Name": "name",
    "PathLike": "path",
    "Self": "itself",
    "pd.DataFrame": "pandas DataFrame",
    "pl.DataFrame": "Polars DataFrame",
    "pl.Series": "Polars Series",
}
OPERATIONS = {"__len__": "`len()`", "__getitem__": "indexing and slicing", "__iter__": "iteration"}
SIGNATURE_WIDTH = 80


class UndocumentedError(ValueError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is not documented. Give it a docstring, or a line under Args, Attributes or "
            "Returns. A member that is not for users goes in INTERNAL in scripts/public_names.py."
        )


def reference() -> str:
    functions = {name: each for name, each in EXPORTED.items() if inspect.isfunction(each)}
    classes = {name: each for name, each in EXPORTED.items() if name not in functions}
    results = {name: each for name, each in classes.items() if issubclass(each, Result)}
    blocks = [INTRODUCTION.strip(), "## Functions"]
    for name, function in sorted(functions.items()):
        blocks += _function(name, function)
    blocks.append("## Inputs, learners and errors")
    for name in sorted(classes.keys() - results.keys()):
        blocks += _class(name, classes[name])
    blocks += _shared_by_results(results)
    blocks.append("## Results")
    for name in sorted(results):
        blocks += _class(name, results[name])
    blocks += ["## Parts of results", "The classes above hand these out. You need not import them."]
    for kind in public_names.handed_out():
        blocks += _class(kind.__name__, kind)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _function(name: str, function: Any) -> Iterator[str]:
    source = source_of(function)
    doc = Docstring.of(source)
    if not doc.returns:
        raise UndocumentedError(f"What {name} returns")
    yield f"### `{name}`"
    yield from _call(name, function, doc)
    yield _returns(source.returns, doc)


def _shared_by_results(results: dict[str, type]) -> Iterator[str]:
    yield "## What results share"
    yield "Every result is immutable. It has these members, unless one says otherwise."
    members = public_names.public_members(MarkdownResult)
    yield _attributes("result", members)
    for name, member in members.items():
        if member.is_method:
            yield from _method("result", member.owner, name, member)
        if member.owner is not Result:
            having = (kind for _, kind in sorted(results.items()) if hasattr(kind, name))
            yield f"Only on {', '.join(_links()[kind.__name__] for kind in having)}."


def _class(name: str, kind: type) -> Iterator[str]:
    doc, members = Docstring.of(source_of(kind)), public_names.public_members(kind)
    yield f"### class `{name}`"
    if kind in CONSTRUCTED:
        yield from _call(kind.__name__, kind.__init__, doc)
    else:
        yield _text(name, doc)
    if operations := [words for method, words in OPERATIONS.items() if _defines(kind, method)]:
        yield f"It supports {', '.join(operations)}."

    # What a documented base has is named here, and described there.
    inherited: dict[str, list[str]] = {}
    for member_name, member in list(members.items()):
        if member.owner in SHARED:
            home = "[all results](#what-results-share)"
        elif member.owner is not kind and member.owner in EXPORTED.values():
            home = _links()[member.owner.__name__]
        else:
            continue
        inherited.setdefault(home, []).append(f"`{member_name}{'()' * member.is_method}`")
        del members[member_name]
    for home, names in inherited.items():
        yield f"As described for {home}: {', '.join(names)}."

    yield _attributes(kind.__name__, members)
    if internal := sorted(public_names.internal_names(kind)):
        yield f"<small>Internal: {', '.join(f'`{each}`' for each in internal)}.</small>"
    for member_name, member in members.items():
        if member.is_method:
            yield from _method(kind.__name__, kind, member_name, member)


def _defines(kind: type, method: str) -> bool:
    return any(method in vars(each) for each in public_names.lineage(kind))


def _attributes(prefix: str, members: dict[str, Member]) -> str:
    lines = [
        f"| `{name}` | {_type(each.annotation)} | "
        f"{' '.join(_text(f'{prefix}.{name}', each.doc).split())} |"
        for name, each in members.items()
        if not each.is_method
    ]
    return "\n".join(["| Attribute | Type | Meaning |", "|---|---|---|", *lines]) if lines else ""


def _method(prefix: str, kind: type, name: str, member: Member) -> Iterator[str]:
    yield f"#### `{prefix}.{name}`"
    yield from _call(f"{prefix}.{name}", getattr(kind, name), member.doc)
    yield _returns(member.annotation, member.doc)


def _call(name: str, function: Any, doc: Docstring) -> Iterator[str]:
    """The signature, what it does, and its parameters."""
    given = {n: each for n, each in inspect.signature(function).parameters.items() if n != "self"}
    if missing := given.keys() - doc.args.keys():
        raise UndocumentedError(f"In {name}, the parameter {min(missing)}")
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in given.values()])
    signature = textwrap.fill(f"{name}{bare}", SIGNATURE_WIDTH, subsequent_indent="    ")
    yield f"```py\n{signature}\n```"
    yield _text(name, doc)
    yield "\n".join(f"- `{each}`: {doc.args[each]}" for each in given)


def _text(name: str, doc: Docstring) -> str:
    if not doc.text:
        raise UndocumentedError(name)
    return doc.text


def _returns(annotation: ast.expr | None, doc: Docstring) -> str:
    kind = _type(annotation)
    return f"**Returns** {'nothing' if kind == 'None' else kind}. {doc.returns}".strip()


@cache
def _links() -> dict[str, str]:
    """A link to the entry of each class, by the class's own name."""
    headings = [name for name, value in EXPORTED.items() if inspect.isclass(value)]
    headings += [kind.__name__ for kind in public_names.handed_out()]
    return {
        (own := name.rpartition(".")[2]): f"[{own}](#class-{name.replace('.', '').lower()})"
        for name in headings
    }


def _type(annotation: ast.expr | None) -> str:
    """An annotation in words, with links to the classes in it."""
    match annotation:
        case None:
            return "any"
        case ast.Constant(str(quoted)):
            return _type(ast.parse(quoted, mode="eval").body)
        case ast.Name(name) if name in STANDS_FOR:
            return _type(ast.Constant(STANDS_FOR[name]))
        case ast.BinOp(left, _, right):
            return f"{_type(left)} or {_type(right)}"
        case ast.Subscript(ast.Name("Literal")):
            return "str"
        case ast.Subscript(ast.Name(name)) if name in _links():
            return _links()[name]
        case ast.Subscript(ast.Name("dict" | "Mapping"), ast.Tuple([key, value])):
            return f"dict from {_type(key)} to {_inner_type(value)}"
        case ast.Subscript(ast.Name("tuple"), ast.Tuple([item, ast.Constant()])):
            return f"tuple of {_inner_type(item)}"
        case ast.Subscript(ast.Name("tuple"), ast.Tuple(items)):
            return f"({', '.join(map(_type, items))})"
        case ast.Subscript(ast.Name(name), item):
            return f"{name.lower()} of {_inner_type(item)}"
    name = ast.unparse(annotation)
    return _links().get(name) or TYPE_WORDS.get(name, name)


def _inner_type(annotation: ast.expr) -> str:
    words = _type(annotation)
    return f"({words})" if " or " in words else words


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
