"""What the steps of the demo take and give."""

from collections.abc import Mapping
from typing import NamedTuple

from bordercase.base.arrays import Array
from bordercase.result import Result
from bordercase.rows.predictions import Predictions
from bordercase.tree.tree import Tree


class Setting(NamedTuple):
    images: Array  # the whole sample, the training rows first
    labels: Array
    train: Predictions
    new: Predictions
    tree: Tree


class Step(NamedTuple):
    about: str  # what was done, and anything that was staged for it
    pages: Mapping[str, Result]  # by file name; the first is the step's answer
