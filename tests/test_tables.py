"""Cells of text become typed columns: delimited files, workbooks and other programs' data."""

import datetime
import gzip
import unicodedata

import numpy as np
import pandas as pd
import polars
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sparsom.io.dataset import Options, Table
from sparsom.io.sheets.delimited import read_delimited
from sparsom.io.sheets.excel import read_excel
from sparsom.io.sheets.regular import parse_regular
from sparsom.io.sheets.som_data import is_som_pak, read_lrn, read_som_pak
from sparsom.io.sheets.spelling import typed


@pytest.fixture
def load(tmp_path):
    def write_and_read(content, reader=read_delimited, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path, Options(**options))

    return write_and_read


def columns(table):
    assert table.faults == {}
    return table.frame.to_dict(as_series=False)


def spell(cells, name="a", **options):
    return typed(Table(polars.DataFrame({name: cells})), Options(**options))


CSV = "id,height,weight,kind\n007,1.5,60,cat\n008,,72.25,dog\n009,-2,1000,cat\n"
COLUMNS = {
    "id": ["007", "008", "009"],
    "height": [1.5, None, -2],
    "weight": [60, 72.25, 1000],
    "kind": ["cat", "dog", "cat"],
}
SAME = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",,", ",NA,").replace(",", "   "),
    "european": CSV.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
    "european tabs": CSV.replace(",", "\t").replace(".", ",").replace("1000", "1.000"),
    "grouped": CSV.replace("1000", '"1,000.00"'),
    "grouped by spaces": CSV.replace("1000", "1\N{NO-BREAK SPACE}000"),
    "minus": CSV.replace("-", "\N{MINUS SIGN}"),
    "title": "\ufeffSurvey, 2020\nAnimals,,,\n\n" + CSV.replace("\n", "\r\n"),
    "carriage returns": CSV.replace("\n", "\r"),
    "comments": "# a, b, c, d\n" + CSV.replace("dog\n", "dog\n# later\n"),
    "numpy": "# " + CSV,
    "empty rows": CSV.replace("\n", "\n,,,\n\n"),
    "padded": CSV.replace(",", " , ").replace("cat", '"cat"'),
    "trailing": CSV.replace("\n", ",\n"),
    "trailing in the header": CSV.replace("kind", "kind,"),
    "database": CSV.replace(",,", r",\N,"),
    "nan": CSV.replace(",,", ",NaN,"),
    "compressed": gzip.compress(CSV.encode()),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_as_people_save_it(load, name):
    assert columns(load(SAME[name])) == COLUMNS


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("sample,400,410,420\ns1,.1,.2,.3\ns2,.2,.1,.4\n", ["sample", "400", "410", "420"]),
        ("country,1990,2000\nPeru,21.8,26.5\nChad,5.9,8.3\n", ["country", "1990", "2000"]),
        ("400.5,401,401.5\n.1,.2,.3\n.2,.1,.4\n", ["400.5", "401", "401.5"]),
        (",0,1\n0,.5,.7\n1,.1,.2\n", ["", "0", "1"]),
        ("# a b c\n1 2 3\n4 5 6\n", ["a", "b", "c"]),
        ("# a,b,c\n0,1,2\n5,3,4\n", ["a", "b", "c"]),
        ("tweet,likes\nhello,1\n#tag,\n", ["tweet", "likes"]),
        ("text\nI have 2 cats\nShe is 5\nno\n", ["text"]),
        ("#n a b\n1 2\n4 5\n", ["a", "b"]),
        ("#,power\n1,5\n2,7\n", ["#", "power"]),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"]),
        ("film,genres\nUp,a|b\nIt,c|d\nUs,a|d\n", ["film", "genres"]),
        ("a,b\nr1,1,2\nr2,3,4\n", ["", "a", "b"]),
        ("red,round\nblue,flat\nred,flat\n", None),
        ("M,0.4,15\nF,0.3,7\nM,0.5,9\n", None),
        ("1,2,3\n4,5,6\n", None),
        ("#ff0000,1,7\n#00ff00,3,4\n", None),
        ("2024-03-01,1.5,2\n2024-03-02,1.7,1\n", None),
    ],
)
def test_the_header_is_told_from_data(load, content, names):
    table = load(content)
    assert (table.frame.columns if table.named else None) == names
    assert len(table.frame) == content.count("\n") - table.named


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0,1,2\n5,3,4\n", "names or data. Set header"),
        ("country,1990,2000\nPeru,1900,2100\nChad,2050,1950\n", "names or data. Set header"),
        ("red,big,old\nred,small,new\n", "names or data. Set header"),
        (CSV + "Total,1,2,\n", "line 5 is a row of totals"),
        (CSV.replace("008,,", "008,"), "line 3 has 3 cells"),
        (CSV.replace("dog", "dog,1"), "line 3 has 5 cells"),
        ('a,b\n"x,\ny",1\n\n2\n', "line 5 has 1 cells"),
        (CSV.replace("weight", "height"), "more than one column"),
        (CSV.replace("cat", "é").encode("cp1252"), "encoding"),
        ("a,b\nkg,-\n1,2\n3,4\n", "line 2 holds no numbers. If it gives units"),
        ("x\n1,5\n2,25\n", "Set decimal or separator"),
        ("gene,1,2,3\nA,.1,.5,.2\nB,.3,.2,.1\n", "names or data"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_broken_table_names_the_cause(load, content, cause):
    with pytest.raises(ValueError, match=cause):
        load(content)


@pytest.mark.parametrize(
    ("content", "name", "fault"),
    [
        (CSV.replace("60", "6o"), "weight", "line 2, column 'weight': '6o' is not a plain"),
        (CSV.replace("1000", '"1,000"'), "weight", "line 4, column 'weight': '1,000' may have"),
        (CSV.replace("72.25", '"72,25"'), "height", "line 2, column 'height': '1.5' has a point"),
        ("a;b\n1.500;1\n950;2\n12.000;3\n", "a", "line 2, column 'a': '1.500' may have"),
        ("a,b\n$5,1\n$6,2\n", "a", "line 2, column 'a': '$5'"),
        ("a,b\n12 kg,1\n7 kg,2\n", "a", "line 2, column 'a': '12 kg'"),
        ('a,b\n"x\ny",1\n\nz,2\nz,oops\n', "b", "line 6, column 'b': 'oops'"),
        ("a,b\n" + "1,2\n" * 500 + "1,x\n", "b", "line 502, column 'b': 'x'"),
    ],
)
def test_doubtful_numbers_stay_text_with_a_fault(load, content, name, fault):
    table = load(content)
    assert table.faults[name].startswith(fault)
    assert table.frame[name].dtype == polars.String


def test_the_decimal_mark_is_remembered(load):
    doubtful = "a;b\n1.500;1\n950;2\n"
    first = load("a;b\n1.284,74;1\n3,5;2\n")
    assert (columns(first)["a"], first.recipe) == ([1284.74, 3.5], {"decimal": ","})
    assert columns(load(doubtful, **first.recipe))["a"] == [1500, 950]
    assert columns(load("x\n1,5\n2,25\n", decimal=",")) == {"x": [1.5, 2.25]}
    assert columns(load(doubtful, decimal="."))["a"] == [1.5, 950]
    assert columns(load("a,b\n2.5,1\n", feature_names=["a", "b"], **first.recipe))["a"] == [2.5]


def test_late_grouped_digits_follow_the_decimal_comma(load):
    table = load("a;b\n" + "1,5;2\n" * 500 + "1.500;12.000\n")
    assert table.frame.row(-1) == (1500, 12_000)


def test_the_encoding_is_remembered(load):
    table = load("a,b\né,1\n".encode("cp1252"), encoding="cp1252")
    assert (columns(table)["a"], table.recipe) == (["é"], {"encoding": "cp1252"})


def test_a_late_fraction_or_gap_is_read(load):
    table = load("a,b\n" + "1,2\n" * 500 + "1.5,NA\n")
    assert table.frame.dtypes == [polars.Float64, polars.Int64]
    assert table.frame.row(-1) == (1.5, None)


@pytest.mark.parametrize("cell", ['5" nail', '"open', 'a "b" c'])
def test_a_bare_quote_is_a_character(load, cell):
    table = load(f'n,item\n1,{cell}\n2,"x,y"\n3,{cell}\n4,z\n')
    assert columns(table) == {"n": [1, 2, 3, 4], "item": [cell, "x,y", cell, "z"]}


@settings(max_examples=60, deadline=None)
@given(st.lists(st.text('ab ,;|\t"\n#', max_size=30), min_size=1, max_size=5))
def test_prose_is_read_exactly(tmp_path_factory, texts):
    texts = [f"<{text}>{at}" for at, text in enumerate(texts)]
    path = tmp_path_factory.mktemp("prose") / "a.csv"
    pd.DataFrame({"body": texts, "n": 7}).to_csv(path, index=False)
    assert columns(read_delimited(path, Options())) == {"body": texts, "n": [7] * len(texts)}


def test_a_cell_may_be_megabytes_long(load):
    text = 'one, "two";\tthree\n' * 100_000 + "end"
    assert columns(load('n,body\n1,"' + text.replace('"', '""') + '"\n'))["body"] == [text]


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ",")])
def test_a_wide_table(load, separator, decimal):
    X = np.random.default_rng(0).normal(size=(5, 20_000)).round(4)
    text = polars.DataFrame(X).write_csv().replace(",", separator).replace(".", decimal)
    assert_array_equal(load(text).frame.to_numpy(), X)


@pytest.mark.parametrize(
    "cells",
    [
        ["1A", "2B", "3C"],
        ["<=50K", ">50K"],
        ["11th", "7th-8th", "9th"],
        ["113803", "PC 17599", "373450", "A/5 21171", "330877"],
        ["None", "Some", "-"],
        ["NA", "DE", "FR"],
    ],
)
def test_codes_and_categories_stay_as_they_are(cells):
    assert columns(spell(cells)) == {"a": cells}


def test_words_have_one_spelling_and_gaps():
    cells = ["café", unicodedata.normalize("NFD", " café "), "?", "NA", r"\N", ""]
    assert columns(spell(cells))["a"] == ["café", "café", None, None, None, None]
    assert columns(spell(["NA", "?", "01"], levels={"a": ["NA"]}))["a"] == ["NA", None, "01"]
    assert columns(spell(["TRUE", "false", "NA"]))["a"] == [True, False, None]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [(["1", "01"], ["1", "01"]), (["1.1", "1.10"], ["1.1", "1.10"]), (["1.0", "1.00"], [1, 1])],
)
def test_classes_are_neither_merged_nor_split(load, cells, labels):
    assert columns(load("x,label\n5,{}\n6,{}\n".format(*cells)))["label"] == labels


def test_a_models_feature_must_be_numbers():
    assert "'low'" in spell(["low", "high"], feature_names=["a"]).faults["a"]


@pytest.mark.parametrize(
    "cell", ["03.03.2024", "3/4/2024", "4 Mar 2024", "March 4, 2024", "3/4/24 5:06 PM", "12:30"]
)
def test_dates_are_only_shown(cell):
    table = spell([cell, cell])
    assert (columns(table), table.shown) == ({"a": [cell, cell]}, ("a",))


def test_iso_dates_are_temporal():
    assert columns(spell(["2024-03-04", None]))["a"] == [datetime.date(2024, 3, 4), None]
    assert spell(["2024-03-04 05:06:07"]).frame["a"].dtype == polars.Datetime


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
    return path


def test_a_sheet_with_a_title_and_empty_rows(tmp_path):
    day = datetime.datetime(2024, 3, 4)
    rows = [[], ["Survey"], [], ["id", "x", "n", "day", "y"], ["007", 1 / 3, 2, day, 1.25e-13]]
    rows += [[], [8, 1e-12, 3, day, "?"]]
    table = read_excel(workbook(tmp_path / "a.xlsx", empty=[], data=rows), Options())
    assert columns(table) == {
        "id": ["007", "8"],
        "x": [1 / 3, 1e-12],
        "n": [2, 3],
        "day": [day, day],
        "y": [1.25e-13, None],
    }
    assert table.place(1) == "row 7"


def test_one_of_several_sheets_is_asked_for(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[["a"], [1]], two=[["b", "c"], [2, 3], ["Total", 3]])
    with pytest.raises(ValueError, match=r"'one', 'two'\. Set sheet"):
        read_excel(path, Options())
    table = read_excel(path, Options(sheet="One"))
    assert (columns(table), table.recipe) == ({"a": [1]}, {"sheet": "One"})
    with pytest.raises(ValueError, match="row 3 is a row of totals"):
        read_excel(path, Options(sheet="two"))


LRN = (
    "# note\n% 2\n% 5\n% 9\t1\t1\t0\t3\n% Key\ta b\tc\told\tcls\n1\t.5\tNaN\t7\t1\n2\t1\t2\t8\t2\n"
)


def test_esom_data(load):
    table = load(LRN, read_lrn)
    expected = {"Key": ["1", "2"], "a b": [0.5, 1], "c": [None, 2], "old": [7, 8], "cls": [1, 2]}
    assert columns(table) == expected
    assert (table.id_column, table.label_column, table.shown) == ("Key", "cls", ("old",))
    with pytest.raises(ValueError, match="promises 3 rows"):
        load(LRN.replace("% 2", "% 3"), read_lrn)


def test_som_pak_data(load):
    text = "2\n#n a b\n# note\n1.5 x first one\n2 3 weight=2\n"
    table = load(text, read_som_pak)
    assert columns(table) == {"a": [1.5, 2], "b": [None, 3], "label": ["first one", None]}
    assert (table.label_column, is_som_pak(text.encode())) == ("label", True)
    assert not load("2\n1 2\n", read_som_pak).named
    with pytest.raises(ValueError, match="line 3 has 1 cells"):
        load("2\n1 2\n3\n", read_som_pak)


@pytest.mark.parametrize("start", [b"1\n2\n3\n", b"3\n2\n1\n", b"1 2\n3 4\n", b"5.1,3.5,a\n", b""])
def test_a_plain_table_is_not_som_pak_data(start):
    assert not is_som_pak(start)


@pytest.mark.parametrize("separator", "\t|")
def test_grouped_digits_beside_bare_ones_are_asked_about(load, separator):
    def table(*cells, **options):
        return load(
            "".join(f"{cell}{separator}x\n" for cell in ("a", *cells)), header=True, **options
        )

    assert "Set decimal" in table("1.500", "950", "12.000").faults["a"]
    assert "Set decimal" in table(*["950"] * 200, "1.500").faults["a"]
    assert columns(table("1.500", "950", decimal=","))["a"] == [1500, 950]
    for cells in (("1.500", "12.000"), ("1.125", "950"), ("1.500", "950", "0.25")):
        assert columns(table(*cells))["a"] == list(map(float, cells))


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", ";.", "\t."])
def test_late_gaps_and_fractions_stay_with_the_fast_parser(load, separator, decimal):
    rows = [["a", "b", "c", "land", "day"], *[["1", "2", "0_5", "DE", "03.03.2024"]] * 300]
    rows.append(["NA", "2_25", "?", "NA", "04.03.2024"])
    text = "".join(separator.join(row) + "\n" for row in rows).replace("_", decimal)
    parsed = parse_regular(
        text.split("\n", 1)[1].encode(),
        rows[0],
        separator,
        Options(separator=separator, decimal="," if decimal == "," else None),
    )
    for frame in (parsed, load(text).frame):
        assert frame.row(-1) == (None, 2.25, None, "NA", "04.03.2024")
        assert frame.dtypes[:3] == [polars.Int64, polars.Float64, polars.Float64]


def test_a_row_of_gaps_is_a_row(load):
    assert columns(load("a,b\n1,2\nNA,NA\n\n3,4\n"))["a"] == [1, None, 3]
