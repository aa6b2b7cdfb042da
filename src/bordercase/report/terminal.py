"""Results as text and tables for a terminal."""

from collections.abc import Iterable, Iterator
from functools import singledispatch

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from bordercase.data.result import Result
from bordercase.data.row import Row
from bordercase.data.words import counted, percent, printable
from bordercase.report.measures import BASELINE_NAMES, MEASURES
from bordercase.report.outline import outline
from bordercase.tree.boundary import Boundary
from bordercase.tree.explanation import Explanation
from bordercase.tree.explanations import Explanations
from bordercase.tree.quality import Evaluation
from bordercase.tree.tree import Tree

SHOWN_ROWS = 10
DEEPEST_INDENT = 8
# Into a pipe, a table is as wide as it needs, up to this.
PIPE_WIDTH = 160


def for_terminal(result: Result, brief: bool = False) -> str:
    """The answer and, unless `brief`, its tables; styled if standard output is a terminal."""
    console = Console()
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    with console.capture() as captured:
        console.print(Text(printable(result.sentence), "bold"), soft_wrap=not console.is_terminal)
        for part in _brief(result) if brief and isinstance(result, Tree) else _details(result):
            console.print(part)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _table(headings: Iterable[object], rows: Iterable[Iterable[object]]) -> Table:
    """Every cell becomes `Text`, so that Rich takes none of it for markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(_text(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _text(value: object) -> Text:
    return Text("" if value is None else printable(str(value)))


def _scores(row: Row) -> str:
    return ", ".join(f"{name} {percent(share)}" for name, share in row.top(2))


def _label(row: Row) -> str | None:
    return (
        f"{row.label} (differs)" if row.mistaken else None if row.label is None else str(row.label)
    )


def _item(row: Row) -> str:
    """In words. An image's file is not opened for this."""
    item = row.rows.items.one(row.position, row.id, with_image=False)
    parts = [] if item.text is None else [item.text]
    parts += [
        f"{name}={'' if value is None else value}" for name, value in (item.fields or {}).items()
    ]
    return ", ".join(parts)


def _rows(headings: list[str], lines: list[tuple[list[object], Row]]) -> Table:
    """Rows with their class, label, top scores and item, each after some cells of its own."""
    headings = [*headings, "class", "label", "top scores", "item"]
    cells = [[*first, row.predicted, _label(row), _scores(row), _item(row)] for first, row in lines]
    used = [n for n in range(len(headings)) if any(line[n] not in (None, "") for line in cells)]
    return _table((headings[n] for n in used), ([line[n] for n in used] for line in cells))


@singledispatch
def _details(result: Result) -> Iterator[RenderableType]:
    raise NotImplementedError(type(result).__name__)


def _brief(tree: Tree) -> Iterator[RenderableType]:
    quality, cases = tree.quality.tree, tree.cases
    held = ["ids" if cases.has_ids else "row numbers", "scores"]
    held += ["labels"] * (cases.labels is not None) + ["features"] * (cases.features is not None)
    yield _text(
        f"It agrees with the model on {percent(quality.fidelity, 2)} "
        f"of {counted(quality.rows, 'training row')}."
    )
    yield _text(
        f"It holds its cases' {', '.join(held + cases.items.kinds)}. "
        f"The scores were read as {cases.kind}."
    )
    yield from (_text(why) for why in tree.gaps)


@_details.register
def _(tree: Tree) -> Iterator[RenderableType]:
    yield from _brief(tree)
    lines: list[tuple[list[object], Row]] = [
        ([f"{'. ' * min(node.depth, DEEPEST_INDENT)}{node.case.id}"], node.case)
        for node in outline(tree)
    ]
    yield _rows(["id"], lines)
    yield _table(["it also holds", ""], tree.settings.items())
    yield from _details(tree.quality)
    yield _text("--json lists every value in full; --report shows the images.")


@_details.register
def _(evaluation: Evaluation) -> Iterator[RenderableType]:
    lines = evaluation.lines
    yield _table(
        ["measure", "key", *(BASELINE_NAMES[name] for name in lines)],
        ([measure.title, measure.key, *map(measure.of, lines.values())] for measure in MEASURES),
    )


@_details.register
def _(explained: Explanations) -> Iterator[RenderableType]:
    shown = [explained[int(position)] for position in explained.most_telling(SHOWN_ROWS)]
    yield _table(
        ["id", "top scores", "support", "rival", "the tree"],
        (
            [
                each.id,
                _scores(each.row),
                each.support_id if each.support else "no case",
                each.rival_id if each.rival else "no case",
                ("agrees" if each.agrees else f"says {each.final.predicted}")
                + ", no case near" * each.far,
            ]
            for each in shown
        ),
    )
    if len(shown) < len(explained):
        yield _text(
            f"These are the {len(shown)} closest calls. -o FILE writes all {len(explained):,} rows."
        )


@_details.register
def _(explanation: Explanation) -> Iterator[RenderableType]:
    roles = {
        "this row": explanation.row,
        "support": explanation.support,
        "rival": explanation.rival,
    }
    yield _rows(["", "id"], [([role, row.id], row) for role, row in roles.items() if row])
    yield _text(
        "Path: " + " > ".join(f"{case.id} ({case.predicted})" for case in explanation.steps)
    )


@_details.register
def _(boundary: Boundary) -> Iterator[RenderableType]:
    lines: list[tuple[list[object], Row]] = []
    for number, pair in enumerate(boundary, 1):
        lines += [
            ([number, f"{pair.distance:.3f}", pair.a.id], pair.a),
            (["", "", pair.b.id], pair.b),
        ]
    if lines:
        yield _rows(["pair", "distance", "id"], lines)
