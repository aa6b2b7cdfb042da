"""The cases of a table stand for the people in it."""

import numpy as np
import pandas as pd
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
    owners = tree.explain(tmp_path / "new.parquet", rows=tmp_path / "train.parquet")
    assert owners.far.tolist() == [False, True, True, False]


@pytest.mark.usefixtures("short_search")
def test_the_codes_of_a_pandas_category_are_covered_too():
    scores, table = samples.people(3000)
    codes = np.random.default_rng(1).choice(6, 3000, p=[0.7] + [0.06] * 5)
    items = pd.DataFrame({"age": table["age"].to_numpy(), "group": pd.Categorical(codes)})
    tree = bc.build_tree(bc.Predictions(scores, items=items))
    assert len(set(zip(tree.flat.classes, tree.cases.items.fields["group"], strict=True))) == 12


@pytest.mark.usefixtures("short_search")
def test_a_field_that_is_nearly_always_0_keeps_the_scale_of_its_other_values():
    scores, table = samples.people(1000)
    gain = np.zeros(1000)
    gain[:5] = np.linspace(50_000, 100_000, 5)
    tree = bc.build_tree(bc.Predictions(scores, items=table.with_columns(gain=gain)))
    small = bc.Predictions(scores, items=table.with_columns(gain=50.0))
    assert tree.explain(small).far.mean() < 0.05
