"""Fields are changed in whatever type and container the model takes."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from applicants import CLASSES, applicants, from_logits, lender, lender_logits, tree_for
from libraries import needed
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import bordercase as bc

TRAIN, NEW = applicants(400), applicants(12, seed=1)
LABELS = (lender_logits(TRAIN) > 0).astype(int)
NUMBERS = ["income", "debt", "age"]


def classes_of(model, inputs):
    return bc.Predictions.from_model(model, inputs).predicted


def check_flips(tree, model, inputs, **options):
    explained = tree.explain(inputs, model=model, **options)
    changed = explained.changed_inputs
    assert type(changed) is type(inputs)
    assert (classes_of(model, changed) != classes_of(model, inputs)).all()
    assert explained.notes == []
    return explained


def encoded(last):
    columns = make_column_transformer(
        (StandardScaler(), NUMBERS), (OneHotEncoder(), ["job", "sex"])
    )
    return make_pipeline(columns, last)


def boosters(table):
    lightgbm, xgboost = needed("lightgbm"), needed("xgboost")
    options = {"n_estimators": 10, "learning_rate": 0.5, "n_jobs": 1}
    light = lightgbm.LGBMClassifier(verbose=-1, **options).fit(table, LABELS)
    extreme = xgboost.XGBClassifier(enable_categorical=True, **options).fit(table, LABELS)
    return [light, light.booster_, extreme, extreme.get_booster()]


def test_estimators_and_boosters_with_categorical_columns():
    types = dict.fromkeys(["job", "sex"], "category") | {"debt": "float32"}
    train, new = TRAIN.astype(types), NEW.astype(types)
    estimators = [
        encoded(LinearSVC()),
        encoded(RandomForestClassifier(5, random_state=0)),
        HistGradientBoostingClassifier(max_iter=10, learning_rate=0.5),
    ]
    for model in [each.fit(train, LABELS) for each in estimators] + boosters(train):
        tree = tree_for(model, train, show=True, classes=CLASSES)
        assert check_flips(tree, model, new).changed_inputs.dtypes.equals(new.dtypes)


def test_one_row_whose_categories_and_types_are_only_its_own(loan_tree):
    row = pd.DataFrame({"income": [35_000], "debt": 0, "age": None, "job": "clerk", "sex": np.nan})
    explained = loan_tree.explain(row.astype({"job": "category"}), model=lender, fixed="income")
    assert explained[0].changes == [{"part": "job", "from": "clerk", "to": "pilot"}]
    assert explained.changed_inputs["job"].cat.categories.tolist() == ["clerk", "pilot"]


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"job": object, "income": "uint32", "age": "int8"}),
        lambda table: pl.DataFrame(table.to_dict("list")),
        lambda table: pl.DataFrame(table.to_dict("list")).cast(
            {"job": pl.Enum(["clerk", "nurse", "pilot"]), "sex": pl.Categorical, "age": pl.UInt8}
        ),
        lambda table: {name: np.array(values) for name, values in table.to_dict("list").items()},
    ],
)
def test_frames_and_dicts_give_the_same_changes_and_keep_their_types(loan_tree, form):
    given = form(NEW)
    explained = check_flips(loan_tree, lender, given)
    assert [one.changes for one in explained] == [
        one.changes for one in loan_tree.explain(NEW, model=lender)
    ]
    assert all(explained.changed_inputs[name].dtype == given[name].dtype for name in NEW)


def test_records():
    model = make_pipeline(DictVectorizer(sparse=False), StandardScaler(), LogisticRegression())
    records = TRAIN.to_dict("records")
    tree = tree_for(model.fit(records, LABELS), records, items=TRAIN)
    check_flips(tree, model, NEW.to_dict("records"))


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_matrix])
def test_columns_without_names_are_the_fields_in_their_order(form):
    train, new = (each[NUMBERS].to_numpy() for each in (TRAIN, NEW))
    model = make_pipeline(StandardScaler(with_mean=False), LogisticRegression()).fit(train, LABELS)
    explained = check_flips(tree_for(model, train, items=TRAIN[NUMBERS]), model, form(new))
    assert explained.to_polars()["changes"].dtype.inner.to_schema()["to"] == pl.Float64

    turned = tree_for(model, train, items=TRAIN[["debt", "income"]].assign(age=TRAIN["age"]))
    with pytest.raises(bc.InputError, match="not the tree's fields in their order"):
        turned.explain(form(new), model=model)
    check_flips(turned, model, form(new), items=NEW[["debt", "income", "age"]])


def test_a_module_takes_tensors_and_data_sets():
    torch = needed("torch")
    module = torch.nn.Linear(3, 1)
    module.load_state_dict({"weight": torch.tensor([[1e-4, -0.1, 0]]), "bias": -torch.ones(1) * 3})
    train, new = (torch.tensor(each[NUMBERS].to_numpy("float32")) for each in (TRAIN, NEW))
    tree = tree_for(module, train, items=TRAIN[NUMBERS])
    changed = check_flips(tree, module, new).changed_inputs
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(new), 5, shuffle=True)
    assert torch.equal(tree.explain(loader, model=module).changed_inputs, changed)


def test_an_onnx_model_with_an_input_for_each_column():
    from onnx_models import converted

    train, new = (each.astype({"debt": "float32"}) for each in (TRAIN, NEW))
    pipeline = encoded(LogisticRegression()).fit(train, np.array(CLASSES)[LABELS])
    for model in (converted(pipeline, train), converted(pipeline, train, zipmap=False)):
        tree = tree_for(model, train, show=True)
        changed = tree.explain(new[:1], model=model).changed_inputs
        assert pipeline.predict(changed) != pipeline.predict(new[:1])


DAYS = pd.date_range("2020-01-01", periods=400)
TURN = pd.Timestamp("2020-07-04")


@pytest.mark.parametrize(
    ("times", "turn"),
    [
        (pd.Series(DAYS), TURN),
        (pd.Series(DAYS.tz_localize("Asia/Tokyo")), TURN.tz_localize("Asia/Tokyo")),
        (pd.Series(DAYS.date), TURN.date()),
        (pd.Series(DAYS.strftime("%Y-%m-%d")), "2020-07-04"),
        (pd.Series(DAYS - DAYS[0]) / 24, dt.timedelta(hours=185)),
        (pl.Series(DAYS.date.tolist()), TURN.date()),
        (pl.Series(DAYS.to_numpy()), TURN.to_pydatetime()),
    ],
)
def test_a_time_moves_to_the_first_that_flips(times, turn):
    def model(table):
        return from_logits(np.asarray(table["since"] >= turn) * 4 - 2)

    table = (pd if isinstance(times, pd.Series) else pl).DataFrame({"since": times})
    changed = tree_for(model, table, show=True).explain(table[:1], model=model).changed_inputs
    assert changed["since"].dtype == times.dtype
    assert changed["since"][0] == turn


def test_a_tree_from_a_csv_file_lends_numbers_and_booleans(tmp_path):
    def model(table):
        assert (table["owner"].dtype, table["income"].dtype) == (bool, np.int64)
        return from_logits(lender_logits(table) + 3 * table["owner"] - 1.5)

    train, new = (each.assign(owner=each["age"] > 50) for each in (TRAIN, NEW))
    train.assign(p_no=model(train)[:, 0], p_yes=model(train)[:, 1]).to_csv(
        tmp_path / "a.csv", index=False
    )
    tree = bc.build_tree(bc.read_predictions(tmp_path / "a.csv", show=list(train)))
    table = check_flips(tree, model, new).to_polars().explode("alternatives")
    assert "owner" in str(table["alternatives"].to_list())


@pytest.mark.parametrize("unknown", ["error", "ignore", "by hand"])
def test_numbers_that_the_model_reads_as_codes_are_borrowed_whole(unknown):
    codes = {"clerk": 100, "nurse": 250, "pilot": 900}
    train = TRAIN[["income", "job"]].assign(job=TRAIN["job"].map(codes))
    if unknown == "by hand":

        def model(table):
            return from_logits([{100: -2, 250: -1, 900: 2}[code] for code in table["job"]])
    else:
        columns = make_column_transformer((OneHotEncoder(handle_unknown=unknown), ["job"]))
        model = make_pipeline(columns, LogisticRegression()).fit(train, train["job"] == 900)
    changed = tree_for(model, train, show=True).explain(train[:20], model=model).changed_inputs
    assert set(changed["job"]) <= set(codes.values())
    assert (classes_of(model, changed) != classes_of(model, train[:20])).all()


def test_inputs_that_are_not_as_the_tree_shows_them_are_refused(loan_tree):
    def model(table):
        return from_logits(np.arange(len(table)) * 0.0 + 1)

    for inputs, options, message in [
        (NEW.assign(job=1), {}, "cases have '[a-z]+' in the field 'job', but the inputs have 1"),
        (NEW.assign(age=0.5), {"items": NEW}, "'age' has other values in items"),
        (np.ones((3, 9)), {}, "pass a data frame with those columns"),
    ]:
        with pytest.raises(bc.InputError, match=message):
            loan_tree.explain(inputs, model=model, **options)


def test_a_polars_column_may_have_any_name():
    def model(table):
        return from_logits(table["self"].to_numpy() - 50.5)

    table = pl.DataFrame({"self": range(100)})
    changed = tree_for(model, table, show=True).explain(table[:1], model=model).changed_inputs
    assert changed["self"].to_list() == [51]
