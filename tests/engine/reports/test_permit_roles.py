"""No guess about a permit table's columns clears or accuses anyone without a word."""

import random
import re

import pytest

import changecap
from changecap.errors import InputError
from changecap.reports.parcels import statuses
from tests.helpers import command
from tests.town import CHANGED, HEADER, LOTS, PERMITS, PINS, UNPERMITTED, write_table, write_vector

# The town's permits, and a refused application for the house on parcel 3.
_ROWS = [*PERMITS[:5], ["00003", "New house", "04/19/2021", None, None]]
PIN, KIND, ISSUED, LAT, LON = (list(column) for column in zip(*_ROWS, strict=True))
LAT[5], LON[5] = ((3 * own[2] - own[0]) / 2 for own in (LAT, LON))
STATUS = ["Final", "Final", "Final", "Issued", "Issued", "Refused"]
STREET = [f"{int(pin) + 1} CANON ROAD, EXAMPLETON, TX 00000" for pin in PIN]
USUAL = {"PIN": PIN, "Type": KIND, "Issued": ISSUED, "Status": STATUS}


def without(*names):
    return {name: column for name, column in USUAL.items() if name not in names}


class Office:
    """Matches a table to the town, and writes no report."""

    def __init__(self, town):
        self.town = town

    def __call__(self, columns, **options):
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        known = write_table(self.town.folder / "p.csv", rows)
        dates = {"known_since": "", "before_date": "2018", "after_date": "2022"}
        job = self.town.job | dates | {"known": known, "hide_known": True} | options
        found = changecap.parcels(self.town.result, **job)
        self.facts, self.warnings = dict(found.facts), " ".join(found.warnings)
        self.roles = found.permits.roles
        return sorted(parcel.zone_id for parcel in found.parcels if parcel.listed)


@pytest.fixture
def office(town):
    return Office(town)


def places(prefix, lat=LAT, lon=LON):
    return {f"{prefix}Latitude": lat, f"{prefix}Longitude": lon}


SAME_LIST = {
    "no name tells": dict(zip("abcd", USUAL.values(), strict=True)),
    "an expiry date first": {"Expires": ["12/31/2030"] * 6} | USUAL,
    "the date's name cut short": without("Issued") | {"ISSUE_DT": ISSUED},
    "the year first": USUAL | {"Issued": [f"{d[8:]}-{d[:2]}-{d[3:5]}" for d in ISSUED]},
    "the contractor's place first": places("Contractor ", LAT[1:2] * 6, LON[1:2] * 6)
    | places("Site ")
    | without("PIN"),
    "coordinates without names": without("PIN") | {"a": LON, "b": LAT},
    "rounded coordinates": USUAL | places("", *([round(v, 3) for v in own] for own in (LAT, LON))),
    "coordinates after an address": without("PIN")
    | {"Location": [f"High St\nTown, TX\n({y}, {x})" for y, x in zip(LAT, LON, strict=True)]},
    "a key in two columns": without("PIN")
    | {"Lot": [pin[4] for pin in PIN], "Block": [pin[:4] for pin in PIN]},
    "addresses, the owners' first": {"Owner Address": STREET[::-1], "Where": STREET}
    | without("PIN"),
    "an address in two columns": without("PIN")
    | {"No": [int(pin) + 1 for pin in PIN], "On": ["Canon Rd"] * 6},
    "a city named like WKT": {"City": ["Point Venture"] * 6} | without("PIN") | places(""),
    "row numbers that are parcel numbers": {"Line": range(1, 7)} | without("PIN") | places(""),
    "a decision beside the status": USUAL | {"Status": ["Closed"] * 6, "Decision": STATUS},
    "only the exception is marked": without("Status") | {"Remark": [""] * 5 + ["VOID"]},
}


@pytest.mark.parametrize("case", SAME_LIST)
def test_columns_are_judged_by_their_values_too(office, case):
    assert office(SAME_LIST[case]) == UNPERMITTED


def test_a_rival_is_named_with_what_it_would_change(office):
    office(SAME_LIST["an expiry date first"])
    assert "but it could be Expires, which would decide otherwise for 2 changes" in office.warnings


@pytest.mark.parametrize(
    ("columns", "message", "remedy"),
    [
        (
            without("Issued") | {"D1": ["12/31/2030"] * 6, "D2": ISSUED},
            "D1 and D2 could be.*--known-date-field D2",
            {"known_date_field": "D2"},
        ),
        (
            without("Issued") | {"Final date": ISSUED},
            '--known-date-field "Final date" or --known-date-field none',
            {"known_date_field": "Final date"},
        ),
        (
            without("PIN") | places("A ", LAT[::-1], LON[::-1]) | places("B "),
            '--known-place-field "B Longitude,B Latitude"',
            {"known_place_field": "B Latitude,B Longitude"},
        ),
        (
            USUAL | {"Status": list("FFFIIR")},
            "Status F, I, R.*--known-statuses",
            {"known_statuses": "f,i"},
        ),
        (
            without("Status") | {"Voided": list("NNNNNY")},
            "--known-where, such as \"Voided\" = 'N'",
            {"known_where": "\"Voided\" = 'N'"},
        ),
        (
            without("PIN") | {"Nr": [int(pin) for pin in PIN]},
            "may be Nr. Name one with --known-key",
            {"known_key": "Nr"},
        ),
        (
            USUAL | places("") | {"PIN": PINS[12:18]},
            "In 6 of 6 rows.*--known-key none",
            {"known_key": "none"},
        ),
    ],
)
def test_a_guess_that_would_decide_the_list_is_asked(office, columns, message, remedy):
    with pytest.raises(InputError, match=message):
        office(columns)
    assert office(columns, **remedy) == UNPERMITTED


def test_an_unknown_status_that_decides_nothing_is_only_named(office):
    assert office(USUAL | {"Status": [*STATUS[:4], "On hold", "Refused"]}) == UNPERMITTED
    assert "On hold" in office.warnings and "the same either way" in office.warnings


def test_a_column_without_a_role_is_named(office):
    columns = without("Status") | {"Tila": ["myönnetty"] * 5 + ["hylätty"]}
    assert "00003" not in office(columns) and "Tila (myönnetty, hylätty)" in office.warnings
    assert office(columns, known_where="tila <> 'hylätty'") == UNPERMITTED
    assert "Tila" not in office.warnings
    assert "00003" not in office(without("Status") | {"CD": list("111119")})
    assert "CD (1, 9)" in office.warnings
    assert "00002" not in office(without("Issued")) and "however old" in office.warnings


def test_what_statuses_mean():
    meant = {
        statuses.GRANTED: ["Finaled", "C of O issued", "Grant with conditions", "Erteilt"],
        statuses.REFUSED: ["DENIED", "Closed - withdrawn", "Not approved", "Disapproved", "Refusé"],
        statuses.PENDING: ["In review", "Incomplete"],
        "": ["Refused, appeal allowed", "Inactive", "X"],
    }
    assert {m: [s for s in own if statuses.meaning(s) == m] for m, own in meant.items()} == meant


def test_a_cell_may_name_two_parcels(office):
    columns = USUAL | {"PIN": ["00000; 00004", *PIN[1:]]}
    assert set(UNPERMITTED) - set(office(columns)) == {"00004"}


def test_a_parcel_without_an_id_takes_no_one_s_permit(office, town):
    ids = ["00009", "", *PINS[2:9], "2", *PINS[10:]]
    ids[2] = "x"
    zones = write_vector(town.folder / "blank.gpkg", LOTS, PIN=ids)
    columns = {name: own[:1] for name, own in USUAL.items()}
    assert "#2" in office(columns | {"PIN": ["2"]}, zones=zones)
    ids[9] = "y"
    zones = write_vector(town.folder / "blanker.gpkg", LOTS, PIN=ids)
    with pytest.raises(InputError, match="No PIN in p.csv"):
        office(columns | {"PIN": ["2"]}, zones=zones, known_key="PIN")


def test_both_tables_may_have_their_key_in_parts_and_an_address_by_any_name(office, town):
    zones = write_vector(
        town.folder / "parts.gpkg",
        LOTS,
        B=[str(n // 10) for n in range(24)],
        L=[str(n % 10) for n in range(24)],
        LOC=[f"{n + 1} Cañon Rd" for n in range(24)],
    )
    expected = [f"{pin[3]}-{pin[4]}" for pin in UNPERMITTED]
    parts = SAME_LIST["a key in two columns"]
    assert office(parts, zones=zones, zone_field="B,L", known_key=["Block", "Lot"]) == expected
    assert office(without("PIN") | {"At": STREET}, zones=zones, zone_field="B,L") == expected


def test_the_command_states_the_roles_and_every_row_and_keeps_the_choices(town):
    rows = [[*row, status] for row, status in zip(PERMITS, STATUS, strict=True)]
    rows = [["Permits"], [*HEADER, "Status"], *rows, [*HEADER, "Status"], ["Total", 6]]
    known, choices = write_table(town.folder / "p.csv", rows), town.folder / "office.json"
    options = town.job | {"known": known, "known_where": "Parcel <> '00010'", "hide_known": True}
    town.write("csv", **options, save_choices=choices)
    with pytest.raises(InputError, match="office.json exists"):
        changecap.report(town.result, town.folder / "other.csv", save_choices=choices)

    moved = town.folder.rename(town.folder.with_name(f"{town.folder.name} moved"))
    arguments = ["--choices", moved / "office.json", "--before-date", "2018"]
    said = command("report", moved / "town.gpkg", "-o", moved / "out.csv", *arguments).stdout
    assert (
        "Permit rows: 8 in p.csv: 2 counted, 6 set aside (type not counted: 1; issued too early: "
        "1; status not counted: 1; a total or a repeated heading: 2; left out by the filter: 1)\n"
        "Permit columns: number: none; parcel: Parcel; address: none; place: Longitude + Latitude; "
        "type: Type; date: Issued; status: Status\n"
    ) in said
    assert "Parcel rows: 24 in parcels.gpkg: 24 used" in said and "on 6 parcels" in said


def test_a_given_option_outranks_a_saved_one(town):
    choices = town.folder / "office.json"
    town.unpermitted(save_choices=choices)
    listed = town.rows(choices=choices, known_types="Fence")
    assert set(CHANGED) - {row["zone_id"] for row in listed} == {"00001"}
    choices.write_text('{"changecap_choices": 1, "known_typos": "Fence"}')
    with pytest.raises(InputError, match="no option known_typos"):
        town.rows(choices=choices)


NAMES = (
    "PIN,Parcel,Lot,Ref,Id,Type,Class,Status,Decision,Date,Issued,ISSUE_DT,Expires,Applied,Address,"
    "Owner,Latitude,Longitude,X,Y,Notes,Value,F1,F2,F3,Datum,Tila,Contractor"
).split(",")


def _decoys(draw):
    return [
        [f"{draw.randint(1, 12)}/{draw.randint(13, 28)}/{draw.randint(2005, 2030)}" for _ in PIN],
        [draw.choice(("Active", "Revoked")) for _ in PIN],
        [draw.choice(("New house", "Shed")) for _ in PIN],
        [draw.randint(0, 23) for _ in PIN],
        [draw.randint(30_000, 50_000) for _ in PIN],
        draw.sample(PINS, 6),
        draw.sample(STREET, 6),
        [draw.choice(("Point Venture", "Lakeway")) for _ in PIN],
    ]


def test_renaming_reordering_and_adding_columns_never_changes_the_list_unsaid(office):
    """A wrong list must come with a warning that names a true column as unused, or a conflict."""
    right = 0
    for seed in range(120):
        draw = random.Random(seed)
        where = draw.choice(
            [{"PIN": PIN}, {"Address": STREET}, places(""), {"PIN": PIN} | places("")]
        )
        true = where | without("PIN")
        spare = draw.sample([name for name in NAMES if name not in true], 12)
        true = {spare.pop() if draw.random() < 0.4 else name: own for name, own in true.items()}
        added = {spare.pop(): own for own in draw.sample(_decoys(draw), draw.randint(0, 3))}
        columns = [*true.items(), *added.items()]
        draw.shuffle(columns)
        try:
            listed = office(dict(columns))
        except InputError as error:
            assert re.search(r"--known-\w", str(error)), seed
            continue
        if listed == UNPERMITTED:
            right += 1
            continue
        used = set(",".join((office.roles | {"number": ""}).values()).split(","))
        unused = "|".join(name for name in true if name not in used)
        is_named = unused and re.search(rf"\b({unused})\b", office.warnings)
        assert is_named or "named two parcels" in office.warnings, (seed, dict(columns))
    assert right > 50  # asking every time would be no answer
