"""Polars loses its threads in a fork. A child must then answer or fail, and never hang."""

import multiprocessing

import numpy as np
import pytest

import bordercase as bc

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*fork"),
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork"),
]
SCORES = np.random.default_rng(0).dirichlet([1, 1, 1], 300)


def in_forked_child(call):
    """What the call returns there, or the message of its RuntimeError."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def answer():
        try:
            theirs.send(call())
        except RuntimeError as error:
            theirs.send(str(error))

    child = context.Process(target=answer)
    child.start()
    try:
        assert ours.poll(60), "it hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


@pytest.fixture(scope="module")
def tree():
    tree = bc.build_tree(SCORES)
    tree.explain(SCORES).to_polars()  # this starts Polars' threads
    return tree


@pytest.mark.parametrize(
    "rows_of",
    [
        lambda result, path: len(result.to_polars()),
        lambda result, path: sum(map(len, result.table_parts())),
        lambda result, path: result.write_table(path) or len(path.read_text().splitlines()) - 1,
    ],
)
def test_a_table_is_made_or_the_error_names_spawn(tree, tmp_path, rows_of):
    answer = in_forked_child(lambda: rows_of(tree.explain(SCORES), tmp_path / "a.csv"))
    assert answer == len(SCORES) or ("spawn" in answer and not list(tmp_path.iterdir()))


def test_what_needs_no_threads_of_polars_still_works(tree):
    def answers():
        built = bc.build_tree(SCORES).to_bytes()
        return tree.explain(SCORES).summary(), tree.evaluate(SCORES).to_polars().rows(), built

    expected = answers()
    assert in_forked_child(answers) == expected
