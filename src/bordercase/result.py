"""What all results have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from bordercase.base.forking import guarded_after_fork
from bordercase.base.formatting import counted, printable
from bordercase.base.progress import progress_bar
from bordercase.base.registry import provider
from bordercase.io.write import (
    PathLike,
    check_apart,
    check_spares_images,
    table_writer,
    write_files,
)
from bordercase.sources.protocol import RowSource

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Result(ABC):
    """An immutable answer that can be read as a sentence, as JSON, as a table or as a page."""

    title: ClassVar[str]  # of its page
    view: ClassVar[str]  # the name under which `report` has its page, terminal tables and figure

    def __init_subclass__(cls) -> None:
        """Whatever makes a result's table uses Polars, which may hang in a forked child."""
        super().__init_subclass__()
        for name in {"summary", "to_polars", "table_parts"} & vars(cls).keys():
            setattr(cls, name, guarded_after_fork(vars(cls)[name]))

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The result as a dict of plain JSON values, as `--json` prints it. Rates are fractions."""

    @abstractmethod
    def to_polars(self) -> pl.DataFrame:
        """The result's table, as a Polars data frame."""

    @property
    @abstractmethod
    def sentence(self) -> str:
        """The answer, in a few plain words."""

    @property
    def sources(self) -> Sequence[RowSource]:
        """The rows that it answers for, then any others. Their files are never written over."""
        return ()

    @property
    def notes(self) -> list[str]:
        """What a reader should know beside the answer. Every view of the result shows these."""
        return overruled_notes(self.sources[0].overruled) if self.sources else []

    def for_others(self) -> "Result":
        """The result as its page and its figure show it: with its cases' ids as a file has them."""
        return self

    def table_parts(self) -> Iterator[pl.DataFrame]:
        """The result's table in one part or more. A large one is never in memory at once."""
        yield self.to_polars()

    def write_table(self, path: PathLike) -> None:
        """Write the table part by part, as CSV or Parquet by the extension.

        Args:
            path: The file to write. It may not be one that the rows were read from.
        """
        check_spared([Path(path)], self.sources)
        with progress_bar("Writing"):
            write_files({Path(path): table_writer(self.table_parts(), Path(path))})

    @guarded_after_fork
    def to_pandas(self) -> "pd.DataFrame":
        """The result's table, as a pandas data frame. Needs pandas, but not PyArrow."""
        import pandas as pd

        def values(column: pl.Series) -> Any:
            if column.dtype.is_float() or not (column.has_nulls() or column.dtype.is_nested()):
                return column.to_numpy()
            return pd.array(column.to_list()) if column.dtype.is_integer() else column.to_list()

        return pd.DataFrame({column.name: values(column) for column in self.to_polars()})

    @guarded_after_fork
    def to_html(self) -> str:
        """The result's page: one document that needs no network and no other file."""
        html: str = provider("page")(self.for_others())
        return html

    def write_html(self, path: PathLike) -> None:
        """Write the page, whole or not at all.

        Args:
            path: The file to write. It may not be one that the rows were read from.
        """
        check_spared([Path(path)], self.sources)
        write_files({Path(path): self.to_html().encode()})

    def _repr_html_(self) -> str:
        html: str = provider("notebook_view")(self.for_others())
        return html

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {printable(self.sentence)}>"


class PlottableResult(Result):
    """A result that has a figure too."""

    def plot(self, ax: Any = None, *, fig: Any = None) -> "Axes":
        """Draw the result with Matplotlib, by default into a new figure.

        Args:
            ax: The axes to draw into.
            fig: A figure to draw into, if no axes are given.

        Returns:
            Those that it drew into.
        """
        axes: Axes = provider("plot")(self.for_others(), fig if ax is None else ax)
        return axes


class MarkdownResult(PlottableResult):
    """A result that has a summary for a pull request too."""

    def to_markdown(self) -> str:
        """The summary in Markdown. It holds no item and no id."""
        markdown: str = provider("markdown")(self)
        return markdown


def reading_summary(rows: RowSource) -> dict[str, Any]:
    """How the rows were read, for a summary. `overruled` is there if they came with decisions."""
    overruled = rows.overruled
    return {"kind": rows.schema.kind} | ({} if overruled is None else {"overruled": overruled})


def overruled_notes(overruled: int | None, model: str = "the model") -> list[str]:
    if not overruled:
        return []
    return [
        f"In {counted(overruled, 'row')} {model}'s own decision is not the class with the largest "
        "score. The decision counts."
    ]


def check_spared(outputs: Sequence[Path], sources: Iterable[RowSource]) -> None:
    """No output may replace a file that rows came from, or an image that they point to."""
    for rows in sources:
        check_apart(outputs, [path for path in rows.schema.paths if path.exists()])
        if "images" in rows.schema.item_kinds and any(path.exists() for path in outputs):
            for images in rows.map_chunks(lambda chunk: chunk.rows.items.images, "Reading"):
                check_spares_images(outputs, images)
