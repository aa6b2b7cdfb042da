"""Learning on a stream behind a stable model, with an explanation of each update."""

from bordercase.stream.learner.case_base import Snapshot
from bordercase.stream.learner.case_learner import CaseLearner
from bordercase.stream.learner.run import Run
from bordercase.stream.learner.vote import Vote
from bordercase.stream.monitor.difference import Difference, difference
from bordercase.stream.monitor.monitor import Monitor, load_monitor
from bordercase.stream.monitor.update import Update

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
