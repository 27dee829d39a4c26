import math
from datetime import date

import pytest

from changecap.errors import InputError
from changecap.vectors.tables import cells
from changecap.vectors.tables.addresses import AddressIndex
from changecap.vectors.tables.dates import period, possible_dates
from changecap.vectors.tables.keys import KeyIndex
from changecap.vectors.tables.reading import read_table


@pytest.mark.parametrize(
    "cell",
    ["-97.75", "-97,75", "−97.75", "(97.75)", "97.75-", "97.75° W", "-9.775E+01", "-９７.７５"],
)
def test_coordinates(cell):
    assert cells.number(cell) == -97.75


def test_thousands_and_non_numbers():
    for cell in ("3,350,010.5", "3.350.010,5", "3 350 010,5", "3'350'010.5"):
        assert cells.number(cell) == 3350010.5
    assert all(math.isnan(cells.number(cell)) for cell in ("", "n/a", "#REF!", "inf", "ca. 30"))


@pytest.mark.parametrize(
    "cell",
    "2021-03-14|2021/3/14|20210314|2021-03-14T08:00:00Z|2021年3月14日|3/14/21|14.03.2021|"
    "03/14/2021 8:00 AM|14-Mar-21|March 14, 2021|44269|1615680000000|"
    "202103141030|20210314103000".split("|"),
)
def test_date_spellings(cell):
    assert possible_dates([cell]) == {cell: [date(2021, 3, 14)]}


def test_the_column_settles_day_and_month():
    def second_of_january(*others):
        return possible_dates(["01/02/2021", *others])["01/02/2021"]

    assert second_of_january("03/14/2021") == [date(2021, 1, 2)]
    assert second_of_january("14/03/2021") == [date(2021, 2, 1)]
    assert len(second_of_january()) == len(second_of_january("03/14/2021", "14/03/2021")) == 2
    assert possible_dates(["", "March", "31/31/2021"]) == {"": [], "March": [], "31/31/2021": []}


def test_an_image_s_date_is_a_period():
    assert period("2018") == period("spring 2018") == (date(2018, 1, 1), date(2018, 12, 31))
    assert period("2020-02") == period("Feb 2020") == (date(2020, 2, 1), date(2020, 2, 29))
    assert period("last flight") is None


def test_keys_match_loosely_but_never_two_ways():
    ids = ["00012", "R-001-023", "12-3", "007", "07", "98765432109876543", "045-006"]
    found = {
        "12": 0,
        "12.0": 0,
        "r 1 23": 1,
        "R001023": 1,
        "012-003": 2,
        "007": 3,
        "9.87654321098765E+16": 5,
        "45006": 6,
        **dict.fromkeys(("1-23", "7", "9.87654E+16", "-")),
    }
    assert {key: KeyIndex(ids).find(key) for key in found} == found


def test_an_encoding_is_announced_or_named(tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes("PIN;Type\n1;Construcción\n".encode("cp1252"))
    table = read_table(path)
    assert table.columns["Type"] == ["Construcción"] and "not UTF-8" in table.warnings[0]
    path.write_bytes("PIN;Type\n1;Жилой дом\n".encode("cp1251"))
    table = read_table(path, encoding="cp1251")
    assert table.columns["Type"] == ["Жилой дом"] and not table.warnings


def test_utf_8_is_never_taken_for_western(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Type,Lon\n" + "New,−97.75\n" * 12, "utf-8")
    assert read_table(path).columns["Lon"][0] == "−97.75"


def test_a_row_that_spills_over_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("PIN,Latitude,Longitude\n1,30.1,-97.2\n2,30,1,-97,2\n")
    with pytest.raises(InputError, match="Row 3 .* more cells"):
        read_table(path)


def test_the_year_may_come_first_in_two_digits():
    assert possible_dates(["21-03-14", "09-06-30"])["21-03-14"] == [date(2021, 3, 14)]
    assert possible_dates(["21-03-14"])["21-03-14"] == [date(2014, 3, 21), date(2021, 3, 14)]
    assert possible_dates(["21-03-14"], "ymd")["21-03-14"] == [date(2021, 3, 14)]
    assert possible_dates(["14.03.21"])["14.03.21"] == [date(2021, 3, 14)]


def test_a_decimal_point_is_no_separator():
    assert KeyIndex(["1000"]).find("10.00") is None and KeyIndex(["10.00"]).find("1000") is None
    assert KeyIndex(["1000", "10"]).find("10.00") == 1
    assert KeyIndex(["1000"]).find("1,000") == 0 and KeyIndex(["1000", "1"]).find("1,000") is None


def test_a_key_in_parts_finds_its_padding():
    rows = [("1", "2"), ("1", "12"), ("", "")]
    assert KeyIndex(["12", "1002", "1012", "112"]).find_rows(rows[:2] * 2)[:2] == [[1], [2]]
    assert KeyIndex(["001-012", "11-2", "001-002"]).find_rows(rows) == [[2], [0], []]


def test_addresses_match_loosely_but_never_a_neighbour():
    addresses = [
        "12 North Main Street",
        "12 Oak",
        "Hauptstraße 5",
        "7 Elm Rd, Exampleton",
        "9 Elm Rd Unit 1",
        "9 Elm Rd Unit 2",
        "3 5th Ave Exampleton TX",
    ]
    found = {
        "12 N. MAIN ST EXAMPLETON, TX 00000 (30.1, -97.2)": 0,
        "12 N Main St, Apt 4, Exampleton": 0,
        "HAUPTSTR. 5, 12345 Musterstadt": 2,
        "Rose Cottage, 7 Elm Road": 3,
        "9 Elm Rd #2": 5,
        "3 5 AVENUE": 6,
        **dict.fromkeys(("112 N Main St", "12 S Main St", "12 Oak Hill Rd", "Hauptstraße 5a")),
        **dict.fromkeys(("7 Elm Rd, Otherton", "9 Elm Rd", "9 Elm Rd Unit 3", "Elm Rd")),
    }
    assert {cell: AddressIndex(addresses).find(cell) for cell in found} == found


@pytest.mark.parametrize("last", ["ok", '"as built', 'a pipe of 6"'])
def test_an_open_quote_takes_no_rows(tmp_path, last):
    path = tmp_path / "t.csv"
    path.write_text(f'PIN,Note,Type\n1,"as built,New\n2,ok,Fence\n3,{last},Pool')
    table = read_table(path)
    assert table.columns["Type"] == ["New", "Fence", "Pool"] and "Line 2" in table.warnings[0]


def test_a_note_may_have_several_lines(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text('PIN,Type,Note\n1,New,"Call first\nroof, porch, garage"\n2,Fence,\n')
    table = read_table(path)
    assert table.columns["Note"] == ["Call first roof, porch, garage", ""] and not table.warnings
