"""The public `Tree`, with a method for each job, and `load_tree`."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import polars as pl

from bordercase.base.errors import InputError, naming_file, whole_number
from bordercase.base.formatting import counted, listed
from bordercase.base.registry import provider
from bordercase.base.tensors import to_numpy
from bordercase.io.write import PathLike, check_apart, write_files
from bordercase.result import PlottableResult, overruled_notes
from bordercase.schema.classes import Name, find_class
from bordercase.sources.opening import as_source, with_progress
from bordercase.sources.protocol import RowSource
from bordercase.tree import file_format
from bordercase.tree.boundary import Boundary, CaseBoundaries, boundary_of_rows
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.evaluation import Evaluation, evaluate
from bordercase.tree.explanations import Explanations, explain
from bordercase.tree.file_format import is_tree_file
from bordercase.tree.likeness_measures import evaluated_rows, measure_likeness
from bordercase.tree.novelty.detector import NoveltyDetector
from bordercase.tree.novelty.result import Novelty, flag

MAX_PAIRS = 1000
UNIQUE_FIELD = (
    "The field “{}” holds texts that nearly all differ, so it cannot tell which rows are alike. If "
    "they are amounts or dates, write them like 900.00 or 2024-12-31."
)


@dataclass(frozen=True, eq=False, repr=False)
class Tree(CaseTree, PlottableResult):
    """A few real training rows, joined by edges that each cross from one class to another.

    Attributes:
        quality: Its measures on the training rows, or on a sample of them, rounded.
    """

    title = "The cases that explain this model"
    view = "tree"

    quality: Evaluation
    detector: NoveltyDetector | None = None  # only if the tree was built with a holdout

    @with_progress
    def explain(
        self, new: Any = None, rows: Any = None, *, model: Any = None, **options: Any
    ) -> Explanations:
        """Explain the model's prediction for each row.

        Args:
            new: Predictions, bare scores or a file; with `model`, its inputs as for `from_model`.
            rows: The training rows. Supports and rivals are then the most alike of all those, and
                not of the cases. That view is for the model's owner: it discloses rows.
            model: Any that `from_model` takes. The result is then a `ModelExplanations`, which also
                says what decides each prediction and what would change it.
            options: With `model`: `fixed`, the parts that may not change; `only_up` and
                `only_down`, fields that may move one way; `to`, the class that a change must reach;
                `max_calls`, the most inputs to score for one row; and those of `from_model`.

        Returns:
            An explanation for each row; with `model`, a `ModelExplanations`.
        """
        new, rows = (rows, None) if new is None else (new, rows)
        if new is None:
            raise TypeError("explain() needs the rows to explain.")
        training = None if rows is None else as_source(rows, self.cases)
        if model is None:
            _refuse_without_model(options)
            return explain(self, as_source(new, self.cases), training)
        asked: Explanations = provider("explain_with_model")(self, new, model, training, **options)
        return asked

    @with_progress
    def evaluate(self, rows: Any, *, seed: int = 0) -> Evaluation:
        """Measure the tree on rows that it was not built on, beside two baselines.

        Args:
            rows: Predictions, bare scores or a file.
            seed: Decides the samples and the random baseline.

        Returns:
            The measures of the tree and of both baselines.
        """
        rows = as_source(rows, self.cases)
        seed = whole_number(seed, "seed", 0)
        measured = evaluate(self.flat, self.space, rows, rows.schema.kind, seed)
        drawn = evaluated_rows(self, rows, seed)
        measured = measured.with_likeness(measure_likeness(self, rows, drawn))
        unseen = self.space.name == "likeness" and measured.likeness_rows < max(len(drawn), 1)
        return replace(
            measured, overruled=rows.overruled, lacks_items=unseen, sources=(rows[:0], self.cases)
        )

    @with_progress
    def novelty(self, rows: Any, false_alarms: float = 0.01, *, method: str = "centres") -> Novelty:
        """Flag the rows that are unlike those the model knows. Needs a tree built with a holdout.

        Args:
            rows: Predictions, bare scores or a file.
            false_alarms: Of rows that are like the holdout's, at most this share is flagged on
                average.
            method: "centres", which reads the rows' items and features as well as their scores, or
                the paper's "node".

        Returns:
            A p-value and a flag for each row, and the flagged rows in groups.
        """
        return flag(self.detector, as_source(rows, self.cases), false_alarms, method)

    def boundary(
        self,
        a: Name,
        b: Name,
        rows: Any = None,
        *,
        max_pairs: int = 10,
        model: Any = None,
        **options: Any,
    ) -> Boundary:
        """What separates two classes: pairs of cases that are neighbours.

        Args:
            a: One class.
            b: The other class.
            rows: Rows to draw the pairs from instead of the cases, the model's mistakes included.
                That view is for the model's owner: it discloses rows.
            max_pairs: The most pairs to show.
            model: With the model, each pair also has its reasons and changes.
            options: With `model`: those of `explain`, and `like`: some inputs of the model, to show
                their form.

        Returns:
            The pairs; with `model`, a `ModelBoundary`.
        """
        first, second = (find_class(to_numpy(name), self.classes) for name in (a, b))
        if first == second:
            raise InputError(f"A boundary lies between two classes, but {a!r} was given twice.")
        most = whole_number(max_pairs, "max_pairs", 1, MAX_PAIRS)
        if rows is None:
            pairs = CaseBoundaries(self).between(first, second, most)
        else:
            pairs = boundary_of_rows(self, first, second, as_source(rows, self.cases), most)
        if model is None:
            _refuse_without_model(options)
            return pairs
        asked: Boundary = provider("boundary_with_model")(self, pairs, model, **options)
        return asked

    def boundaries(self, closest: bool = False) -> dict[tuple[int, int], Boundary]:
        """The boundaries that have neighbours, by the positions of their two classes.

        Args:
            closest: Whether to add the closest two cases of all other pairs of classes.
        """
        return CaseBoundaries(self).all(closest)

    def save(self, path: PathLike) -> None:
        """Write the tree's file, whole or not at all.

        Args:
            path: The file, such as "model.cases".
        """
        rows_read = [each for each in self.cases.schema.paths if not is_tree_file(each)]
        check_apart([Path(path)], rows_read)  # an earlier tree may be replaced
        write_files({Path(path): self.to_bytes()})

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        return file_format.pack(*file_format.serialize(self, self.quality, self.detector))

    @property
    def mistakes(self) -> int:
        """The number of cases whose label differs from their class."""
        return sum(self.cases.row(position).mistaken for position in range(len(self)))

    @property
    def settings(self) -> dict[str, str]:
        """In words, what the file holds beside the cases and the tree's figures."""
        return file_format.settings_in_words(self, self.quality, self.detector)

    @property
    def gaps(self) -> list[str]:
        """A sentence for each class that has no case."""
        return [why for why in self.why_no_case if why]

    @property
    def notes(self) -> list[str]:
        """What a reader of the tree should be told first."""
        unmatched = self.cases.labels is not None and not self.quality.tree.labelled
        return (
            ["No label is the name of a class, so every labelled case is marked."] * unmatched
            + self.gaps
            + [UNIQUE_FIELD.format(name) for name in self.space.unique_fields]
            + overruled_notes(self.origin.overruled)
        )

    @property
    def sentence(self) -> str:
        return (
            f"This tree discloses {len(self):,} of {counted(self.origin.rows, 'row')} to explain a "
            f"model that chooses between {len(self.classes):,} classes."
        )

    @property
    def sources(self) -> list[RowSource]:
        return [self.cases]

    def summary(self) -> dict[str, Any]:
        """All that the tree's file holds (of an image, its size), and the tree's `notes`."""
        held = file_format.listing(self, self.quality, self.detector)
        return held | {"overruled": self.origin.overruled or 0, "notes": self.notes}

    def to_polars(self) -> pl.DataFrame:
        """A line for each case, the root first: `id`, `parent_id`, `class` and `label`."""
        ids = self.cases.ids
        return pl.DataFrame(
            {
                "id": ids,
                "parent_id": ids.extend_constant(None, 1).gather(self.parents),
                "class": self.class_names.gather(self.flat.classes),
                "label": self.cases.label_column,
            }
            | ({} if (stored := self.for_others()) is self else {"stored_id": stored.cases.ids})
        )


def _refuse_without_model(options: dict[str, Any]) -> None:
    if options:
        raise InputError(f"{listed(options)} can only be used with model= (--model).")


def complete_tree(cases: CaseTree, quality: Evaluation, detector: NoveltyDetector | None) -> Tree:
    given = {field.name: getattr(cases, field.name) for field in fields(CaseTree)}
    return Tree(**given, quality=quality, detector=detector)


def load_tree(path: PathLike) -> Tree:
    """Open a tree's file. One that is cut short, altered, newer or too large is refused.

    Args:
        path: A file written by `Tree.save` or `bordercase build`.

    Returns:
        The tree.
    """
    with naming_file(path):
        return complete_tree(*file_format.load(Path(path)))
