import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples

import bordercase as bc


def read_csv(tmp_path, text, **options):
    (tmp_path / "rows.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return bc.read_predictions(tmp_path / "rows.csv", **options)


def test_every_format_gives_the_same_rows(tmp_path, new):
    table = samples.score_table(new)
    table.write_csv(tmp_path / "a.csv")
    table.write_parquet(tmp_path / "a.parquet")
    np.savez(
        tmp_path / "a.npz",
        scores=new.proba,
        classes=new.classes,
        labels=list(new.labels),
        ids=list(new.ids),
    )
    np.save(tmp_path / "a.npy", new.proba)
    for name in ("a.csv", "a.parquet", "a.npz"):
        assert samples.score_table(bc.read_predictions(tmp_path / name)).equals(table)
    np.testing.assert_array_equal(bc.read_predictions(tmp_path / "a.npy").proba, new.proba)


def test_ids_and_labels_stay_as_they_were_typed(tmp_path):
    rows = read_csv(tmp_path, "ID,Label,p_1.1,p_1.10\n007,1.10,0.2,0.8\n7,NA,1,0\n\n")
    assert rows.ids.to_list() == ["007", "7"]
    assert rows.labels.to_list() == ["1.10", "NA"]
    assert rows.label_codes.tolist() == [1, -2]


@pytest.mark.parametrize(
    ("text", "options", "classes", "kind"),
    [
        ("age,cat,dog,note\n40,0.2,0.8,x\n", {}, ("cat", "dog"), "probabilities"),
        ("logit_a,logit_b\n1,2\n", {}, ("a", "b"), "logits"),
        ("p_a,p_b,p_value\n.2,.8,.001\n", {"scores": "p_a,p_b"}, ("a", "b"), "probabilities"),
        ("a,b\n1,2\n", {"scores": ["a", "b"], "kind": "logits"}, ("a", "b"), "logits"),
        ("label,p_spam\nham,0.8\nspam,0.9\n", {}, ("ham", "spam"), "probabilities"),
        ("label,risk\n0,0.8\n1,0.9\n", {"scores": "risk"}, ("0", "1"), "probabilities"),
        ("p_spam\n0.8\n", {}, ("not spam", "spam"), "probabilities"),
    ],
)
def test_score_columns_are_found_and_name_the_classes(tmp_path, text, options, classes, kind):
    rows = read_csv(tmp_path, text, **options)
    assert (rows.classes, rows.kind, rows.row(0).predicted) == (classes, kind, classes[1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'text,p_a,p_b\n"two\nlines",1,0\n\nx,n/a,1\n',
            "line 5, column p_a: 'n/a' is not a number",
        ),
        ("a,b\n.5,.5\n.5,.5\n.5,?\n", "line 4, column b: '\\?' is not a number"),
        ("p_a,p_b\n1,0\n1\n", "line 3: it has 1 cell.*column p_b"),
        ("p_a,p_b\n1,0\n0,NaN\n", "line 3, column p_b: the score is NaN"),
        ("id,p_a,p_b\nx,1,0\nx,0,1\n", "line 3: duplicate id 'x'"),
        ("p_a,p_a\n1,0\n", "Duplicate column names"),
        ("p_a,p_b\n", "no rows"),
        ("", "no rows"),
        ("p_a,logit_b\n1,0\n", "--scores"),
        ("p_a,p_b,p_value\n1,0,0.001\n", "--scores"),
        ("age,height\n30,170\n", "No score columns"),
        ("p_a,p_b\n1,0,0\n", "line 2: it has 3 cells"),
        (b"p_caf\xe9,p_b\n1,0\n", "UTF-8"),
        ("p_a,p_b,shareable\n1,0,maybe\n", "line 2: shareable must be true or false"),
    ],
)
def test_a_bad_table_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(bc.InputError, match=f"rows.csv.*{cause}"):
        read_csv(tmp_path, text)


def test_no_other_column_is_kept_unless_it_is_shown(tmp_path):
    text = "salary,town,p_a,p_b\n900,Oslo,1,0\n"
    assert read_csv(tmp_path, text).row(0).item.empty
    assert read_csv(tmp_path, text, show="Town").row(0).item.fields == {"town": "Oslo"}
    with pytest.raises(bc.InputError, match="no column 'city'"):
        read_csv(tmp_path, text, show="city")


def test_a_parquet_column_of_lists_is_the_features(tmp_path):
    table = pl.DataFrame({"p_a": [0.5, 0.1], "features": [[1.0, 2.0], [3.0, 4.0]]})
    table.write_parquet(tmp_path / "a.parquet")
    assert bc.read_predictions(tmp_path / "a.parquet").features.tolist() == [[1, 2], [3, 4]]


def test_bad_array_files_are_refused_and_never_unpickled(tmp_path):
    np.savez(tmp_path / "objects.npz", scores=np.eye(2), labels=np.array(["a", None]))
    np.savez(tmp_path / "other.npz", weights=np.eye(2))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "other.npz").read_bytes()[:99])
    (tmp_path / "rows.txt").touch()
    causes = {
        "objects.npz": "'labels' holds Python objects",
        "other.npz": "no array named 'scores'",
        "cut.npz": "damaged",
        "rows.txt": "must end in",
        "gone.csv": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(bc.InputError, match=f"{name}.*{cause}"):
            bc.read_predictions(tmp_path / name)


def test_a_row_is_shareable_only_if_every_column_says_so(tmp_path):
    text = "p_a,ok,consent,shareable\n1,1,1,1\n1,0,1,1\n1,1,0,1\n1,1,1,\n"
    for names in ("ok,consent", ["ok", "consent"]):
        assert read_csv(tmp_path, text, shareable=names).shareable.tolist() == [1, 0, 0, 0]
    with pytest.raises(bc.InputError, match="no column ''"):
        read_csv(tmp_path, text, shareable="")


def test_the_paths_of_images_cannot_be_shown(tmp_path):
    with pytest.raises(bc.InputError, match="cannot be shown"):
        read_csv(tmp_path, "p_a,image\n1,a.png\n", show="image")


def test_a_lone_score_column_means_what_it_meant_to_the_tree(tmp_path):
    options = {"scores": "m", "kind": "logits", "classes": ["ham", "spam"]}
    tree = bc.build_tree(read_csv(tmp_path, "m\n2\n-1\n", **options))
    assert tree.explain(read_csv(tmp_path, "m\n0.3\n", like=tree.cases))[0].predicted == "spam"
    with pytest.raises(bc.InputError, match="logits or probabilities"):
        tree.explain([[0.3]])
    tree = bc.build_tree(read_csv(tmp_path, "label,p_fraud\n0,0.1\n1,0.9\n"))
    assert tree.explain(read_csv(tmp_path, "p_fraud\n0.9\n", like=tree.cases))[0].predicted == "1"
    with pytest.raises(bc.InputError, match="other classes"):
        tree.explain(read_csv(tmp_path, "label,p_ok\n0,0.9\n1,0.1\n", like=tree.cases))


def test_fields_from_python_csv_and_parquet_are_the_same_fields(tmp_path):
    table = pl.DataFrame(
        {
            "p_yes": np.linspace(0, 1, 40),
            "dose": np.tile(np.float32([0.1, 0.2]), 20),
            "when": np.datetime64("2020-01-01", "ns") + np.arange(40) % 3 * np.timedelta64(5, "h"),
            "town": ["Oslo ", " Lima"] * 20,
        }
    )
    table.write_csv(tmp_path / "a.csv")
    table.write_parquet(tmp_path / "a.parquet")
    fields = pd.DataFrame({name: table[name].to_numpy() for name in table.columns[1:]})
    rows = bc.Predictions(table["p_yes"], ["no", "yes"], items=fields)
    tree = bc.build_tree(rows)
    for name in ("a.csv", "a.parquet"):
        assert tree.explain(tmp_path / name).to_polars().equals(tree.explain(rows).to_polars())
