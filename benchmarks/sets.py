"""The data sets in a folder."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

import bordercase as bc


class Sets:
    def __init__(self, folder: Path, only: list[str] | None) -> None:
        self.folder = folder
        self.files = {
            path.stem: path
            for path in sorted(folder.iterdir())
            if path.suffix in (".npz", ".parquet")
        }
        names = [stem.removesuffix("_train") for stem in self.files if stem.endswith("_train")]
        self.names = [
            name for name in only or names if name in names and f"{name}_test" in self.files
        ]

    def read(self, stem: str) -> bc.Predictions:
        """A table's columns that have no other role are shown as its fields."""
        path = self.files[stem]
        columns = pl.read_parquet_schema(path) if path.suffix == ".parquet" else ()
        shown = [name for name in columns if name not in ("id", "label") and name[:2] != "p_"]
        return bc.read_predictions(path, show=shown)

    def retrains(self) -> Iterator[tuple[str, str]]:
        """Each NAME with each NAME_VARIANT that was scored on as many test rows."""
        for name in self.names:
            for stem in self.files:
                named = (
                    stem.startswith(f"{name}_")
                    and stem.endswith("_test")
                    and stem != f"{name}_test"
                )
                if named and len(self.read(stem)) == len(self.read(f"{name}_test")):
                    yield name, stem.removesuffix("_test")

    def __iter__(self) -> Iterator[tuple[str, bc.Predictions, bc.Predictions]]:
        for name in self.names:
            yield name, self.read(f"{name}_train"), self.read(f"{name}_test")
