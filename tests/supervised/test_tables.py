"""A table as people save it reads as a clean one does, or the message names the cause."""

import gzip
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from huddle.experiment.errors import InputError
from huddle.supervised import tables
from huddle.supervised.table_choice import table_files
from huddle.supervised.tables import read_table

CLEAN = "step,level,flow\n1000,1234.5,-0.25\n1001,1235.75,0.5\n1002,1236.0,1e-3\n"
VALUES = [[1000, 1001, 1002], [1234.5, 1235.75, 1236], [-0.25, 0.5, 0.001]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "pipes": CLEAN.replace(",", " | "),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands with points": GERMAN.replace("\n1", "\n1.").replace(";12", ";1.2"),
    "thousands with commas": CLEAN.replace(",", "\t").replace("\n1", "\n1,").replace("\t12", "\t1,2"),
    "true minus": CLEAN.replace("-0", "\N{MINUS SIGN}0"),
    "title": "Gauge 7, season 2016\n\n" + CLEAN,
    "padded title": "sep=;\nSeason;2016;\n;;\n" + GERMAN,
    "units row": CLEAN.replace("flow\n", "flow\n-,m,m/s\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "comments": "# made by a gauge\n# " + CLEAN + "# the end\n",
    "trailing separators": CLEAN.replace("0.5\n", "0.5,,\n"),
    "joined files": CLEAN.replace("1002", "step,level,flow\n1002"),
    "crlf and bom": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "latin title": ("Pegel Köln\n" + GERMAN).encode("cp1252"),
}


def read(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, **options)


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_numbers(tmp_path, form):
    table = read(tmp_path, SAVED[form], is_expected=lambda name: name == "step")
    assert table.header == ["step", "level", "flow"]
    assert [table.numbers(column).tolist() for column in range(3)] == VALUES


@pytest.mark.parametrize("separator", ",;\t")
def test_a_quoted_cell_may_hold_line_breaks(tmp_path, separator):
    content = 'note,"water\nlevel",flow\n"gauge\n\n""B"" read",1,2\n5" pipe,3,4\n"a\nb",5\nlast,7,8\n'
    table = read(tmp_path, content.replace(",", separator))
    assert table.header == ["note", "water level", "flow"]
    assert table.numbers(1).tolist() == [1, 3, 5, 7] and table.lines.tolist() == [3, 6, 7, 9]


def test_no_table_of_a_folder_is_left_out_in_silence(tmp_path, caplog):
    (tmp_path / "all.zip").touch()
    with pytest.raises(InputError, match=r"Unpack .*all\.zip first"):
        table_files(tmp_path, "tables")
    below = [tmp_path / year / "shots.csv" for year in ("2015", "2016")]
    for file in below:
        file.parent.mkdir()
        file.touch()
    assert table_files(tmp_path, "tables") == below and "all.zip" in caplog.text
    (tmp_path / "top.csv").touch()
    assert table_files(tmp_path, "tables") == [tmp_path / "top.csv"]
    assert f"3 file(s) such as {below[0]}" in caplog.text


def test_parquet_and_gzip(tmp_path):
    pyarrow.parquet.write_table(pa.table(VALUES, names=["step", "level", "flow"]), tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for name in ("a.parquet", "a.csv.gz"):
        table = read_table(tmp_path / name)
        assert [table.numbers(column).tolist() for column in range(3)] == VALUES


def test_no_header_and_missing_cells(tmp_path):
    table = read(tmp_path, "1,2.5,3\n2,,n/a\n3,4.5\n4,5.5,6\n")
    assert table.header is None
    np.testing.assert_array_equal(table.numbers(1), [2.5, np.nan, 4.5, 5.5])
    np.testing.assert_array_equal(table.numbers(2), [3, np.nan, np.nan, 6])


def test_ids_are_compared_as_numbers_where_they_are_numbers(tmp_path):
    table = read(tmp_path, "n,id,name\n1,10,b\n2,7.0,a\n3,07,b\n4,,\n")
    for column, index, names in [(1, [1, 0, 0, -1], ["7", "10"]), (2, [1, 0, 1, -1], ["a", "b"])]:
        assert table.keys(column)[0].tolist() == index
        assert table.keys(column)[1] == names


def test_an_ambiguous_comma_is_not_guessed(tmp_path):
    content = "a\tb\n1\t1,234\n2\t5,678\n"
    with pytest.raises(InputError, match=r"line 2, column 'b': '1,234' may have a decimal mark"):
        read(tmp_path, content).numbers(1)
    assert read(tmp_path, content, decimal=",").numbers(1).tolist() == [1.234, 5.678]
    assert read(tmp_path, content, decimal=".").numbers(1).tolist() == [1234, 5678]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\n" + CLEAN.replace("1235.75", "#DIV/0!"),
            "line 5, column 'level': '#DIV/0!' is not a number",
        ),
        (CLEAN.replace("1234.5", "high"), "line 2, column 'level': 'high' is not a number"),
        (CLEAN.replace("1236.0", "inf"), "line 4.*not a finite number"),
        (GERMAN.replace("1236,0", "12.5"), "line 4.*has a decimal point, but the table has decimal commas"),
        (CLEAN.replace("1235.75", "1235,75"), "line 3 has 4 cells where the others have 3"),
        (CLEAN.replace(",1235.75", "").replace(",", " "), "line 3 has 2 cells"),
        (CLEAN.replace("1235.75", '"1235.75'), "line 3: a quote is opened and never closed"),
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not a text file"),
        (b"PAR1 and no more", "Cannot read"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content).numbers(1)


def test_size_is_limited_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TEXT_BYTES", 1000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode() * 100))
    with pytest.raises(InputError, match="Save it as Parquet"):
        read_table(tmp_path / "a.csv.gz")


def test_long_ids_are_exact_and_rounded_ones_refused(tmp_path):
    table = read(tmp_path, "a,b,c,d\n824163129872097283,7.0,8.24163E+17,1\n0,8,0,\n")
    assert table.integers(0).tolist() == [824163129872097283, 0] and table.integers(1).tolist() == [7, 8]
    for column, message in [(2, "line 2.*rounded"), (3, "line 3.*not a whole number")]:
        with pytest.raises(InputError, match=message):
            table.integers(column)


def test_a_zip_file_of_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "table.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._table.csv", "\0")
        archive.writestr("table.csv", "a,b\n1,2\n")
        archive.writestr("README.txt", "A table.")
    assert read_table(path).numbers(1).tolist() == [2]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match=r"2 files, such as table\.csv and other\.csv.*Unpack"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="Cannot read"):
        read_table(path)


@pytest.mark.parametrize("names", [("train/a.csv", "test/a.csv"), ("load_train.csv", "load_val.csv")])
def test_held_out_tables_are_not_pooled_with_the_training_ones(tmp_path, names):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match=f"{names[1]} is named as held-out"):
        table_files(tmp_path, "tables")
    (tmp_path / names[0]).unlink()
    assert table_files(tmp_path, "tables") == [tmp_path / names[1]]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_point_that_may_separate_thousands_is_not_guessed_at(tmp_path, separator):
    file = tmp_path / "sales.csv"
    file.write_text("day,sold\n1,1.200\n2,950\n".replace(",", separator))
    with pytest.raises(InputError, match=r"line 2.*dataset\.decimal"):
        read_table(file).numbers(1)
    assert [read_table(file, mark).numbers(1).tolist() for mark in ",."] == [[1200, 950], [1.2, 950]]
