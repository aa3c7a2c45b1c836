"""A file as people save it gives the table of a clean one, or a message with the cause and the option."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxkelly as jk
from jaxkelly.data.read import files, grid
from tests.support import random_prices

CLEAN = "date,A,NA\n2020-01-02,1200.5,2\n2020-01-13,1.25,3\n2020-01-14,,4\n"
DATES = ["2020-01-02", "2020-01-13", "2020-01-14"]
TABLE = pd.DataFrame({"A": [1200.5, 1.25, np.nan], "NA": [2.0, 3, 4]}, pd.to_datetime(DATES).rename("date"))
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="prices.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return jk.read_prices(tmp_path / name, **options)

    return read


def each_line(edit):
    return "".join(",".join(edit(row, line.split(","))) + "\n" for row, line in enumerate(CLEAN.splitlines()))


SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": each_line(lambda _, cells: [f'"{cell}"' for cell in cells]),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("1200.5", '"1,200.5"'),
    "quoted line break": '"Daily\nprices, in USD"\n' + CLEAN,
    "quoted separators": '"a;b|c, d, e, f, g 2020"\n' + CLEAN,
    "empty cells": CLEAN.replace("\n", ",\n") + ",,,\n\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "unnamed dates": CLEAN.replace("date", ""),
    "dates last": each_line(lambda _, cells: cells[1:] + cells[:1]),
    "row numbers": each_line(lambda row, cells: [str(row + 6) * bool(row), *cells]),
    "newest first": HEADER + "".join(reversed(ROWS)),
    "titles": "sep=,\nMy prices; daily\nExported,2024-03-05,Rows,3\n\n" + CLEAN,
    "a date for a title": "2024-03-05\n" + CLEAN,
    "groups": "When,Funds,\n" + CLEAN,
    "units": HEADER + "yyyy-mm-dd,USD,EUR\n" + BODY,
    "comments": HEADER + ROWS[0] + "# a note, in passing\n" + "".join(ROWS[1:]) + "Source: a vendor, daily\n",
    "a row of words": CLEAN.replace(ROWS[2], "Holiday,closed,closed\n" + ROWS[2]),
    "saved twice": CLEAN + CLEAN.replace(BODY, ROWS[2]),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands apostrophes": CLEAN.replace("1200", "1'200"),
    "currency": CLEAN.replace("1200.5", '"$1,200.50"').replace("1.25", "1.25 €"),
    "exponents": CLEAN.replace("1200.5", "1.2005E+03"),
    **{f"missing {mark}": CLEAN.replace(",,", f",{mark},") for mark in ("NULL", "n/a", "#N/A N/A", ".", "-", "NaN")},
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_resaved_file_gives_the_same_table(read, content):
    pd.testing.assert_frame_equal(read(content), TABLE, check_exact=True)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%m/%d/%y", "%d/%m/%y", "%y/%m/%d"),
        *("%d %b %Y", '"%B %d, %Y"', "%d-%b-%y", "%d%b%Y", '"%A, %d %B %Y"', "%m/%d/%Y 4:00:00 PM"),
        *("%Y-%m-%d 16:00", "%Y-%m-%dT00:00:00.000Z", "%Y-%m-%d 00:00:00+09:00", "%Y-%m-%d 23:00:00-05:00"),
    ],
)
def test_dates_in_any_spelling(read, spelling):
    rows = [date.strftime(spelling) + row[10:] for date, row in zip(TABLE.index, ROWS, strict=True)]
    pd.testing.assert_frame_equal(read(HEADER + "".join(rows)), TABLE)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("43832", "2020-01-02"),
        ("1577923200", "2020-01-02"),
        ("1577923200000", "2020-01-02"),
        ("202002", "2020-02-29"),
        ("2020-02", "2020-02-29"),
        ("Feb-20", "2020-02-29"),
        ("2020Q1", "2020-03-31"),
        ("1927", "1927-12-31"),
        ("31/12/62", "1962-12-31"),
    ],
)
def test_numbers_and_periods_as_dates(read, written, expected):
    assert read(f"Date,A\n{written},1.5\n", date_order="dmy").index.tolist() == [pd.Timestamp(expected)]


def test_intraday_rows_keep_their_order_when_clocks_go_back(read):
    prices = read("time,A\n2020-11-01 01:30:00-04:00,1\n2020-11-01 01:00:00-05:00,2\n2020-11-01 01:30:00-05:00,3\n")
    assert prices.index.strftime("%H:%M").tolist() == ["05:30", "06:00", "06:30"]
    assert prices["A"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "option", "value", "dates", "values"),
    [
        ("date,A\n01/02/2020,1\n01/03/2020,2\n", "date_order", "dmy", ["02-01", "03-01"], [1, 2]),
        ("date,A\n01/02/2020,1\n01/03/2020,2\n", "date_order", "mdy", ["01-02", "01-03"], [1, 2]),
        ("date;A\n2020-01-02;1,234\n", "decimal", ",", ["01-02"], [1.234]),
        ('date,A\n2020-01-02,"1,234"\n', "decimal", ".", ["01-02"], [1234]),
        ("date\tA\n2020-01-02\t998\n2020-01-03\t1.002\n", "decimal", ",", ["01-02", "01-03"], [998, 1002]),
        ("date,A\n2020-01-02,1\n2020-01-02,2\n", "duplicates", "first", ["01-02"], [1]),
        ("date,A\n2020-01-02,1\n2020-01-02,2\n", "duplicates", "last", ["01-02"], [2]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, option, value, dates, values):
    with pytest.raises(jk.InputError) as error:
        read(text)
    assert f"--{option.replace('_', '-')} " in str(error.value)
    assert f'{option}="{value}"' in str(error.value)
    prices = read(text, **{option: value})
    assert (prices.index.strftime("%m-%d").tolist(), prices["A"].tolist()) == (dates, values)


def test_what_a_file_proves_wins_over_an_option_meant_for_another(read):
    assert read("date;A\n13/01/2020;1,5\n", date_order="mdy", decimal=".").loc["2020-01-13", "A"] == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (each_line(lambda row, cells: [*cells, "ok" if row else "Remarks"]), "hold text: 'Remarks'"),
        (each_line(lambda row, cells: [*cells, "" if row else "B"]), "are empty: 'B'"),
        (CLEAN + "Total,1201.75,9\n", "Line 5 is below the last date"),
        (CLEAN + "\nVolumes\n" + HEADER + "2020-01-02,7,7\n", "Another table starts on line 7"),
        (HEADER + ROWS[1] + ROWS[0] + ROWS[2], "out of order"),
    ],
)
def test_nothing_is_left_out_silently(read, text, message):
    with pytest.warns(jk.ReadWarning, match=f"prices.csv: .*{message}"):
        pd.testing.assert_frame_equal(read(text), TABLE)


def test_a_line_cut_short_is_reported(read):
    with pytest.warns(jk.ReadWarning, match="Line 5 has fewer cells"):
        assert read(CLEAN + "2020-01-15,1.5")["NA"].isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table found"),
        (HEADER, "no table found"),
        ("<html><body>Too many requests</body></html>", "no table found"),
        (bytes(range(256)) * 9, "not text"),
        (b"PAR1 cut short", "cannot be read"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"\xd0\xcf\x11\xe0 cut short", "damaged or password-protected"),
        (CLEAN.replace("1200.5", "1,200.5"), "column 4 has no name.* line 2"),
        (CLEAN.replace("NA", "A"), "'A' appears twice"),
        (CLEAN.replace("NA", ""), "no name"),
        (BODY, "not a header"),
        (CLEAN.replace("1.25", "#DIV/0!"), r"'A' at 2020-01-13 is '#DIV/0!' \(line 3\)"),
        (CLEAN.replace("1.25", '"1,25"'), "is not a number"),
        (CLEAN.replace("1.25", "inf"), "finite"),
        (CLEAN.replace("1.25", "(1.25)"), "is -1.25. Prices cannot be negative"),
        (CLEAN.replace("01-13", "02-30"), "'2020-02-30' on line 3 is not a date"),
        (CLEAN.replace("2020-01-02", "soon"), "'soon' on line 2 is not a date"),
        (CLEAN.replace("2020-01-14", "2020-01"), "'2020-01' on line 4 has no day"),
        (CLEAN.replace("2020-01-13", ""), "line 3 has numbers but no date"),
        (CLEAN + ",1.5,5\n", "line 5 has numbers but no date"),
        ("date,A\n13/01/2020,1\n01/14/2020,2\n", "mix orders"),
        ("date,A\nweek one,1.5\nweek two,2.5\n", "no column holds dates"),
        ("A,B\n1.5,2\n1.6,3\n", "no column holds dates"),
        ("ticker,2020-01-02,2020-01-03,2020-01-06\nA,1,2,3\n", "Transpose"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(read, content, message):
    with pytest.raises(jk.InputError, match=f"prices.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_names_keep_their_accents(read, encoding):
    assert list(read(CLEAN.replace("A,NA", "Nestlé,Ørsted").encode(encoding))) == ["Nestlé", "Ørsted"]


def test_tickers_may_look_like_numbers_or_fields(read):
    for names in (["7203", "6758"], ["LOW", "OPEN"], ["Stock", "Fund"], ["NAV", "SPY"]):
        assert list(read(CLEAN.replace("A,NA", ",".join(names)))) == names


@pytest.mark.parametrize("name", ["p.csv", "p.CSV.GZ", "p.csv.bz2", "p.csv.xz", "p.zip", "p.parquet", "p.xlsx"])
def test_every_format_keeps_the_digits(tmp_path, name):
    prices, path = random_prices().iloc[:40].rename_axis("date"), tmp_path / name
    prices.iloc[3, 1] = np.nan
    suffix, text = path.suffix.lower(), prices.to_csv().encode()
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("p.csv", text)
    elif suffix in (".parquet", ".xlsx"):
        (prices.to_parquet if suffix == ".parquet" else prices.to_excel)(path)
    else:
        path.write_bytes({".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}.get(suffix, bytes)(text))
    tolerance = 1e-15 if suffix == ".xlsx" else 0  # openpyxl writes 16 digits.
    pd.testing.assert_frame_equal(jk.read_prices(path), prices, check_freq=False, rtol=tolerance, atol=0)


def test_a_workbook_is_read_from_the_sheet_with_the_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Notes": ["From a vendor"]}).to_excel(book, sheet_name="About", index=False)
        TABLE.to_excel(book, sheet_name="Prices", startrow=2, startcol=1)
    pd.testing.assert_frame_equal(jk.read_prices(tmp_path / "book.xlsx"), TABLE)
    with pd.ExcelWriter(tmp_path / "book.xlsx", mode="a") as book:
        (2 * TABLE).to_excel(book, sheet_name="Doubled")
    with pytest.raises(jk.InputError, match=r"--sheet NAME.*'Prices', 'Doubled'"):
        jk.read_prices(tmp_path / "book.xlsx")
    pd.testing.assert_frame_equal(jk.read_prices(tmp_path / "book.xlsx", sheet="doubled"), 2 * TABLE)


@pytest.mark.parametrize("declared", ["returns", "percent_returns"])
def test_a_cell_shown_as_a_percentage_is_scaled_once(tmp_path, declared):
    book = openpyxl.Workbook()
    for row in (["date", "A"], ["2020-01-02", 0.015], ["2020-01-03", "-2%"]):
        book.active.append(row)
    book.active["B2"].number_format = "0.0%"
    book.save(tmp_path / "book.xlsx")
    assert jk.read_returns(tmp_path / "book.xlsx", **{declared: True})["A"].tolist() == pytest.approx([0.015, -0.02])


def test_sizes_past_the_limits_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(jk.InputError, match="5,001 assets is past the limit of 5,000"):
        read("date,ticker,close\n" + "".join(f"2020-01-02,T{each},1\n" for each in range(5001)))
    with pytest.raises(jk.InputError, match="50,002 columns is past the limit"):
        read("2020-01-02" + ",1" * 50_001)
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(jk.InputError, match="limit of 2 GiB"):
        jk.read_prices(tmp_path / "sparse.csv")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(jk.InputError, match="larger than the limit"):
        read(gzip.compress(CLEAN.encode() * 100), "packed.csv.gz")
    monkeypatch.setattr(grid, "MAX_CELLS", 50)
    with pytest.raises(jk.InputError, match="81 cells is past the limit"):
        read("date,ticker,close\n" + "".join(f"2020-01-0{day},T{day},1\n" for day in range(1, 10)))


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("Date,Time,A\n2024-01-02,9:30,1\n2024-01-02,16:00,2", ["2024-01-02 09:30", "2024-01-02 16:00"]),
        ("Date,Time,A\n2024-01-02,4:00 PM,1\n2024-01-03,4:00 PM,2", ["2024-01-02", "2024-01-03"]),
        ("Year,Month,A\n2024,Jan,1\n2024,Feb,2", ["2024-01-31", "2024-02-29"]),
        ("Day,Month,Year,A\n3,1,2024,1\n5,1,2024,2", ["2024-01-03", "2024-01-05"]),
        ("Year,Quarter,A\n2024,Q1,1\n2024,2,2", ["2024-03-31", "2024-06-30"]),
    ],
)
def test_parts_of_a_date_in_their_own_columns_are_no_assets(tmp_path, text, dates):
    (tmp_path / "prices.csv").write_text(text)
    assert jk.read_prices(tmp_path / "prices.csv").to_dict() == {
        "A": dict(zip(pd.to_datetime(dates), [1, 2], strict=True))
    }


def test_a_table_in_place_of_a_path_is_named():
    with pytest.raises(jk.InputError, match="not a DataFrame"):
        jk.read_prices(pd.DataFrame({"A": [1.0]}))
