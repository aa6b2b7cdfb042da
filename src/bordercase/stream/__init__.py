"""Learning on a stream behind a stable model, with an explanation of each update."""

from bordercase.stream.cases import Snapshot
from bordercase.stream.difference import Difference, difference
from bordercase.stream.learner import CaseLearner
from bordercase.stream.monitor import Monitor, load_monitor
from bordercase.stream.run import Run
from bordercase.stream.update import Update
from bordercase.stream.vote import Vote

__all__ = [
    "CaseLearner",
    "Difference",
    "Monitor",
    "Run",
    "Snapshot",
    "Update",
    "Vote",
    "difference",
    "load_monitor",
]
