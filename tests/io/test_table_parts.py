import csv
import gzip
import io
import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bordercase.base import limits
from bordercase.base.errors import InputError
from bordercase.io import bits, parquet, text
from bordercase.io.table_file import read_table
from bordercase.io.table_parts import read_parts


class Pipe:
    """Gives one piece at each read."""

    def __init__(self, *pieces):
        self.pieces = list(pieces)

    def read(self, size):
        return self.pieces.pop(0) if self.pieces else b""


def in_pieces(data, size):
    return Pipe(*(data[start : start + size] for start in range(0, len(data), size)))


def placed_rows(parts):
    for part in parts:
        for row, cells in enumerate(part.table.rows()):
            yield part.place_of(row), cells


CELL = st.text('ab é,;\t"\n', max_size=5).map("x{}".format) | st.just('"')


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(CELL, st.just("y"), CELL | st.none()), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(1, 60),
)
def test_cells_and_lines_do_not_depend_on_how_the_bytes_arrive(rows, separator, end, codec, size):
    written, expected = io.StringIO(), []
    writer = csv.writer(written, delimiter=separator, lineterminator="\n")
    writer.writerow("abc")
    for row in rows:
        expected.append((f"line {written.getvalue().count(chr(10)) + 1}", row))
        writer.writerow(row)
    data = written.getvalue().replace("\n", end).encode(codec)
    parts = read_parts(in_pieces(data, size), codec.removesuffix("-sig"))
    assert list(placed_rows(parts)) == expected


@pytest.mark.parametrize("pieces", [(b"a,b\n1,2\n3,", b"4\n"), (b'{"a":1}\n{"a"', b":3}\n")])
def test_a_pipe_gives_its_rows_without_waiting_for_more(pieces):
    pipe = Pipe(*pieces)
    parts = read_parts(pipe)
    assert next(parts).as_numbers("a").to_list() == [1]
    assert pipe.pieces == [pieces[1]]
    assert next(parts).as_numbers("a").to_list() == [3]


@pytest.mark.parametrize("size", [3, 1000])
@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"a,b\n1,2\n3,4\n5\n6,7\n", "1 cell, but the header has 2"),
        ("a.csv", b"a,b\n1,2\n3,4\n5,6,7\n8\n", "3 cells"),
        ("a.csv", b"a,b\n1,2\n3,4\n5,\xe9\n", "--encoding"),
        ("a.csv", b'a,b\n1,2\n3,4\n5,"x\n6,"y"\n', "quote is not closed"),
        ("a.csv", b'a,b\n1,2\n3,4\n5,"x\n6,y\n', "quote is not closed"),
        ("a.jsonl", b'{"a":1}\n\n{"a":3}\n{"a":\n{"a":5}\n', "not a JSON object"),
        ("a.jsonl", b'{"a":1}\n\n{"a":3}\n[5]\n', "not a JSON object"),
    ],
)
def test_the_good_rows_come_before_a_broken_line(tmp_path, monkeypatch, name, data, cause, size):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    (tmp_path / name).write_bytes(data)
    for source in (tmp_path / name, in_pieces(data, size)):
        seen = []
        with pytest.raises(InputError, match=f"line 4: .*{cause}"):
            seen.extend(n for part in read_parts(source) for n in part.as_numbers("a"))
        assert seen == [1, 3]


@pytest.mark.parametrize("size", [2, 1000])
def test_loose_quotes_and_blank_rows_lose_no_row(size):
    data = b'\n,\na,b\n5" disk,1\n  \n,,,\n "x,y" ,2\n"Fine" film,3\n7" disk,4'
    assert list(placed_rows(read_parts(in_pieces(data, size)))) == [
        ("line 4", ('5" disk', "1")),
        ("line 7", ("x,y", "2")),
        ("line 8", ('"Fine" film', "3")),
        ("line 9", ('7" disk', "4")),
    ]


@pytest.mark.parametrize("size", [1, 1000])
def test_in_one_column_only_the_last_blank_lines_are_no_rows(size):
    parts = read_parts(in_pieces(b"p\n\n0,5\n\n1\n\n \n", size))
    assert [n for part in parts for n in part.as_numbers("p")] == [None, 0.5, None, 1]


@pytest.mark.parametrize(
    ("data", "numbers"),
    [
        (b"a;b\n1,234;x\n 2 ;x\n;x\nn/a;x\n50 %;x\n", [1.234, 2, None, None, 0.5]),
        (b"a\tb\n1,234\tx\n0,5\tx\n", [1.234, 0.5]),
        (b'a,b\n"1,234",x\n12,x\n', [None, 12]),
    ],
)
def test_numbers_are_read_as_people_type_them(data, numbers):
    assert next(read_parts(io.BytesIO(data))).as_numbers("a").to_list() == numbers


@pytest.mark.parametrize(
    "late", [{"a": 1.5}, {"a": "007"}, {"a": 1, "new": 2}, {"a": 1, "f": [0.5]}, {"s": 1.5}]
)
def test_a_late_key_or_type_of_json_is_kept(tmp_path, late):
    objects = [{"a": 1, "f": [1], "s": "x:y"}] * 200 + [late]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, objects)))
    last = read_table(tmp_path / "a.jsonl").table.row(-1, named=True)
    assert {key: last[key] for key in late} == late | ({"s": "1.5"} if "s" in late else {})


def test_a_folder_is_read_in_natural_order_and_names_its_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PART_CELLS", 2)
    (tmp_path / "_SUCCESS").touch()
    pl.DataFrame({"a": [1, 2], "b": "x"}).write_parquet(tmp_path / "part-2.parquet")
    pl.DataFrame({"b": "y", "a": [3]}).write_parquet(tmp_path / "part-10.parquet")
    assert list(placed_rows(read_parts(tmp_path))) == [
        ("part-2.parquet, row 0", (1, "x")),
        ("part-2.parquet, row 1", (2, "x")),
        ("part-10.parquet, row 0", (3, "y")),
    ]
    assert read_table(tmp_path).place_of(2) == "part-10.parquet, row 0"
    for odd, cause in [({"a": [4]}, "has 'b'"), ({"a": ["4"], "b": "z"}, "'a' is String")]:
        pl.DataFrame(odd).write_parquet(tmp_path / "part-11.parquet")
        with pytest.raises(InputError, match=f"part-11.parquet: .*part-2.parquet.*{cause}"):
            read_table(tmp_path)


def test_a_partitioned_folder_has_the_column_in_its_names(tmp_path):
    for label in ("007", "cat"):
        (tmp_path / f"label={label}").mkdir()
        pl.DataFrame({"a": [1]}).write_parquet(tmp_path / f"label={label}" / "0.parquet")
    assert read_table(tmp_path).table["label"].to_list() == ["007", "cat"]


def test_a_sheet_keeps_its_texts_its_digits_and_its_row_numbers(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], ["id", "p"], ["007", 1.234567890123e-12], [], [7, 1], ["NA", "1.10"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert list(placed_rows(read_parts(tmp_path / "a.xlsx"))) == [
        ("sheet 'Sheet', row 3", ("007", "1.234567890123e-12")),
        ("sheet 'Sheet', row 5", ("7", "1")),
        ("sheet 'Sheet', row 6", ("NA", "1.10")),
    ]
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "a.xlsx")


def test_files_beyond_a_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10_000)
    cell = "x" * (limits.MAX_CELL_BYTES + 1)
    (tmp_path / "wide.csv").write_text("a," * limits.MAX_COLUMNS + "a\n")
    (tmp_path / "cell.csv").write_text(f"a,b\n1,{cell}\n")
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"a,b\n" * 100_000))
    pl.DataFrame({"a": [cell]}).write_parquet(tmp_path / "cell.parquet")
    pl.select(a=pl.repeat(0, 1_000_000)).write_parquet(tmp_path / "packed.parquet")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="limit"):
            read_table(path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx"])
def test_a_damaged_file_is_called_so(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / name)


@given(st.text('a"', max_size=200).map(str.encode))
@settings(deadline=None, derandomize=True)
def test_bits_agree_with_counting_bytes(data):
    data = data * 5
    quotes, places = bits.bits_of(data, ord('"')), np.arange(len(data) + 1)
    counts = [data[:place].count(b'"') for place in places]
    assert bits.count_before(quotes, places).tolist() == counts
    odd = [place for place in bits.places_of(bits.odd_so_far(quotes)) if place < len(data)]
    assert odd == [place for place, count in enumerate(counts[1:]) if count % 2]
    assert bits.places_of(bits.following(quotes)).tolist() == list(bits.places_of(quotes) + 1)
