"""Where a command's result goes: files, and then the terminal."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

import bordercase as bc
from bordercase.base.formatting import printable
from bordercase.base.progress import progress_bar
from bordercase.cli.exit_status import OutputError
from bordercase.io.write import (
    Writer,
    check_apart,
    check_destination,
    check_table_name,
    table_writer,
    write_files,
)

if TYPE_CHECKING:
    from bordercase.result import MarkdownResult, Result


@dataclass(frozen=True)
class Outputs:
    """Checked when made, so that a bad name is refused before the work and not after it."""

    inputs: tuple[Path | None, ...]
    as_json: bool
    page: Path | None
    table: Path | None = None
    tree: Path | None = None
    markdown: Path | None = None
    state: Path | None = None  # written by the work itself

    @property
    def paths(self) -> list[Path]:
        return [
            path for path in (self.table, self.tree, self.page, self.markdown, self.state) if path
        ]

    def __post_init__(self) -> None:
        for path in self.paths:
            check_destination(path)
        check_apart(self.paths, [path for path in self.inputs if path])
        if self.table:
            check_table_name(self.table)

    def read(self, path: Path, **options: Any) -> "bc.Predictions | bc.Parts":
        """A file's rows. The images that they point to are inputs too."""
        from bordercase.result import check_spared

        rows = bc.open_predictions(path, **options)
        check_spared(self.paths, [rows])
        return rows

    def deliver(self, result: "Result", tree_bytes: bytes = b"") -> None:
        with progress_bar("Writing"):
            text = self._write_files(result, tree_bytes)
        say(text)

    def _write_files(self, result: "Result", tree_bytes: bytes) -> str:
        """Writes the files, and gives what is to be printed."""
        writers: dict[Path, bytes | Writer] = {}
        if self.tree:
            writers[self.tree] = tree_bytes
        if self.table:
            writers[self.table] = table_writer(result.table_parts(), self.table)
        if self.page:
            writers[self.page] = result.to_html().encode()
        if self.markdown:
            writers[self.markdown] = cast("MarkdownResult", result).to_markdown().encode()
        if self.as_json:
            text = json.dumps(result.summary(), allow_nan=False)
        else:
            from bordercase.report.terminal import for_terminal

            answer = for_terminal(result, "built_tree" if self.tree else None)
            text = "\n".join([answer, *(f"Wrote {printable(str(path))}" for path in writers)])
        write_files(writers)
        return text


def say(text: str, file: TextIO | None = None) -> None:
    """Print `text`. What the terminal's encoding lacks is spelt out."""
    file = file or sys.stdout
    if file is None:
        raise OutputError("The output cannot be printed: standard output is closed.")
    text = text.encode(file.encoding, "backslashreplace").decode(file.encoding)
    try:
        print(text, file=file, flush=True)
    except OSError as error:
        raise OutputError(f"The output cannot be printed: {error.strerror}.") from None
