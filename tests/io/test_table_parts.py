import csv
import gzip
import io
import json
import uuid
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bordercase as bc
from bordercase.base import limits
from bordercase.base.errors import InputError
from bordercase.io import csv as csv_format
from bordercase.io import parquet, text
from bordercase.io.read import read_parts, read_table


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
        ("a.csv", b'a,b\n1,2\n3,4\n5,"x\n6,y"\n', "a quote opens here and closes on line 5"),
        ("a.csv", b'a,b\n1,2\n3,4\n"5,x\n6,y"\n', "A quote in it runs on to line 5"),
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


def rows_and_fault(data):
    rows = []
    try:
        for part in read_parts(io.BytesIO(data)):
            cells = zip(*map(part.trimmed, part.table.columns), strict=True)
            rows += [(part.place_of(row), own) for row, own in enumerate(cells)]
    except InputError as error:
        return rows, str(error)
    return rows, None


ODD_CELL = st.sampled_from(
    ["1", "x", "", " ", '""', '"a,b"', '"a\nb"', '"a""b"', '"', '"x', 'x"', '"a" b "c"', "é"]
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.lists(ODD_CELL, min_size=1, max_size=3).map(",".join), max_size=4))
def test_polars_is_trusted_only_where_the_csv_module_reads_the_same(lines):
    data = "\n".join(["a,b", "1,2", *lines, ""]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_format, "_parse_with_polars", lambda block, header: None)
        expected = rows_and_fault(data)
    assert rows_and_fault(data) == expected


@pytest.mark.parametrize("row", ["1,x,", '"1","a ""b"", c",2', '1,"a\nb",2', "1, é ,2"])
def test_regular_rows_are_not_left_to_the_slower_parser(monkeypatch, row):
    monkeypatch.delattr(csv_format, "_parse_by_record")
    rows, fault = rows_and_fault(f"a,b,c\n{row}\n{row}\n".encode())
    assert (len(rows), fault) == (2, None)


@pytest.mark.parametrize(
    "data",
    [
        b'id\ttext\tp\n1\t"Good\t0.2\n2\tfine\t0.4\n3\tsaid she"\t0.7\n',
        b'text\tlabel\n"Good\tcat\nfine\tdog\nsaid she"\tcat\n',
        b'id;text;p\na;"Good;0,2\n\nb;said she";0,7\n',
    ],
)
def test_rows_between_two_stray_quotes_are_not_merged(data):
    rows, fault = rows_and_fault(data)
    assert not rows
    assert fault.startswith("line 2: a quote opens here and closes on line 4")


def test_a_text_whose_lines_have_commas_by_chance_is_one_cell():
    rows = [("line 2", ("1", "Dear Ann,\nthanks, Bob")), ("line 4", ("2", "x"))]
    assert rows_and_fault(b'id,text\n1,"Dear Ann,\nthanks, Bob"\n2,x\n') == (rows, None)
    rows = [("line 2", ("1", "Hello\nthanks, Bob"))]
    assert rows_and_fault(b'id,text\n1,"Hello\nthanks, Bob"\n') == (rows, None)


def test_a_long_cell_beside_a_loose_quote_is_read():
    rows, fault = rows_and_fault(b'a,b\n5" disk,' + b"x" * 200_000)
    assert (len(rows[0][1][1]), fault) == (200_000, None)


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    "note", ["sep=;", '"SEP=,"', "sep=\t", "# Exported today", "#by Ann, 3 May", "# one\n# two"]
)
@pytest.mark.parametrize("table", ["a;b;c\n1;2;3\n", "a,b,c\n1,2,3\n"])
def test_a_note_before_the_header_is_named(table, note, size):
    with pytest.raises(InputError, match=r"line 2: .* not a header") as error:
        list(read_parts(in_pieces(f"\n{note}\n{table}".encode(), size)))
    assert repr(note.split("\n")[0]) in str(error.value)


@pytest.mark.parametrize("data", [b"#,a\n1,2\n", b"# x;a\n1,5;2\n"])
def test_a_header_may_start_with_a_hash(data):
    assert next(read_parts(io.BytesIO(data))).table["a"].to_list() == ["2"]


def test_gzip_members_beyond_the_limit_are_refused_before_their_rows_are_kept(
    tmp_path, monkeypatch
):
    member = gzip.compress(b"1,2\n" * 250_000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"a,b\n") + member * 6)
    assert len(read_table(tmp_path / "a.csv.gz").table) == 1_500_000
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 5_500_000)
    with pytest.raises(InputError, match="limit"):
        next(read_parts(tmp_path / "a.csv.gz"))


def json_table(tmp_path, lines):
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return read_table(tmp_path / "a.jsonl").table


@pytest.mark.parametrize("size", [10, 1000])
@pytest.mark.parametrize(
    "cells",
    [
        [[0.25, 0.75], [1, 0]],
        [[{"label": "a", "score": 1}], [{"score": 0.5, "label": "b"}, {"label": "a", "score": 0}]],
        [{"cat": 1, "dog": 0}, None, {"dog": 0.25, "cat": 0.75}],
    ],
)
def test_json_lists_and_objects_of_scores_keep_their_shape(tmp_path, monkeypatch, cells, size):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    assert json_table(tmp_path, [{"id": 1, "s": cell} for cell in cells])["s"].to_list() == cells
    if isinstance(cells[0], list):
        assert json_table(tmp_path, cells).to_dict(as_series=False) == {"scores": cells}
        with pytest.raises(InputError, match="line 3: it is not a JSON list"):
            json_table(tmp_path, [*cells, {"id": 1}])


@pytest.mark.parametrize("size", [5, 1000])
@pytest.mark.parametrize("other", [7, [{"a": "x"}], {"a": {"b": 1}}, {"a": "x"}])
def test_json_values_of_mixed_shapes_become_text(tmp_path, monkeypatch, other, size):
    monkeypatch.setattr(text, "BLOCK_BYTES", size)
    table = json_table(tmp_path, [{"s": {"a": 1}}, {"s": other}])
    assert table["s"].to_list() == ['{"a": 1}', json.dumps(other)]


@pytest.mark.parametrize("ids", [range(5, 9), range(8, 4, -1), range(0, 40, 10)])
def test_a_named_range_index_of_pandas_is_a_column(tmp_path, ids):
    frame = pd.DataFrame({"a": range(4)}, pd.RangeIndex(ids.start, ids.stop, ids.step, name="id"))
    frame[:3].to_parquet(tmp_path / "0.parquet")
    frame[3:].to_parquet(tmp_path / "1.parquet", index=True)
    assert read_table(tmp_path).table.rows() == list(enumerate(ids))
    first = parquet.parquet_files(tmp_path)[0]
    assert first.read(1, 5, ["id"]).table["id"].to_list() == list(ids[1:3])
    assert first.read(2, 1).table.rows() == [(2, ids[2])]


def test_row_numbers_are_no_column_and_an_index_that_no_longer_fits_is_refused(tmp_path):
    frame = pd.DataFrame({"a": range(4)})
    frame.to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").table.columns == ["a"]
    pq.write_table(pa.Table.from_pandas(frame.rename_axis("id"))[1:], tmp_path / "a.parquet")
    with pytest.raises(InputError, match="lost its index 'id'"):
        read_table(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    ("sign", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_folder_that_keeps_superseded_parts_is_refused(tmp_path, sign, name):
    for path in (part := tmp_path / "t/data/day=1/0.parquet", tmp_path / "t" / sign):
        path.parent.mkdir(parents=True)
    pl.DataFrame({"a": [1]}).write_parquet(part)
    (tmp_path / "t" / sign).touch()
    for folder in part.parents[:4]:
        with pytest.raises(InputError, match=name):
            read_table(folder)
    assert len(read_table(part).table) == 1


def with_scores(path, **columns):
    pq.write_table(pa.table({**columns, "p_a": [0.25, 1], "p_b": [0.75, 0]}), path)
    return path


@pytest.mark.parametrize("dtype", [pa.binary(16), pa.uuid()])
def test_uuids_are_read_as_their_usual_text(tmp_path, dtype):
    ids = [uuid.UUID(int=5), uuid.UUID(int=2**128 - 77)]
    path = with_scores(tmp_path / "a.parquet", id=pa.array([each.bytes for each in ids], dtype))
    assert list(bc.read_predictions(path).ids) == [str(each) for each in ids]


RARE = {
    "wide decimal": pa.array([Decimal(1), Decimal(2)], pa.decimal256(50, 2)),
    "offset time zone": pa.array([1, 2], pa.timestamp("s", "+05:30")),
    "bytes": pa.array([b"\xff", b"\0\xfe"]),
    "map": pa.array([[("a", 1)]] * 2, pa.map_(pa.string(), pa.int8())),
    "period": pa.array(pd.period_range("2020", periods=2, freq="M").array),
    "empty array": pa.array([[], []], pa.list_(pa.int8(), 0)),
}


@pytest.mark.parametrize("kind", RARE)
def test_an_unused_column_of_a_rare_type_does_no_harm(tmp_path, kind):
    path = with_scores(tmp_path / "a.parquet", extra=RARE[kind])
    assert bc.read_predictions(path).proba.tolist() == [[0.25, 0.75], [1, 0]]


def test_a_column_that_cannot_be_read_is_refused_where_it_is_used(tmp_path):
    path = with_scores(tmp_path / "a.parquet", p_c=RARE["wide decimal"])
    with pytest.raises(InputError, match=r"column p_c: .*unreadable Decimal"):
        bc.read_predictions(path)
    with pytest.raises(InputError, match="unreadable Decimal"):
        bc.read_predictions(with_scores(path, label=RARE["wide decimal"]))


@pytest.mark.parametrize("odd", ['"0,5"', "50%", " 0.5 ", "0.5\n"])
def test_score_columns_are_numbers_in_every_block(tmp_path, monkeypatch, odd):
    monkeypatch.setattr(text, "BLOCK_BYTES", 16)
    (tmp_path / "a.csv").write_text("id,p\n" + "007,0.5\n" * 5 + f"007,{odd}\n")
    table = read_table(tmp_path / "a.csv", numeric=lambda head: ["p"]).table
    assert table.rows() == [("007", 0.5)] * 6
