"""From an ONNX file and a file of inputs to a predictions file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import RowError, naming_file
from bordercase.base.formatting import counted, listed
from bordercase.io.csv_writing import escaped
from bordercase.io.write import Writer, check_spares_images, table_writer
from bordercase.models.from_model import from_model
from bordercase.models.input_file import InputFile, read_inputs
from bordercase.models.onnx import OnnxScorer
from bordercase.models.onnx_inputs import PixelScaling
from bordercase.rows.alignment import aligned_to
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import label_codes
from bordercase.schema.column_names import IN_ARRAYS
from bordercase.schema.options import ReadOptions
from bordercase.schema.values import as_series, check_length


@dataclass(frozen=True)
class PredictionsFile:
    """The scored rows, and what else of their input goes into the file."""

    rows: Predictions
    file: InputFile
    model: OnnxScorer
    path: Path  # of the predictions file

    def summary(self) -> dict[str, Any]:
        rows = self.rows
        about = {"rows": len(rows), "classes": list(rows.classes), "kind": rows.kind}
        return about | {"kept": list(self._kept()), "notes": self.notes()}

    def notes(self) -> list[str]:
        rows, opened = self.rows, any(isinstance(v, list) for v in self.file.inputs.values())
        pixels = self.model.pixels or (PixelScaling() if opened else None)
        notes = [
            f"Scored {counted(len(rows), 'row')} for the classes {listed(rows.classes)}. "
            f"The model took {self.file.read}, and gave {rows.kind}."
        ]
        if pixels:
            mean, std = (",".join(f"{each:g}" for each in part) for part in pixels[1:])
            notes.append(
                f"Pixels went in as for --white {pixels.white:g} --mean {mean} --std {std}. "
                "That must be how the model was trained."
            )
        if not rows.schema.named:
            notes.append("The model does not name its classes: --classes or --tree does.")
        if left_out := [name for name in self.file.kept if name not in self._kept()]:
            notes.append(f"Left out, since only an .npz file can hold it: {listed(left_out)}.")
        return notes

    def writer(self) -> Writer:
        kept, rows = self._kept(), self.rows
        if rows.schema.has_decisions:  # else the scores decide, at whatever threshold reads them
            kept["predicted"] = rows.predicted
        if isinstance(kept.get("image"), pl.Series):
            folder = self.path.resolve().parent
            paths = (
                path and os.path.relpath(os.path.realpath(path), folder) for path in kept["image"]
            )
            kept["image"] = pl.Series(paths, dtype=pl.String)
        if self.path.suffix.lower() == ".npz":
            arrays = {IN_ARRAYS.get(name, name): _array(values) for name, values in kept.items()}
            arrays |= {"scores": rows.proba} | (
                {"classes": np.array(rows.classes)} if rows.schema.named else {}
            )
            return lambda file: np.savez(file, **arrays)
        scores = {f"p_{name}": rows.proba[:, n] for n, name in enumerate(rows.classes)}
        columns = {n: v if n == "features" else as_series(v, len(rows), n) for n, v in kept.items()}
        table = pl.DataFrame(columns | scores)
        is_csv = self.path.suffix.lower() == ".csv"
        return table_writer([escaped(table) if is_csv else table], self.path)

    def _kept(self) -> dict[str, Any]:
        kept, folders = dict(self.file.kept), self.file.folders
        if folders is not None and (label_codes(folders, self.rows.classes) >= 0).all():
            kept["label"] = folders
        suffix = self.path.suffix.lower()
        return {
            name: values
            for name, values in kept.items()
            if suffix == ".npz" or _is_flat(values) or (name, suffix) == ("features", ".parquet")
        }


def predict(
    model: OnnxScorer,
    paths: Sequence[Path],
    options: ReadOptions,
    columns: Sequence[str],
    path: Path,
    like: Predictions | None,
) -> PredictionsFile:
    """Score the inputs at `paths`, for a file at `path`. `like` are a tree's cases."""
    file = read_inputs(paths, model.specs, options, columns)
    if isinstance(images := file.kept.get("image"), pl.Series):
        check_spares_images([path], images.to_numpy())
    try:
        rows = from_model(model, file.inputs, items=None, classes=model.options.classes)
    except RowError as error:
        with naming_file(paths[0]):
            raise file.unscored(error) from None
    if rows.features is not None:
        file.kept["features"] = rows.features
    for name, values in file.kept.items():
        check_length(values, len(rows), name)
    return PredictionsFile(
        rows if like is None else aligned_to(rows, like.schema), file, model, path
    )


def _is_flat(values: Any) -> bool:
    return not values.dtype.is_nested() if isinstance(values, pl.Series) else values.ndim == 1


def _array(values: Any) -> Any:
    """Without Python objects, which could only be pickled."""
    if not isinstance(values, pl.Series):
        return values
    if values.dtype.is_nested():
        return np.array(values.to_list())
    if values.dtype.is_numeric() or (values.dtype == pl.Boolean and not values.has_nulls()):
        return values.to_numpy()
    return np.array(values.cast(pl.String).fill_null("").to_list(), str)
