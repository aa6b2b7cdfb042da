"""`Tree.boundary` with a model: what separates the two of each pair, by the model's answers."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError
from bordercase.io.images import pixels_of
from bordercase.models.inputs import Batches
from bordercase.reasons.explainer import Explainer
from bordercase.reasons.layout import NO_ITEMS, first_picture
from bordercase.reasons.preparing import prepare
from bordercase.reasons.row_details import RowDetails
from bordercase.reasons.tables import columns_of_findings, record_of
from bordercase.rows.predictions import Predictions
from bordercase.tree.boundary import Boundary
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.fields import Number, as_number

HIDDEN_INPUTS = (
    "The cases do not show all of the model's inputs. For both of a pair, the others are as in the "
    "first row of those given, so the model may score the two otherwise than the tree says."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelBoundary(Boundary):
    """A boundary with each pair's reasons, and the least that its `a` must take from its `b`."""

    view = "model_boundary"

    explainer: Explainer
    asked: list[int]  # for each row of the explainer, the position of that pair's `a`

    @cached_property
    def pair_details(self) -> list[RowDetails]:
        """One for each pair."""
        positions = [self.asked.index(pair.a.position) for pair in self]
        self.explainer.findings(np.array(positions, int))
        return [RowDetails(self.explainer, position, self.rows) for position in positions]

    @cached_property
    def sentences(self) -> list[str]:
        """For each pair, what separates the two."""
        noun = "row" if self.source == "rows" else "case"
        return [
            f"{noun.capitalize()} {pair.a.id} is “{self.a}” and {noun} {pair.b.id} is “{self.b}”"
            f"{details.why} {details.what_would_change}"
            for pair, details in zip(self, self.pair_details, strict=True)
        ]

    @property
    def about_pairs(self) -> str:
        """The sentence of the same boundary without a model."""
        return super().sentence

    @property
    def sentence(self) -> str:
        first = "In the first: " * (len(self) > 1)
        return " ".join([self.about_pairs, *(first + each for each in self.sentences[:1])])

    @property
    def notes(self) -> list[str]:
        setup = self.explainer.setup
        return setup.notes + [HIDDEN_INPUTS] * setup.hides_inputs + super().notes

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        for pair, details, sentence in zip(
            summary["pairs"], self.pair_details, self.sentences, strict=True
        ):
            pair |= record_of(details.finding) | {"sentence": sentence}
        return summary

    def to_polars(self) -> pl.DataFrame:
        """The table of a `Boundary`, with each pair's reasons and changes."""
        findings = [details.finding for details in self.pair_details]
        return super().to_polars().hstack(columns_of_findings(findings, self.explainer))


def boundary_with_model(
    tree: CaseTree, boundary: Boundary, model: Any, like: Any = None, **options: Any
) -> ModelBoundary:
    """`like` are some inputs of the model. They show its types, and fill in hidden columns."""
    cases = boundary.rows
    like = _inputs_from_cases(tree, cases, model, options) if like is None else like
    setup = prepare(tree, cases, model, like, **options)
    firsts, seconds = (
        np.array([(p.a.position, p.b.position) for p in boundary], int).reshape(-1, 2).T
    )
    if len(boundary):
        inputs = setup.maker.as_inputs(setup.parts, firsts)
        scored = setup.maker.caller.score(inputs)
        rows = cases.take(firsts).replace(proba=scored.proba, decided=scored.decided)
        setup = replace(setup, rows=rows, batches=Batches(inputs, None))
    return ModelBoundary(
        **{field.name: getattr(boundary, field.name) for field in fields(Boundary)},
        explainer=Explainer(setup, cases, tree.classes.index(boundary.b), seconds),
        asked=firsts.tolist(),
    )


def _inputs_from_cases(
    tree: CaseTree, cases: Predictions, model: Any, options: dict[str, Any]
) -> Any:
    """The first form of the cases for which the model gives the scores that they have."""
    if not cases.items.kinds:
        raise InputError(NO_ITEMS)
    of_model = {name: options.get(name) for name in ("classes", "kind", "output", "threshold")}
    problem: Exception | None = None
    forms = list(_usual_forms(tree, cases))
    if hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_"):
        forms.sort(key=lambda inputs: hasattr(inputs, "columns"))  # it warns of names, at each call
    for inputs in forms:
        try:
            if not prepare(tree, cases, model, inputs, **of_model).notes:
                return inputs
        except Exception as error:  # whatever the user's model raises for a form it does not take
            problem = problem or error
    tried = f" As they are: {problem}" if problem else ""
    raise InputError(
        "The cases alone cannot be made into inputs that the model scores as the tree says. Pass "
        f"a row of its inputs as like= (--like), to show their form and any hidden columns.{tried}"
    ) from problem


def _usual_forms(tree: CaseTree, cases: Predictions) -> Iterator[Any]:
    items = cases.items
    if items.fields is not None:
        yield from _tables(tree, items.fields, items.texts)
    if items.texts is not None:
        yield items.texts.drop_nulls().to_list()[:2]
    if items.images is not None:
        image = first_picture(cases).image()
        pixels = pixels_of(image, 0)[None]
        shares = pixels / np.float32(255)
        yield from (np.moveaxis(shares, 3, 1), shares, shares.reshape(1, -1), [image], pixels)
        if pixels.shape[3] == 1:
            yield from (shares[..., 0], pixels[..., 0])


def _tables(tree: CaseTree, fields: pl.DataFrame, texts: pl.Series | None) -> Iterator[Any]:
    """A tree that was built from a CSV file holds its numbers as texts."""
    numbers = [each.name for each in tree.fields if isinstance(each, Number) and not each.time_kind]
    table = fields.with_columns(
        as_number(fields[n]) for n in numbers if fields[n].dtype == pl.String
    )
    if texts is not None:
        table = table.with_columns(texts.alias(tree.cases.schema.options.text_column or "text"))
    if find_spec("pandas"):
        frame = import_module("pandas").DataFrame(table.to_dict(as_series=False))
        words = [column.name for column in table if column.dtype == pl.String]
        yield from (frame, frame.astype(dict.fromkeys(words, "category")))
    yield table
    yield table.to_numpy()
