import math
from datetime import date

import pytest

from changecap.errors import InputError
from changecap.vectors.tables import cells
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
    "03/14/2021 8:00 AM|14-Mar-21|March 14, 2021|44269|1615680000000".split("|"),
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


def test_a_row_that_spills_over_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("PIN,Latitude,Longitude\n1,30.1,-97.2\n2,30,1,-97,2\n")
    with pytest.raises(InputError, match="Row 3 .* more cells"):
        read_table(path)
