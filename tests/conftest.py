import gc
import os

import pytest
import samples
from hypothesis import HealthCheck, settings

import bordercase as bc

# xdist's workers inherit this. They fill the cores, and the threads of BLAS and OpenMP would only
# spin beside them. Those of bordercase and Polars stay, since no result may depend on them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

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


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The imports make millions of objects that stay. The garbage collector need not visit them."""
    gc.set_threshold(100_000)
    result = yield
    gc.freeze()
    return result


def pytest_collection_modifyitems(items):
    """The files that compile the stream's kernels or load PyTorch's models come first.

    xdist gives the first worker the start of the list, so only that one does this slow work.
    """
    words = ("stream", "river", "hugging_face", "examples")
    items.sort(key=lambda item: not any(word in item.location[0] for word in words))


@pytest.fixture
def short_search(monkeypatch):
    """`fit` takes all its steps with fewer moves. For tests that don't ask how good its tree is."""
    from bordercase.tree.fit import annealing

    monkeypatch.setattr(annealing, "WORK", annealing.WORK / 20)


@pytest.fixture(scope="session")
def train():
    return samples.rows(3000, seed=1)


@pytest.fixture(scope="session")
def new():
    return samples.rows(1000, seed=2)


@pytest.fixture(scope="session")
def tree(train):
    return bc.build_tree(train)
