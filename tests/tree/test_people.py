"""The cases of a table stand for the people in it."""

import numpy as np
import polars as pl
import pytest
import samples

import bordercase as bc


def test_each_common_value_is_among_the_cases_of_each_class():
    rng = np.random.default_rng(0)
    scores, table = samples.people(20_000)
    shares = {"north": 0.76, "east": 0.06, "south": 0.06, "west": 0.06, "isle": 0.06}
    region = rng.choice(list(shares), len(table), p=list(shares.values()))
    table = table.with_columns(region=region, trade=rng.choice(list("abcdefgh"), len(table)))
    scores[np.flatnonzero((region == "isle") & (scores > 0.5))[2:]] = 0.1  # only two are accepted
    tree = bc.build_tree(bc.Predictions(scores, items=table))

    for name in ("job", "town", "pet", "region", "trade"):
        for own in (0, 1):
            assert set(tree.cases.items.fields[name].filter(tree.flat.classes == own)) == set(
                table[name]
            )


@pytest.mark.usefixtures("short_search")
@pytest.mark.parametrize("with_texts", [False, True])
def test_a_value_far_outside_the_cases_makes_a_row_far(with_texts, tmp_path):
    scores, table = samples.people(1000)
    columns = pl.DataFrame({"p_yes": scores, **table.to_dict()})
    columns = columns.with_columns(text=pl.col("job")) if with_texts else columns
    columns.write_parquet(tmp_path / "train.parquet")
    bc.build_tree(bc.read_predictions(tmp_path / "train.parquet", show=table.columns)).save(
        tmp_path / "t.cases"
    )
    tree = bc.load_tree(tmp_path / "t.cases")
    twin = columns[[tree.cases.id_at(0)] * 4]
    age = twin["age"][0]
    twin.with_columns(age=pl.Series([age, 400, -300, age + 1])).write_parquet(
        tmp_path / "new.parquet"
    )

    explained = tree.explain(tmp_path / "new.parquet")
    assert explained.far.tolist() == [False, True, True, False]
    assert "far outside the cases in “age”" in explained[1].sentence
