import os

import pytest
import samples
from hypothesis import HealthCheck, settings

import bordercase as bc

# The models are tiny, and OpenMP's threads spin while they wait for a busy core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# Seeded and quick. No deadline, because an example may have to wait for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def train():
    return samples.rows(3000, seed=1)


@pytest.fixture(scope="session")
def new():
    return samples.rows(1000, seed=2)


@pytest.fixture(scope="session")
def tree(train):
    return bc.build_tree(train)
