"""Cut the tutorials' three tables from their sources. examples/data/README.md says where those are.

Usage: uv run --with rdata python -m scripts.cut_tutorial_data CREDIT.RDS ADULT.DATA DATA.NOUN
"""

import gzip
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import rdata

DATA = Path(__file__).parents[1] / "examples" / "data"

# For each column of the loans: its name in the source, and plain words for the source's levels.
LOAN_COLUMNS = {
    "amount": ("amount", None),
    "months": ("duration", None),
    "checking account": ("status", ["none", "overdrawn", "under 200 DM", "200 DM or more"]),
    "savings": (
        "savings",
        ["none known", "under 100 DM", "100 to 499 DM", "500 to 999 DM", "1,000 DM or more"],
    ),
    "credit history": (
        "credit_history",
        [
            "paid late",
            "critical account",
            "no open loans",
            "paying on time",
            "repaid at this bank",
        ],
    ),
    "other loans": ("other_installment_plans", ["at a bank", "at stores", "none"]),
    "second debtor": ("other_debtors", ["none", "co-applicant", "guarantor"]),
    "time in job": (
        "employment_duration",
        ["unemployed", "under 1 year", "1 to 3 years", "4 to 6 years", "7 years or more"],
    ),
    "age": ("age", None),
    "outcome": ("credit_risk", ["repaid", "not repaid"]),
}

# The position of each column in adult.data.
CENSUS_COLUMNS = {
    "age": 0,
    "sex": 9,
    "marital_status": 5,
    "education_years": 4,
    "employer": 1,
    "occupation": 6,
    "hours": 12,
    "capital_gain": 10,
    "income": 14,
}
EMPLOYERS = {"Private": "private", "Self-emp": "self-employed", "gov": "government"}
CENSUS_ROWS = 16_000

# WordNet's lexicographer files, by their numbers.
TOPICS = {5: "animal", 8: "body", 13: "food", 15: "place", 20: "plant", 28: "time"}
PER_TOPIC = 700


def loans(path: str) -> pl.DataFrame:
    source = rdata.read_rds(path)
    columns = {
        name: np.array(words)[source[column].cat.codes] if words else source[column].to_numpy(int)
        for name, (column, words) in LOAN_COLUMNS.items()
    }
    return shuffled(pl.DataFrame(columns))


def census(path: str) -> pl.DataFrame:
    employer = pl.col("employer").str.extract(f"({'|'.join(EMPLOYERS)})").replace(EMPLOYERS)
    table = (
        pl.read_csv(path, has_header=False, infer_schema=False)
        .select(pl.nth(at).str.strip_chars().alias(name) for name, at in CENSUS_COLUMNS.items())
        .with_columns(employer)
        .with_columns(pl.all().str.to_lowercase())
        .with_columns(pl.col("income").replace({"<=50k": "low", ">50k": "high"}))
        .drop_nulls()
    )
    return shuffled(table).head(CENSUS_ROWS)


def definitions(path: str) -> pl.DataFrame:
    found = re.findall(r"^\d{8} (\d\d) n .*?\| ([^;\n]*)", Path(path).read_text(), re.MULTILINE)
    table = pl.DataFrame(
        [(text.strip(), TOPICS[int(number)]) for number, text in found if int(number) in TOPICS],
        schema=["text", "topic"],
        orient="row",
    )
    short = table.filter(pl.col("text").str.len_chars().is_between(30, 110))
    distinct = shuffled(short.unique("text", keep="none", maintain_order=True)).drop("id")
    return shuffled(distinct.filter(pl.int_range(pl.len()).over("topic") < PER_TOPIC))


def shuffled(table: pl.DataFrame) -> pl.DataFrame:
    """The rows in a random order, numbered from 1, so that any slice of them is a fair sample."""
    return table[np.random.default_rng(0).permutation(len(table))].with_row_index("id", 1)


def main(german_credit: str, adult: str, nouns: str) -> None:
    tables = {
        "loans": loans(german_credit),
        "census": census(adult),
        "definitions": definitions(nouns),
    }
    for name, table in tables.items():
        path = DATA / f"{name}.csv.gz"
        path.write_bytes(gzip.compress(table.write_csv().encode(), mtime=0))
        print(f"Wrote {len(table):,} rows to {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
