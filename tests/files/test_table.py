import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmig import InputError
from jaxmig.files.source import MAX_BYTES
from jaxmig.files.spreadsheet import write_csv
from jaxmig.files.table import exact_labels, find_column, numeric_column, read_table

CLEAN = "name,frame,x (µm),y\ncellule é,1,1574.667,-2.5\ncellule é,2,3.25,NA\nb,1,4.5,6.75\n"
EXPECTED = pd.DataFrame(
    {
        "name": ["cellule é", "cellule é", "b"],
        "frame": [1, 2, 1],
        "x (µm)": [1574.667, 3.25, 4.5],
        "y": [-2.5, np.nan, 6.75],
    }
)
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "titles": "Day 3, dish 2\n\nPixel size,0.465,,\n" + CLEAN,
    "wide title": "Exported today, dish 2, by hand, in focus\n\n" + CLEAN,
    "totals": CLEAN + "Total,4,1582.417,4.25\n,,,\n",
    "group names": "id,id,position,position\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n"),
    "separator rows": CLEAN.replace("\n", "\n,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": "".join(
        '"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()
    ),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace(",NA", ""),
    "unit row": CLEAN.replace("y\n", "y\n,,(µm),(µm)\n"),
    "typography": CLEAN.replace("-", "−").replace("e é,1", "e\xa0e\u0301,1"),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return read


def workbook(**sheets):
    book, stream = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(read, name):
    pd.testing.assert_frame_equal(read(VARIANTS[name]), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings(read, encoding):
    pd.testing.assert_frame_equal(read(CLEAN.encode(encoding)), EXPECTED)


def test_workbook_and_parquet(read):
    rows = [[None, *line.split(",")] for line in CLEAN.splitlines()]
    rows[1][2:] = [1, 1574.667, -2.5]
    book = workbook(notes=[["Pixel size", 0.5]], data=[["Title"], [], *rows])
    pd.testing.assert_frame_equal(read(book), EXPECTED)
    pd.testing.assert_frame_equal(read(EXPECTED.set_index("name").to_parquet()), EXPECTED)
    with pytest.raises(InputError, match=r"several sheets \(a, b\)"):
        read(workbook(a=rows, b=rows))


def test_no_header_and_unnamed_row_numbers(read):
    assert read(" 1  2.5 3\n2 3.5   4\n").to_dict("list") == {0: [1, 2], 1: [2.5, 3.5], 2: [3, 4]}
    assert read('"a" "b"\n"1" 5 6\n"2" 7 8\n')["a"].tolist() == [5, 7]


def test_a_first_row_with_missing_cells_is_kept(read):
    assert read("a,b,c,d\n1,NA,NA,NA\n2,1,1,1\n3,1,1,1\n")["a"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN[:-8], "line 4: only 3 of 4 cells.*cut short"),
        ("a,b\n1,2\n3,4\n5,", "line 4: only 1 of 2 cells"),
        (CLEAN.replace("3.25", "3,25").replace("NA", "1"), "line 3: 5 cells"),
        (CLEAN.replace("-2.5", '"-2.5'), "line 2: a quote is never closed"),
        (bytes(range(256)) * 9, "binary"),
        (b"", "is empty"),
        ("a,b\n", "no rows"),
        (workbook(a=[[1, 2]])[:900], "cut short"),
        (EXPECTED.to_parquet()[:900], "cut short"),
    ],
    ids=range(9),
)
def test_damage_is_named(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\na;x\n1;2,5\n\n;\n2;lost\n3;1,5\n", "line 7: x is 'lost', which is not a number"),
        ("a,x\n1,lost\n2,3\n3,4\n", "line 2: x is 'lost'"),
        ('a,x\n1,987\n2,"1,234"\n', "line 3: x is '1,234'.*thousands"),
        ("a;x\n1,5;987\n2,5;1.234\n", "line 3: x is '1.234'.*thousands"),
        (workbook(s=[["a", "x"], [], [1, 2], [2, "?"], [3, 4]]), r"sheet s\), line 4: x is '\?'"),
    ],
    ids=range(5),
)
def test_a_bad_cell_is_named_with_its_line(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        numeric_column(read(content), "x")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_table(tmp_path / "huge.csv")


def test_find_column():
    assert find_column(EXPECTED, " X") == "x (µm)"
    with pytest.raises(InputError, match=r"no column 'z'.*name, frame, x \(µm\), y"):
        find_column(EXPECTED, "z")
    with pytest.raises(InputError, match="several columns"):
        find_column(pd.DataFrame(columns=["x (px)", "x (µm)"]), "x")


@given(
    st.lists(st.text('=+-@,;"éµЖ細😀ab', min_size=1, max_size=6), min_size=1, max_size=6),
    st.floats(allow_nan=False),
)
def test_written_tables_read_back_exactly(tmp_path_factory, names, number):
    path = tmp_path_factory.mktemp("table") / "states.csv"
    table = pd.DataFrame({"track": [*names, "=A1"], "frame": 1, "-x": number})
    write_csv(table, path)
    pd.testing.assert_frame_equal(read_table(path), table, check_exact=True)


@pytest.mark.parametrize(
    ("ids", "expected"), [("1 01 001", ["1", "01", "001"]), ("00 01 10", [0, 1, 10])]
)
def test_leading_zeros_tell_labels_apart_only_where_they_must(tmp_path, ids, expected):
    (tmp_path / "t.csv").write_text("track,x\n" + "".join(f"{i},2.5\n" for i in ids.split()))
    assert exact_labels(read_table(tmp_path / "t.csv"), "track").tolist() == expected


def test_the_header_that_numpy_writes(tmp_path):
    np.savetxt(tmp_path / "t.txt", [[1, 2.5], [3, 4]], header="x y")
    assert read_table(tmp_path / "t.txt").to_dict("list") == {"x": [1, 3], "y": [2.5, 4]}
    np.savetxt(tmp_path / "t.csv", [[1, 2.5], [3, 4]], header="x,y", delimiter=",")
    assert numeric_column(read_table(tmp_path / "t.csv"), "x").tolist() == [1, 3]
