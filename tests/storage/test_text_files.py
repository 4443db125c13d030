import gzip
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import evensplit as es
from evensplit.storage import fields
from tests.storage.reading import read

pytestmark = pytest.mark.filterwarnings("error::evensplit.errors.EvensplitWarning")

CLEAN = "size,count,town\n1.5,3,Köln\n,4,NA\n-2.25,,Oslo\n1e-3,6,Rome\n"
VALUES = {
    "size": [1.5, None, -2.25, 0.001],
    "count": [3, 4, None, 6],
    "town": ["Köln", "NA", "Oslo", "Rome"],
}
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line endings": CLEAN.replace("\n", "\r\n", 2),
    "lines of spaces": CLEAN.replace("Oslo\n", "Oslo\n  \n") + " ",
    "a typographer's minus": CLEAN.replace("-2", "−2"),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "NA and n/a": CLEAN.replace("\n,4", "\nNA,4").replace(",,", ",n/a,"),
    "title": "Towns of Europe\n" + CLEAN,
    "title with commas": "Towns, big, small, all\n\n" + CLEAN,
    "title padded by a spreadsheet": "Towns,,\n,,\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "padded numbers and names": CLEAN.replace(",3,", ", 3 ,").replace("count", " count "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="towns.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def column(*cells):
    return "row,x\n" + "".join(f'{at},"{cell}"\n' for at, cell in enumerate(cells))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_each_form_reads_as_the_clean_file(saved, form, mark):
    content = mark + FORMS[form]
    path = saved(content)
    assert read(path).to_pydict() == VALUES
    assert path.read_bytes() == content.encode()


@pytest.mark.parametrize("name", ["t*.csv", "t?.csv", "t[1].csv", "t{1}.csv", "day=3/t.csv"])
def test_a_file_is_read_alone_whatever_its_name(saved, name):
    saved("size,count,town\n9,9,Elsewhere\n", "t1.csv")
    assert read(saved(CLEAN, name)).to_pydict() == VALUES


def test_a_late_line_of_spaces_is_blank(saved):
    assert read(saved("x,y\n" + "1,5\n" * 40_000 + " \n2,5\n")).num_rows == 40_001


def test_gzip_and_a_name_that_looks_like_sql_or_a_pattern(saved):
    assert read(saved(gzip.compress(CLEAN.encode()), "it's [1];.csv.gz")).to_pydict() == VALUES


def test_quoted_newlines_and_quotes_survive(saved):
    path = saved('a,"b ""c"""\n1,"x\r\n\ny, ""z"""\n2,#w\n')
    assert read(path).to_pydict() == {"a": [1, 2], 'b "c"': ['x\r\n\ny, "z"', "#w"]}


def test_keys_survive(saved):
    rows = ["007,9007199254740993123,9999999999999999999,NA", "7,,1,NA", "70,-5,2,"]
    table = read(saved("\n".join(["agent_id,big,order_id,country", *rows])))
    assert table.to_pydict() == {
        "agent_id": ["007", "7", "70"],
        "big": [9007199254740993123, None, -5],
        "order_id": ["9999999999999999999", "1", "2"],
        "country": ["NA", "NA", None],
    }


def test_csv_gives_the_values_and_the_split_of_the_frame(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500),
            "gappy": np.where(rng.random(500) < 0.1, np.nan, rng.random(500)),
            "n": rng.integers(-9, 9, 500),
            "flag": rng.random(500) < 0.5,
            "word": rng.choice(["a", "b,c", "NA"], 500),
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    table = read(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(table.to_pandas(), frame, check_exact=True)
    assert np.array_equal(es.split(table).test, es.split(frame).test)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,5", "1.234,5", "1.000", "NA"], {"decimal": ","}, [1.5, 1234.5, 1000, None]),
        (["1,234.5", "2,000", "3"], {"decimal": "."}, [1234.5, 2000, 3]),
        (["1", "2", "unknown"], {"null_values": "unknown"}, [1, 2, None]),
        (["1", "2", "3", "many"], {"text_columns": "x"}, ["1", "2", "3", "many"]),
        (["1", "2", "3", "many"], {"labels": ["x"]}, ["1", "2", "3", "many"]),
        (["+1", "-2"], {}, [1, -2]),
        (["0", "-0", "0.5", "-0.25", "0e0", "10"], {}, [0, 0, 0.5, -0.25, 0, 10]),
        (["2024-02-01"] * 99 + ["NA"], {}, ["2024-02-01"] * 99 + [None]),
        (["2024-02-01"], {"date_format": "%Y-%d-%m"}, [datetime(2024, 1, 2)]),
        (["inf", "+1.", "-.5", "-Infinity"], {}, [np.inf, 1, -0.5, -np.inf]),
        (["TRUE", "false", "NA"], {}, [True, False, None]),
        (["2024-02-01", "NA"], {"dates": ["x"]}, ["2024-02-01", None]),
        (["01/02/2024", "n/a"], {"date_format": "%d/%m/%Y"}, [datetime(2024, 2, 1), None]),
        (["20240201"], {"date_format": "%Y%m%d", "dates": ["x"]}, [datetime(2024, 2, 1)]),
        (["20240201"], {"date_format": "%Y%m%d"}, [20240201]),
    ],
)
def test_cells_are_read_as_meant(saved, cells, options, values):
    assert read(saved(column(*cells)), **options)["x"].to_pylist() == values


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a;x\n1;1,5\n2;2,25\n", {}, r"row 1: column 'x' holds '1,5'.*decimal=','"),
        (column("1,5", "2.5"), {"decimal": ","}, r"row 2: column 'x' holds '2.5'"),
        (column("$5", "$6"), {}, r"column 'x' holds '\$5'.*units"),
        (column("01/02/2024"), {"dates": ["x"]}, r"'x' holds '01/02/2024'.*date_format"),
        (column("1/2/2024", "30/2/2024"), {"date_format": "%d/%m/%Y"}, r"row 2.*'30/2/2024'"),
        (column(1, 2.5, "oops", 4), {}, r"row 3: column 'x' holds 'oops'.*null_values.*text_col"),
        (column(*range(5), *["gone"] * 50), {}, r"row 6: column 'x' holds 'gone'"),
        ("Title\n" + CLEAN + "1,2\n", {}, r"line 7 has fewer fields than the 3"),
        (CLEAN + "1,2,3,4\n", {}, r"line 6 has more fields"),
        (CLEAN + "1,2,x\n" * 30_000 + "1\n", {}, r"line 30,006 has fewer fields"),
        (CLEAN + '1,2,"Bonn\n3,4,Graz\n', {}, r"line 6 has a stray quotation mark"),
        ("a,b,a\n1,2,3\n", {}, r"column names repeat: 'a'"),
        (CLEAN.encode("cp1252"), {}, r"not utf-8 text. Give encoding"),
        ((CLEAN + "1,2,x\n" * 30_000).encode() + b"1,2,K\xf6ln\n", {}, r"not utf-8 text"),
        (column(*["2024-02-01"] * 99, "soon"), {}, r"row 100: column 'x' holds 'soon'"),
        (CLEAN.encode("utf-16"), {}, r"not utf-8 text. Give encoding"),
        ("a,b\n", {}, r"has no rows"),
        ("", {}, r"has no rows"),
        ("1.5,3,Bonn\n2.5,4,Graz\n", {}, r"line 1: '1.5' looks like data.*skip_rows=0"),
        (CLEAN, {"text_columns": "twon"}, r"Did you mean 'town'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_file_the_place_and_the_remedy(saved, content, options, message):
    with pytest.raises(es.InputError, match=f"towns.csv.*{message}"):
        read(saved(content), **options)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["12", "-007"],
        ["01/02/2024"],
        ["1", "2", "A3", "B4"],
        ["9" * 20, "1"],
        [f"{n}.5 kg" for n in range(9)],
    ],
)
def test_doubtful_text_is_kept_with_a_warning(saved, cells):
    with pytest.warns(es.EvensplitWarning, match="column 'x'.*read as text"):
        assert read(saved(column(*cells)))["x"].to_pylist() == cells


def test_a_spreadsheets_empty_rows_are_left_out_with_a_warning(saved):
    with pytest.warns(es.EvensplitWarning, match=r"blank lines \(2\)"):
        assert read(saved(CLEAN + ",,\n,,\n")).to_pydict() == VALUES


def test_a_row_of_totals_is_pointed_out(saved):
    with pytest.warns(es.EvensplitWarning, match="row of totals"):
        assert len(read(saved("town,n\nOslo,1\nRome,2\nTotal,3\n"))) == 3


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding(saved, encoding):
    assert read(saved(CLEAN.encode(encoding)), encoding=encoding).to_pydict() == VALUES


def test_options_settle_the_layout(saved):
    path = saved("any old words\n400.5 401.5\n1 2\n")
    assert read(path, separator=" ", skip_rows=1).to_pydict() == {"400.5": [1], "401.5": [2]}


def test_a_truncated_archive_is_refused(saved):
    with pytest.raises(es.InputError, match=r"t\.csv\.gz is cut short"):
        read(saved(gzip.compress(CLEAN.encode())[:-12], "t.csv.gz"))


def test_late_cells_decide_the_type_of_early_ones(saved, monkeypatch):
    monkeypatch.setattr(fields, "BATCH_BYTES", 2**15)
    path = saved("x,user_id,late,gaps\n" + "1,1.50,,NA\n" * 3000 + "0.5,007,word,2\n")
    rows = read(path).to_pylist()
    assert rows[:-1] == [{"x": 1.0, "user_id": "1.50", "late": None, "gaps": None}] * 3000
    assert rows[-1] == {"x": 0.5, "user_id": "007", "late": "word", "gaps": 2}


def test_a_batch_of_unexpectedly_long_rows_gives_each_row_once(saved, monkeypatch):
    monkeypatch.setattr("evensplit.storage.parquet.PARTITION_BYTES", 2**14)
    path = saved(column(*["a"] * 300, *["b" * 500] * 700))
    assert read(path)["row"].to_pylist() == list(range(1000))


def test_a_folder_is_read_in_natural_order_with_its_keys(saved, tmp_path):
    saved("b,a\nx,2.5\n", "day=10/part.csv")
    saved("a;b\n1;y\n", "day=2/part.csv")
    saved("", "day=3/part.csv")
    assert read(tmp_path).to_pydict() == {"a": [1, 2.5], "b": ["y", "x"], "day": [2, 10]}
    saved("a,c\n1,y\n", "day=4/part.csv")
    with pytest.raises(es.InputError, match=r"day=4/part\.csv lacks 'b'"):
        read(tmp_path)
