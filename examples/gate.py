"""Gate a retrained model in CI. docs/tutorials/gate.md walks through it."""

# %% Train two models
import subprocess
import sys
from pathlib import Path

import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

census = pl.read_csv(Path(__file__).parent / "data" / "census.csv.gz").rename({"income": "label"})
test, train = census[:8000], census[8000:]


def fit(classifier, table):
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    categories = ["sex", "marital_status", "employer", "occupation"]
    encode = make_column_transformer((one_hot, categories), remainder=StandardScaler())
    return make_pipeline(encode, classifier).fit(table.drop("id", "label"), table["label"])


# The planted bug: the new export has lost the incomes of one occupation, and says "low" for all.
lost = pl.col("occupation") == "tech-support"
new_train = train.with_columns(label=pl.when(lost).then(pl.lit("low")).otherwise("label"))
old_train = train[:1000]

old = fit(LogisticRegression(), old_train)
new = fit(HistGradientBoostingClassifier(max_depth=4), new_train)
print(f"Old accuracy: {old.score(test, test['label']):.1%}")
print(f"New accuracy: {new.score(test, test['label']):.1%}")


# %% Save their scores
def save_scores(model, table, path):
    columns = [f"p_{name}" for name in model.classes_]
    scores = pl.DataFrame(model.predict_proba(table), columns, orient="row")
    table.hstack(scores).write_parquet(path)


save_scores(old, test, "old.parquet")
save_scores(new, test, "new.parquet")
save_scores(old, old_train, "old_train.parquet")
save_scores(new, new_train, "new_train.parquet")

# %% Run the gate
COMMAND = """
    bordercase diff old.parquet new.parquet
    --show age,sex,employer,occupation,hours
    --old-train old_train.parquet --new-train new_train.parquet
    --fail-on worse --markdown summary.md
"""


def gate(page):
    words = [sys.executable, "-m", *COMMAND.split(), "--report", page]
    print("Exit status:", subprocess.run(words, stdout=subprocess.DEVNULL).returncode)


gate("blocked.html")

# %% Read the summary
print(Path("summary.md").read_text("utf-8"))

# %% Mend the data, and run the gate again
mended = fit(HistGradientBoostingClassifier(max_depth=4), train)
print(f"Mended accuracy: {mended.score(test, test['label']):.1%}")
save_scores(mended, test, "new.parquet")
save_scores(mended, train, "new_train.parquet")
gate("passed.html")
