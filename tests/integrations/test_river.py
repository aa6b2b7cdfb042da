import doctest

import libraries
import pytest
from streams import halves, row_by_row

import bordercase as bc

libraries.needed("river")

from river import (  # noqa: E402
    checks,
    datasets,
    evaluate,
    feature_extraction,
    linear_model,
    metrics,
    naive_bayes,
    preprocessing,
    tree,
)

from bordercase.integrations import river as integration  # noqa: E402

X, Y = halves(3000, swap=2000)


@pytest.mark.parametrize("arguments", [(), (100, "adaptive"), (100, "iblstreams")])
def test_it_passes_rivers_checks(arguments):
    model = integration.CaseClassifier(*arguments)
    assert model._unit_test_skips() == set()
    checks.check_estimator(model)


def test_it_works_in_a_pipeline_and_in_progressive_validation():
    model = preprocessing.StandardScaler() | integration.CaseClassifier()
    assert evaluate.progressive_val_score(datasets.Phishing(), model, metrics.ROCAUC()).get() > 0.9
    assert doctest.testmod(integration) == (0, 3)


def test_the_monitor_wraps_a_hoeffding_tree():
    monitor = bc.stream.Monitor(tree.HoeffdingAdaptiveTreeClassifier(grace_period=50, seed=0))
    twin = bc.stream.Monitor(monitor.candidate.clone())
    run = monitor.run(X, Y)
    assert row_by_row(twin, X.to_dicts(), Y) == (run.served.tolist(), list(run.updates))
    update = run.updates[-1]
    assert (update.row > 2000, update.added, run.summary()["cases"]) == (True, None, None)
    assert 0.05 < update.models.uniform.value == pytest.approx(update.difference, abs=0.1)
    assert update.fixed
    for row in update.fixed:
        assert update.models.old.predict_one(row.fields) != row.label
        assert update.models.new.predict_one(row.fields) == row.label
    assert monitor.difference().syntactic is None
    assert "Where they differ" in run.to_html()
    with pytest.raises(bc.InputError, match="pickle"):
        monitor.save("never written")


def test_the_monitor_wraps_a_pipeline_on_texts():
    monitor = bc.stream.Monitor(feature_extraction.BagOfWords() | naive_bayes.MultinomialNB())
    update = monitor.run(["fine day", "poor show"] * 30, ["good", "bad"] * 30).updates[0]
    assert monitor.predict_one("a fine one") == "good"
    assert {row.fields["text"] for row in update.fixed} == {"fine day", "poor show"}
    assert update.summary()["uniform"] is None


def test_a_monitor_of_the_river_classifier_keeps_its_cases():
    run = bc.stream.Monitor(integration.CaseClassifier(50)).run(X, Y)
    assert run.summary() == bc.stream.Monitor(bc.stream.CaseLearner(50)).run(X, Y).summary()


def test_a_binary_model_that_answers_in_booleans_is_matched_to_labels_0_and_1():
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    run = bc.stream.Monitor(model).run(X[:1000], (Y[:1000] == "left").astype(int))
    assert run.served_error < 0.1
    assert run.to_polars()["served"].dtype.is_integer()


def test_gaps_are_left_out_and_codes_stay_codes():
    xs = [{"code": n % 3, "gap": float("nan")} for n in range(200)]
    make = lambda: bc.stream.Monitor(tree.HoeffdingTreeClassifier(nominal_attributes=["code"]))  # noqa: E731
    _, updates = row_by_row(make(), xs, [x["code"] for x in xs])
    assert updates == list(make().run(xs, [x["code"] for x in xs]).updates)
    assert updates[-1].models.box == {"code": [0, 1, 2]}


def test_a_late_label_is_scored_against_what_a_river_model_served():
    run = bc.stream.Monitor(naive_bayes.GaussianNB()).run(X[:400], Y[:400], delay=100)
    monitor, served = bc.stream.Monitor(naive_bayes.GaussianNB()), []
    for row, x in enumerate(X[:400].to_dicts()):
        served.append(monitor.predict_one(x | {"id": row}))
        if row >= 100:
            monitor.learn_one({"id": row - 100}, Y[row - 100])
    assert served == run.served.tolist()
    assert served[100] is None
    assert monitor.report().served_error == (run.served != Y[:400])[:300].mean() < 0.5
