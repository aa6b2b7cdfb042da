import pytest
from applicants import CLASSES, applicants, critic, lender, pictures, reviews, tree_for, viewer


@pytest.fixture(autouse=True)
def _short_search(short_search):
    """No test here asks how good a tree is."""


@pytest.fixture(scope="session")
def loan_tree():
    return tree_for(lender, applicants(600), classes=CLASSES, show=True)


@pytest.fixture(scope="session")
def review_tree():
    return tree_for(critic, reviews(200), classes=["bad", "good"])


@pytest.fixture(scope="session")
def picture_tree():
    return tree_for(viewer, pictures(100), classes=["dark", "bright"])
