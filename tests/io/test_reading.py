"""A file as people save it gives the clean file's result, or a message that says what to do."""

import gzip
import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_helpers import assert_same, predict, shops

from driftline.io import limits as file_limits
from driftline.io import text
from driftline.io.sheet import Reading
from driftline.io.sources import read
from driftline.run import run_table

TABLE = shops(keys=1, hours=60).drop("shop").with_columns((pl.col("sales") * 100).round(1))
CLEAN = TABLE.write_csv(datetime_format="%Y-%m-%d %H:%M")
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def run(tmp_path):
    def run(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return predict(path, **{"target": "sales", "time": "when", **options})["prediction"].to_list()

    return run


@pytest.fixture(scope="module")
def expected():
    return predict(TABLE, "sales", time="when")["prediction"].to_list()


def lines(*parts):
    return "\n".join(parts) + "\n"


def dated(form):
    return TABLE.write_csv(datetime_format=form, separator=";" if "," in form else ",")


def with_cell(row, column, value, rows=ROWS):
    cells = rows[row].split(",")
    cells[column] = value
    return lines(HEADER, *rows[:row], ",".join(cells), *rows[row + 1 :])


def grouped(mark, point):
    sales = [f"{value:,}".translate(str.maketrans(",.", mark + point)) for value in TABLE["sales"]]
    return TABLE.with_columns(sales=pl.Series(sales)).write_csv(separator=";", decimal_comma=point == ",")


def spelled(name, form, **options):
    cells = pl.Series(name, [form.format(value) for value in TABLE[name]])
    return TABLE.with_columns(cells.str.replace(r"\.", "," if options else ".")).write_csv(**options)


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": TABLE.write_csv(separator=" ", quote_style="non_numeric"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "header case": lines(" When , PRICE,Weather,SALES ", *ROWS),
    "row names": lines(HEADER, *(f'"{n}",{row}' for n, row in enumerate(ROWS))),
    "pandas index": lines("," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))),
    "titles": "sales\nReport, all shops\n\n" + CLEAN,
    "padded title": "sales,,,\n" + CLEAN,
    "empty rows": lines(HEADER, "", *ROWS[:9], ",,,", "  ", *ROWS[9:], "", ""),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "named empty column": lines(HEADER + ",remark", *(row + "," for row in ROWS)),
    "rows end in a separator": lines(HEADER, *(row + "," for row in ROWS)),
    "space after separator": CLEAN.replace(",", ", "),
    "spaces around": CLEAN.replace(",", " , "),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "comment": lines(HEADER, *ROWS[:9], "# restocked", *ROWS[9:]),
    "footer": CLEAN + "\nCopyright the shop\n",
    "category case": CLEAN.replace("kind a", "KIND A", 5),
    "decimal commas": TABLE.write_csv(separator=";", decimal_comma=True),
    "thousands commas": grouped(",", "."),
    "thousands points": grouped(".", ","),
    "thousands spaces": grouped("\u00a0", ","),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M %p"),
    "dots": dated("%d.%m.%Y %H.%M.%S"),
    "month name": dated("%d %B %Y %H:%M"),
    "zulu": dated("%Y-%m-%dT%H:%M:%SZ"),
    "bare midnight": CLEAN.replace(" 00:00", ""),
    "unix": TABLE.with_columns(pl.col("when").dt.epoch("s")).write_csv(),
    "serial days": TABLE.with_columns(pl.col("when").dt.epoch("s") / 86_400 + 25_569).write_csv(),
    "compact hours": dated("%Y%m%d%H"),
    "compact minutes": dated("%Y%m%d%H%M"),
    "short year": dated("%d %b %y %H:%M"),
    "spelled out": dated("%A, %B %d, %Y %I:%M %p"),
    "as in mail": dated("%a, %d %b %Y %H:%M:%S GMT"),
    "as in logs": dated("%Y-%m-%d %H:%M:%S,000"),
    "as in browsers": dated("%-m/%-d/%Y, %-I:%M:%S %p"),
    "dollars": spelled("sales", "${:,.2f}"),
    "accounting": spelled("sales", " $ {:,.2f} "),
    "euros": spelled("price", "{} €", separator=";", decimal_comma=True),
    "rupees": spelled("price", "₹{}"),
    "currency code": spelled("price", "CHF {}"),
    "unit": spelled("price", "{} km/h"),
    "unit with no space": spelled("price", "{}°C"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": spelled("price", "£{}").encode("cp1252"),
    "inches": CLEAN.replace("kind a", '5" kind'),
    "space before quote": CLEAN.replace("kind a", ' "kind, a"'),
    "padded note": CLEAN + ",,,\nSource: the till,,,\nAll prices in pounds,,,\n",
    "json lines": TABLE.write_ndjson(),
    "json lines with gaps": TABLE.write_ndjson().replace("\n", "\n \n", 3),
    "json lines with nests": TABLE.with_columns(tags=["a"], at=pl.struct("price")).write_ndjson() + "\n",
    "json array": TABLE.write_json(),
    "json array of text": TABLE.cast(pl.String).write_json().replace("},", "},\n"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_result_as_the_clean_file(run, expected, name):
    assert run(SAME[name]) == expected


@pytest.mark.parametrize("block", [7, 300])
@pytest.mark.parametrize(
    "name", ["crlf", "footer", "titles", "thousands spaces", "empty rows", "dollars", "json array"]
)
def test_block_size_is_immaterial(run, expected, monkeypatch, name, block):
    monkeypatch.setattr(text, "BLOCK", block)
    assert run(SAME[name]) == expected


@pytest.mark.parametrize("spelling", ["NA", "n/a", "NULL", "#N/A", "nan", "inf", " ", "-", "-200.0"])
def test_missing_spellings(run, spelling):
    assert run(with_cell(20, 1, spelling), na="-200") == run(with_cell(20, 1, ""))


ADVISED = {
    "encoding": (
        CLEAN.replace("kind a", "、").encode("shift_jis"),
        "line 2.*`encoding=",
        {"encoding": "shift_jis"},
    ),
    "utf-16 with no mark": (CLEAN.encode("utf-16-le"), "`encoding='utf-16-le'`", {"encoding": "utf-16-le"}),
    "units": (lines(HEADER, "UTC,EUR,,kg", *ROWS), "line 2.*`skip_rows=1`", {"skip_rows": 1}),
    "totals": (CLEAN + "Total,600,,9000\n", "line 62.*`footer=1`", {"footer": 1}),
    "ambiguous dates": (
        TABLE.with_columns(pl.col("when").dt.offset_by("-7d")).write_csv(datetime_format="%d/%m/%Y %H:%M"),
        "line 2.*`date_format='%d/%m/%Y'`",
        None,
    ),
    "odd dates": (dated("%Hh%M on %d|%m|%Y"), "line 2.*`date_format`", {"date_format": "%Hh%M on %d|%m|%Y"}),
    "dirty number": (with_cell(30, 1, "12 approx"), "line 32.*'price' is not a number", None),
    "dirty first number": (with_cell(0, 1, "oops"), "line 2.*'price' is not a number", None),
    "stray decimal comma": (with_cell(30, 1, '"1,5"'), "line 32.*`decimal=", None),
    "dirty date": (with_cell(30, 0, "2024-02-31 00:00"), "line 32.*not a date", None),
    "short row": (lines(HEADER, *ROWS[:9], "2024-01-13 09:00,3", *ROWS[9:]), "line 11 has 2 fields", None),
    "comma in dates": (CLEAN.replace(":00,", ":00:00,000,"), "line 2 has 5 fields", None),
    "long row": (with_cell(9, 1, "1,5"), "line 11 has 5 fields", None),
    "open quote": (with_cell(9, 2, '"kind'), "line 11: a quotation mark", None),
    "prose inside": (lines(HEADER, *ROWS[:9], "Second part", *ROWS[9:]), "line 11 is text", None),
    "no target": (CLEAN.replace("sales", "sale"), "no column 'sales'. Did you mean 'sale'", None),
    "twin columns": (CLEAN.replace("weather", "price"), "two columns named 'price'", None),
    "header only": (HEADER, "no rows", None),
    "nothing": ("", "no rows", None),
    "json columns": (TABLE.to_pandas().to_json(date_format="iso"), "orient='records'", None),
    "json under a comment": ("// today\n" + TABLE.write_ndjson(), "JSON from line 2", None),
    "json cut short": (TABLE.write_ndjson()[:-9], "line 60 is not a JSON object", None),
    "json array cut short": (TABLE.write_json()[:-9], "not valid JSON.*line 1", None),
    "two currencies": (lines("when,sales", "1,$5", "2,$6", "3,€7"), "line 4.*'€7'.*not in '\\$'", None),
    "a scale on some": (lines("when,sales", "1,950", "2,980", "3,1.2k"), "line 4.*not a number", None),
    "percent on most": (lines("when,sales", "1,5%", "2,6%", "3,7"), "line 4.*not in '%'", None),
    "endless line": (CLEAN + "x" * (file_limits.LINE + 1), "line 62 is longer than the limit", None),
}


@pytest.mark.parametrize("name", ADVISED)
def test_refused_with_advice_that_works(run, expected, name):
    content, message, remedy = ADVISED[name]
    with pytest.raises(ValueError, match=message):
        run(content)
    if remedy:
        assert run(content, **remedy) == expected


def test_totals_under_a_text_column_are_noticed(run):
    content = lines("item,sales", *(f"{'ab'[n % 2]},{n}" for n in range(9)), "Total,36")
    with pytest.raises(ValueError, match=r"line 11.*`footer=1`"):
        run(content, time=None)
    assert len(run(content, time=None, footer=1)) == 9
    assert len(run(content, time=None, footer=0)) == 10


def test_a_lone_mark_before_three_digits_is_not_guessed(tmp_path):
    (path := tmp_path / "t.csv").write_text('x,y\n1,"1,234"\n2,"2,500"\n')
    with pytest.raises(ValueError, match=r"line 2.*`decimal="):
        run_table(path, "y")
    assert predict(path, "y", decimal=".")["y"].to_list() == [1234, 2500]
    assert predict(path, "y", decimal=",")["y"].to_list() == [1.234, 2.5]


def test_an_error_far_down_names_its_line(run, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 50_000)
    rows = ['1.5,"two\nlines",2', "", *["1.5,a,2"] * 30_000, "1.5x,a,2", *["1.5,a,2"] * 10]
    with pytest.raises(ValueError, match=re.escape("line 30005: '1.5x'")):
        run(lines("x,note,sales", *rows), time=None)


def test_other_formats(run, expected, tmp_path):
    assert run(gzip.compress(CLEAN.encode()), "t.csv.gz") == expected
    TABLE.write_parquet(tmp_path / "t.parquet")
    TABLE.write_excel(tmp_path / "t.xlsx", position="B3")
    for name in ("t.parquet", "t.xlsx"):
        assert predict(tmp_path / name, "sales", time="when")["prediction"].to_list() == expected


def test_a_workbook_keeps_every_digit_and_names_its_rows(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        book.add_worksheet("cover").write(0, 0, "Figures")
        book.add_worksheet("data").write_column(2, 0, ["y", 1.234567890123e-7, "NA", 2, "lots"])
    assert predict(path, "y", footer=1)["y"].to_list() == [1.234567890123e-7, None, 2]
    with pytest.raises(ValueError, match=r"'data'.*row 7: 'lots'"):
        run_table(path, "y")


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz"])
def test_a_damaged_file_is_named(run, name):
    with pytest.raises(ValueError, match=re.escape(name)):
        run(gzip.compress(CLEAN.encode())[:200], name)


def test_several_files_may_differ_in_layout(tmp_path, expected):
    (tmp_path / "a.csv").write_text(lines(HEADER, *ROWS[:7]))
    TABLE[7:, ::-1].rename(str.upper).write_csv(tmp_path / "b.tsv", separator="\t")
    both = predict([tmp_path / "a.csv", tmp_path / "b.tsv"], "sales", time="when")
    assert both["prediction"].to_list() == expected


def test_time_in_several_columns(expected):
    when = pl.col("when").dt
    spellings = [
        {"date": when.date(), "hour": when.hour()},
        {"date": when.strftime("%Y%m%d").cast(int), "clock": when.strftime("%H:%M")},
        {"date": when.date(), "clock": when.time()},
        {"year": when.year(), "month": when.strftime("%b"), "day": when.day(), "hour": when.hour()},
    ]
    for columns in spellings:
        table = TABLE.with_columns(**columns).drop("when")
        assert predict(table, "sales", time=list(columns))["prediction"].to_list() == expected


@pytest.mark.parametrize(
    ("spelled", "dates"),
    [
        (["2023Q4", "2024-Q1", "2024 Q2"], ["2023-10-01", "2024-01-01", "2024-04-01"]),
        (["2020-W52", "2020-W53", "2021-W01"], ["2020-12-21", "2020-12-28", "2021-01-04"]),
        (["Nov 2023", "Dec 2023", "Jan 2024"], ["2023-11-01", "2023-12-01", "2024-01-01"]),
    ],
)
def test_periods_are_their_first_days(spelled, dates):
    one, other = (predict(pl.DataFrame({"t": t, "y": [1, 5, 2]}), "y", time="t") for t in (spelled, dates))
    assert_same(one.drop("t"), other.drop("t"))


def test_clock_readings_are_categories_and_amounts_are_not():
    table = pl.DataFrame({"clock": [f"{hour % 24}.00.00" for hour in range(96)], "y": 1})
    assert run_table(table, "y").summary.features == {"clock": "category"}
    weights = table.with_columns(pl.col("clock").str.replace(r"\..*", " kg"))
    assert run_table(weights, "y").summary.features == {"clock": "number"}


def test_a_last_row_with_only_its_key_is_forecast(run):
    assert len(run("city,x,sales\nNew York,1,2\nNew York,,\n", time=None, key="city")) == 2


def test_unquoted_decimal_commas_are_not_taken_for_row_names(run):
    with pytest.raises(ValueError, match="line 2 has 3 fields"):
        run("x,sales\n7,2,5\n3,4,25\n", time=None)


def test_offsets_order_the_hour_that_repeats_in_autumn():
    times = ["2024-10-27T02:30:00+02:00", "2024-10-27T02:00:00+01:00"]
    assert len(predict(pl.DataFrame({"t": times, "y": [1, 2]}), "y", time="t")) == 2


def test_hive_folders_are_text_columns(tmp_path):
    table = shops(keys=2, hours=30).with_columns(pl.col("shop").replace({"s0": "007", "s1": "a/b"}))
    table.write_parquet(tmp_path / "in", partition_by="shop")
    for file in (tmp_path / "in").rglob("*.parquet"):
        pl.read_parquet(file.read_bytes()).drop("shop", strict=False).write_parquet(file)
    options = {"target": "sales", "key": "shop", "time": "when"}
    assert_same(predict(tmp_path / "in", **options), predict(table.sort("shop", "when"), **options))


def test_columns_that_cannot_help_are_left_out_and_named():
    table = TABLE.with_columns(
        id=np.arange(60), ticket=pl.Series([f"T{n}" for n in range(60)]), paid=pl.lit(datetime(2024, 1, 1))
    )
    summary = run_table(table, "sales", time="when").summary
    assert summary.features == {"price": "number", "weather": "category", "ticket": "ids or text"}
    assert list(summary.left_out) == ["id", "paid"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    rows=st.lists(st.lists(st.text('ab,;"\né', max_size=5), min_size=2, max_size=2), min_size=1, max_size=30),
    block=st.integers(1, 200),
)
def test_any_quoted_text_survives(tmp_path_factory, rows, block):
    written = pl.DataFrame([["1", *row] for row in rows] * 8, ["y", "a", "b"], orient="row")
    written.write_csv(path := tmp_path_factory.getbasetemp() / "quoted.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK", block)
        sheets = list(read(path, Reading(("y",))))
    assert_same(pl.concat(sheet.frame for sheet in sheets).fill_null(""), written)
