"""Results as text and tables for a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from bordercase.base.formatting import counted, listed, p_value, percent, points, printable
from bordercase.report.tree_layout import BASELINE_NAMES, MEASURES, outline
from bordercase.result import Result
from bordercase.rows.predictions import Row

if TYPE_CHECKING:
    from bordercase.audit.result import Audit
    from bordercase.change.comparison import Comparison
    from bordercase.change.trees import TreeComparison
    from bordercase.stream.learner.run import Run
    from bordercase.stream.monitor.update import Update
    from bordercase.tree.boundary import Boundary
    from bordercase.tree.evaluation import Evaluation
    from bordercase.tree.explanations import Explanation, Explanations
    from bordercase.tree.novelty.result import Novelty
    from bordercase.tree.tree import Tree

# Into a pipe, a table is as wide as it needs, up to this.
PIPE_WIDTH = 160
# The most lines of a table. The pages and the tables in files have more.
SHOWN, SHOWN_GROUPS, SHOWN_PAIRS, SHOWN_CAUSES = 10, 8, 5, 3
DEEPEST_INDENT = 8


def for_terminal(result: Result, view: str | None = None) -> str:
    """The answer, its notes and its tables, styled if standard output is a terminal."""
    console = Console()
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    with console.capture() as captured:
        console.print(Text(printable(result.sentence), "bold"), soft_wrap=not console.is_terminal)
        for part in (*map(plain, result.notes), *VIEWS[view or result.view](result)):
            console.print(part)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def built_tree(tree: Tree) -> Iterator[RenderableType]:
    quality, cases = tree.quality.tree, tree.cases
    held = ["ids" if cases.schema.has_ids else "row numbers", "scores"]
    held += ["labels"] * (cases.labels is not None) + ["features"] * (cases.features is not None)
    yield plain(
        f"It agrees with the model on {percent(quality.fidelity, 2)} "
        f"of {counted(quality.rows, 'training row')}."
    )
    yield plain(
        f"It holds its cases' {', '.join(held + cases.items.kinds)}. "
        f"The scores were read as {cases.kind}."
    )
    held_too = (text for name, text in tree.settings.items() if name.startswith("novelty"))
    yield from (plain(f"For novelty it holds {text}.") for text in held_too)


def tree(tree: Tree) -> Iterator[RenderableType]:
    yield from built_tree(tree)
    lines: list[tuple[list[object], Row]] = [
        ([f"{'. ' * min(node.depth, DEEPEST_INDENT)}{node.case.id}"], node.case)
        for node in outline(tree)
    ]
    yield row_table(["id"], lines)
    yield table_of(["it also holds", ""], tree.settings.items())
    yield from evaluation(tree.quality)
    yield plain("--json lists every value in full; --report shows the images.")


def evaluation(evaluation: Evaluation) -> Iterator[RenderableType]:
    lines = evaluation.lines
    yield table_of(
        ["measure", "key", *(BASELINE_NAMES[name] for name in lines)],
        ([measure.title, measure.key, *map(measure.of, lines.values())] for measure in MEASURES),
    )


def explanations(explained: Explanations) -> Iterator[RenderableType]:
    shown = explained[explained.display_order(SHOWN)]
    yield table_of(
        ["id", "top scores", "support", "rival", "the tree"],
        (
            [
                each.id,
                top_scores(each.row),
                each.support_id if each.support else "no case",
                each.rival_id if each.rival else "no case",
                ("agrees" if each.agrees else f"says {each.final.predicted}")
                + ", no case near" * each.far,
            ]
            for each in shown
        ),
    )
    if len(shown) < len(explained):
        yield plain(
            f"The tree's disagreements come first, then the closest calls. "
            f"-o FILE writes all {len(explained):,} rows."
        )


def explanation(explanation: Explanation) -> Iterator[RenderableType]:
    roles = {
        "this row": explanation.row,
        "support": explanation.support,
        "rival": explanation.rival,
    }
    yield row_table(["", "id"], [([role, row.id], row) for role, row in roles.items() if row])
    yield plain(
        "Path: " + " > ".join(f"{case.id} ({case.predicted})" for case in explanation.steps)
    )


def boundary(boundary: Boundary) -> Iterator[RenderableType]:
    lines: list[tuple[list[object], Row]] = []
    for number, pair in enumerate(boundary, 1):
        lines += [
            ([number, f"{pair.distance:.3f}", pair.a.id], pair.a),
            (["", "", pair.b.id], pair.b),
        ]
    if lines:
        yield row_table(["pair", "distance", "id"], lines)


def novelty(flags: Novelty) -> Iterator[RenderableType]:
    yield plain(f"{flags.promise} The scores were read as {flags.rows.schema.kind}.")
    if flags.groups:
        yield table_of(
            ["group", "rows", "the model calls them", "nearest cases", "a new class?"],
            (
                [
                    group.number,
                    f"{len(group):,}",
                    ", ".join(f"{name} ({count:,})" for name, count in group.called[:3]),
                    ", ".join(str(case.id) for case in group.cases),
                    "perhaps" if group.beyond_chance else "too few to say",
                ]
                for group in flags.groups[:SHOWN_GROUPS]
            ),
        )
    if shown := flags.rows_at(strangest := flags.flagged[:SHOWN]):
        yield row_table(
            ["id", "p-value"],
            [
                ([row.id, f"{p:.2g}"], row)
                for row, p in zip(shown, flags.p_values[strangest], strict=True)
            ],
        )
    if len(shown) < len(flags.flagged):
        yield plain(
            f"These are {len(shown)} of the strangest. "
            f"-o FILE writes all {counted(len(flags), 'row')}; --report shows the groups."
        )


def audit(audit: Audit) -> Iterator[RenderableType]:
    lines: list[tuple[list[object], Row]] = [
        ([entry.row.id, percent(entry.error_probability), entry.suggested], entry.row)
        for entry in audit.queue(SHOWN)
        if entry.suspect
    ]
    if lines:
        yield row_table(["id", "wrong", "suggested"], lines)
        yield table_of(["label", "suggested", "suspects"], audit.pairs[:SHOWN_PAIRS])
    yield plain(
        f"The scores were read as {audit.rows.schema.kind}. "
        "-o writes every row, worst first; --report writes the review queue."
    )


def comparison(result: Comparison) -> Iterator[RenderableType]:
    share, low, high = (percent(each, 2) for each in result.changed_share)
    yield plain(f"Changed: {share} (95% interval: {low} to {high}).")
    if result.accuracy_change:
        gain, low, high = map(points, result.accuracy_change)
        yield plain(f"Accuracy: {gain} points (95% interval: {low} to {high}).")
    if result.regions:
        yield filled_table(
            ["region", "rows", "broken", "fixed", "p", "verdict", "stands out by", "likely causes"],
            [
                [
                    *(f"{r.region}. {r.name}", r.rows, r.broken, r.fixed),
                    *((None, None) if r.p_value is None else (p_value(r.p_value), r.verdict)),
                    "; ".join(condition.text for condition in r.fields),
                    ", ".join(str(cause.id) for cause in r.causes[:SHOWN_CAUSES]),
                ]
                for r in result.regions[:SHOWN]
            ],
        )
    if result.regions[SHOWN:]:
        yield plain(f"--json lists {counted(len(result.regions) - SHOWN, 'more region')}.")
    if result.training_note:
        yield plain(result.training_note)


def tree_comparison(result: TreeComparison) -> Iterator[RenderableType]:
    ids = {status: [change.case.id for change in result.having(status)] for status in result.counts}
    lines = (
        [status.replace("_", " "), len(each), listed(each, SHOWN)] for status, each in ids.items()
    )
    yield table_of(["cases", "", "ids"], lines)
    if result.boundaries:
        yield table_of(
            ["boundary", "pairs kept", "added", "dropped"],
            (
                [f"“{m.a}” and “{m.b}”", m.kept, m.added, m.dropped]
                for m in result.boundaries[:SHOWN]
            ),
        )


def run(result: Run[Update]) -> Iterator[RenderableType]:
    updates = result.updates or ()
    for kind, heading in {"number": "Numbers", "category": "Categories"}.items():
        if names := [name for name, own in (result.features or {}).items() if own == kind]:
            yield plain(f"{heading}: {listed(names, 20)}.")
    if not updates:
        return
    headings = ["update", "after row", "changed", "old error", "new error", "added", "removed"]
    cells: list[list[object]] = [
        [
            update.number,
            f"{update.row:,}",
            *(percent(update.brief()[name]) for name in ("difference", "old_error", "new_error")),
            update.added,
            update.removed,
        ]
        for update in updates[-SHOWN:]
    ]
    yield filled_table(headings, cells)
    yield plain(updates[-1])
    yield plain(f"{'These are the last updates. ' * (len(updates) > SHOWN)}--report explains each.")


def as_it_happens(result: Run[Update], predictions: bool) -> Iterator[str]:
    """The updates, and perhaps what was served for the rows without a label, in their order."""
    lines = [(update.row, str(update)) for update in result.updates or ()]
    if predictions and result.labelled < result.rows:
        table = result.to_polars()
        for row, _, served, _ in table.filter(table["label"].is_null()).iter_rows():
            answer = "no prediction yet" if served is None else f"predicted “{served}”"
            lines.append((row, printable(f"Row {row}: {answer}.")))
    return (line for _, line in sorted(lines))


def table_of(headings: Iterable[object], rows: Iterable[Iterable[object]]) -> Table:
    """Every cell becomes `Text`, so that Rich takes none of it for markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def plain(value: object) -> Text:
    return Text("" if value is None else printable(str(value)))


def top_scores(row: Row) -> str:
    return ", ".join(f"{name} ({percent(share)})" for name, share in row.top(2))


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


def row_table(headings: list[str], lines: list[tuple[list[object], Row]]) -> Table:
    """Rows with their class, label, top scores and item, each after some cells of its own."""
    headings = [*headings, "class", "label", "top scores", "item"]
    cells = [
        [*first, row.predicted, _label(row), top_scores(row), _item(row)] for first, row in lines
    ]
    return filled_table(headings, cells)


def filled_table(headings: list[str], cells: list[list[object]]) -> Table:
    """A table without the columns that are empty."""
    used = [n for n in range(len(headings)) if any(line[n] not in (None, "") for line in cells)]
    return table_of((headings[n] for n in used), ([line[n] for n in used] for line in cells))


VIEWS: dict[str, Callable[[Any], Iterator[RenderableType]]] = {
    "audit": audit,
    "boundary": boundary,
    "built_tree": built_tree,
    "comparison": comparison,
    "evaluation": evaluation,
    "explanation": explanation,
    "explanations": explanations,
    "novelty": novelty,
    "run": run,
    "tree": tree,
    "tree_comparison": tree_comparison,
}
