import errno

import polars as pl
import pytest

import bordercase as bc
from bordercase.io.write import table_writer, write_files


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), bc.InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_every_earlier_file_whole(tmp_path, fault, raised):
    def fail(file):
        file.write(b"half")
        raise fault

    (tmp_path / "a").write_text("earlier")
    with pytest.raises(raised):
        write_files({tmp_path / "a": lambda file: file.write(b"later"), tmp_path / "b": fail})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "earlier"}


def test_a_replaced_file_stays_as_private_as_it_was(tmp_path):
    (tmp_path / "a").touch(0o600)
    write_files({tmp_path / "a": lambda file: file.write(b"new")})
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_csv_cells_are_never_formulas_but_numbers_are_left_alone(tmp_path):
    risky, safe = ["=1+1", "+a", "-2+3", "@x", "\tx", " =1"], ["-1", "+2.5e3", "a=b", "007"]
    table = pl.DataFrame({"id": risky + safe, "path": [["=a", "b"]] * 6 + [["-1", "-2"]] * 4})
    write_files({tmp_path / "a.csv": table_writer([table], tmp_path / "a.csv")})
    written = pl.read_csv(tmp_path / "a.csv", infer_schema=False)
    assert written["id"].to_list() == [f"'{cell}" for cell in risky] + safe
    assert written["path"].unique().sort().to_list() == ["'-1 > -2", "'=a > b"]


def test_parquet_parts_are_joined_in_order_and_leave_nothing_behind(tmp_path):
    def parts(fault):
        yield from (pl.DataFrame({"n": [n], "note": None if n else "x"}) for n in range(12))
        if fault:
            raise fault

    path = tmp_path / "a.parquet"
    with pytest.raises(KeyboardInterrupt):
        write_files({path: table_writer(parts(KeyboardInterrupt), path)})
    assert list(tmp_path.iterdir()) == []
    write_files({path: table_writer(parts(None), path)})
    assert list(tmp_path.iterdir()) == [path]
    assert pl.read_parquet(path).rows() == [(0, "x"), *((n, None) for n in range(1, 12))]
