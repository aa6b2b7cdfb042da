"""What decides a prediction and what would change it, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import percent
from bordercase.report.terminal import tree
from bordercase.report.terminal.tables import SHOWN, cell_text, filled_table, plain, table_of
from bordercase.report.wording import NOT_ADVICE

if TYPE_CHECKING:
    from bordercase.reasons.boundary import ModelBoundary
    from bordercase.reasons.explanations import ModelExplanation, ModelExplanations
    from bordercase.reasons.row_details import Alternative

# The letters of the longest bar.
BAR = 20


def explanation(one: ModelExplanation) -> Iterator[RenderableType]:
    details = one.details
    values = {each.name: each.value for each in details.fields}
    lines: list[list[object]] = [
        [
            each.name,
            cell_text(values.get(each.name)),
            f"{each.weight:+.2f}",
            ("+" if each.weight > 0 else "-") * round(BAR * abs(each.strength)),
        ]
        for each in details.strongest(SHOWN)
    ]
    if lines:
        yield plain(f"Weights are log-odds: + speaks for “{one.predicted}”, - for “{one.against}”.")
        yield filled_table(["part", "value", "weight", ""], lines)
    if details.alternatives:
        yield table_of(
            ["what would change it", "the model then says"],
            (
                [_in_full(way), f"{way.becomes} ({percent(way.probability)})"]
                for way in details.alternatives
            ),
        )
        if details.constraints_in_words:
            yield plain(details.constraints_in_words)
    yield plain(NOT_ADVICE)
    yield from map(plain, one.caveats)
    yield from tree.explanation(one.by_cases)


def explanations(explained: ModelExplanations) -> Iterator[RenderableType]:
    asked, _, _, counts = explained.overview
    if counts:
        yield table_of(
            ["field", "the strongest reason in", "in the smallest change of"],
            ([name, *(percent(count / asked) for count in roles)] for name, *roles in counts),
        )
    shown = explained.sample[:SHOWN]
    yield table_of(
        ["id", "class", "mainly because of", "what would change it"],
        (
            [one.id, one.predicted, one.details.main_reasons, one.details.what_would_change]
            for one in shown
        ),
    )
    if len(shown) < len(explained):
        yield plain(f"-o FILE writes all {len(explained):,} rows, and --id ID shows one in full.")
    yield plain(NOT_ADVICE)


def boundary(boundary: ModelBoundary) -> Iterator[RenderableType]:
    if boundary.pairs:
        yield table_of(["pair", "what separates the two"], enumerate(boundary.sentences, 1))
        yield plain(NOT_ADVICE)
    yield from tree.boundary(boundary)


def _in_full(way: Alternative) -> str:
    """A terminal cannot show the patches, so it names them."""
    return f"{way.words}: {'; '.join(way.parts)}" if way.patches else way.words
