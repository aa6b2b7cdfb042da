"""What a test does without a library or a program that it needs."""

import os
from importlib import import_module
from importlib.util import find_spec

import pytest


def lacking(reason):
    if os.environ.get("BORDERCASE_NO_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def needed(name):
    if not find_spec(name):
        lacking(f"{name} is not installed.")
    return import_module(name)
