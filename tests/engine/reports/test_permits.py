"""Permits in all their forms give the same list of parcels."""

import datetime

import pyogrio.raw
import pytest
import shapely
import xlsxwriter

import changecap
from changecap.errors import InputError
from tests.helpers import pixel_box, write_shapes
from tests.town import (
    BUILT,
    CHANGED,
    HEADER,
    LOTS,
    PERMITS,
    UNPERMITTED,
    write_parcels,
    write_table,
    write_vector,
)

ON_LOTS = [(LOTS[int(row[0])], row) for row in PERMITS[:5]]


def workbook(path, rows):
    with xlsxwriter.Workbook(path, {"default_date_format": "m/d/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported on Monday")
        sheet = book.add_worksheet("Permits")
        for number, row in enumerate([["Permits issued"], [], *rows]):
            sheet.write_row(number, 1, row)
    return path


def as_layer(path, shapes):
    columns = {name: [row[n] for _, row in ON_LOTS] for n, name in enumerate(HEADER[:3])}
    return write_vector(path, shapes, **columns)


def day(text):
    return datetime.datetime.strptime(text, "%m/%d/%Y")


FORMS = {
    "coordinates": lambda f: write_table(f / "p.csv", [r[1:] for r in [HEADER, *PERMITS]]),
    "wkt": lambda f: write_table(
        f / "p.csv",
        [["Type", "Issued", "WKT"], *([*r[1:3], f"POINT ({r[4]} {r[3]})"] for r in PERMITS)],
    ),
    "projected": lambda f: write_table(
        f / "p.txt",
        [["Type", "Issued", "X", "Y"], *([*r[1:3], *lot.centroid.coords[0]] for lot, r in ON_LOTS)],
        "utf-16",
        delimiter="\t",
    ),
    "numbers alone": lambda f: write_table(
        f / "p.csv", [r[:3] for r in [HEADER, *PERMITS]], "cp1252", delimiter=";"
    ),
    "decimal commas under a title": lambda f: write_table(
        f / "p.CSV",
        [
            ["Permits, 2021"],
            [],
            [f" {name.upper()} " for name in HEADER],
            *([str(cell).replace(".", ",") for cell in row] for row in PERMITS),
            ["Total", "", "", "6"],
        ],
        "utf-8-sig",
        delimiter=";",
    ),
    "workbook that lost the zeros": lambda f: workbook(
        f / "p.xlsx", [HEADER[:3], *([int(r[0]), f"{r[1].upper()} ", day(r[2])] for r in PERMITS)]
    ),
    "points": lambda f: as_layer(f / "p.shp", [lot.centroid for lot, _ in ON_LOTS]),
    "polygons": lambda f: as_layer(f / "p.gpkg", [lot for lot, _ in ON_LOTS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_lists_the_same_parcels(town, form):
    assert town.unpermitted(known=FORMS[form](town.folder)) == UNPERMITTED


def test_each_permit_is_accounted_for(town):
    sheets = town.sheets(**town.job)
    assert [row["outcome"] for row in sheets["Permits"]] == [
        "accounts for a change",
        "type not counted",
        "issued too early",
        "accounts for a change",
        "no change found on its parcel",
        "matched nothing: it lies off the imagery",
    ]
    assert [row["row"] for row in sheets["Unmatched permits"]] == [7]
    assert town.written.unmatched_permits == 1
    assert "1 permit in permits.csv matched nothing: row 7" in town.warnings
    assert list(pyogrio.raw.read(town.written.layers, "unmatched_permits")[3][0]) == [7]
    fence = next(row for row in sheets["Sites"] if row["zone_id"] == "00001")
    assert fence["permits"] == "Fence, 2021-05-20 (type not counted)"
    assert fence["summary"] == f"1 new building, {fence['changed_m2']:.0f} m², no permit"


def test_the_window_opens_two_years_before_the_first_image(town):
    def unpermitted(before, after):
        return town.unpermitted(known_since="", before_date=before, after_date=after)

    assert unpermitted("2018", "2022") == UNPERMITTED
    assert "00002" not in unpermitted("2011-06-30", "2022")
    assert "00002" in unpermitted("2011-07-01", "2022")
    assert unpermitted("2018", "February 2021") == sorted([*UNPERMITTED, "00000"])
    assert "00002" not in unpermitted("", "") and "however old" in town.warnings


def test_day_and_month_are_not_guessed(town):
    known = write_table(town.folder / "p.csv", [HEADER, PERMITS[3]])  # 01/02/2021
    with pytest.raises(InputError, match="row 2.*01/02/2021.*--known-date-order"):
        town.unpermitted(known=known, known_since="2021-01-15")
    for order, counts in (("dmy", True), ("mdy", False)):
        listed = town.unpermitted(known=known, known_since="2021-01-15", known_date_order=order)
        assert ("00006" not in listed) == counts
    assert "00006" not in town.unpermitted(known=known) and "ambiguous" in town.warnings


def test_a_permit_without_a_date_clears_nothing(town):
    known = write_table(town.folder / "p.csv", [HEADER[:3], ["00000", "New house", "pending"]])
    assert town.unpermitted(known=known) == CHANGED and "row 2 (pending)" in town.warnings


def test_long_ids_match_as_text_and_never_as_a_rounded_neighbour(town):
    pins = [str(12345678901234500 + number) for number in range(24)]
    zones = write_parcels(town.folder / "long.gpkg", PIN=pins)
    rows = [HEADER[:3], [pins[1], *PERMITS[0][1:3]], [float(pins[3]), *PERMITS[0][1:3]]]
    listed = town.unpermitted(zones=zones, known=workbook(town.folder / "p.xlsx", rows))
    assert listed == [pins[int(pin)] for pin in CHANGED if pin != "00001"]
    assert "rounded 1 number" in town.warnings


def test_a_number_outranks_a_point_and_the_conflict_is_listed(town):
    misplaced = [*PERMITS[0][:3], *PERMITS[-1][3:]]
    on_the_neighbour = [*PERMITS[3][:3], *PERMITS[1][3:]]
    known = write_table(town.folder / "p.csv", [HEADER, misplaced, on_the_neighbour])
    assert town.unpermitted(known=known) == UNPERMITTED
    conflict = "its number is that of 00006, but its point lies on 00001"
    assert f"row 3: {conflict}" in town.warnings
    (listed,) = changecap.parcels(town.result, **town.job | {"known": known}).permits.conflicts
    assert listed.startswith("row 3, 00006") and listed.endswith(conflict)
    assert set(CHANGED) - set(town.unpermitted(known=known, known_key="none")) == {"00001"}


def test_a_point_clears_one_building_of_a_ward_not_all(town):
    wards = write_vector(town.folder / "w.gpkg", [pixel_box(0, 0, 768, 256)], Ward=["W1"])
    known = write_shapes(town.folder / "p.geojson", [pixel_box(*BUILT["permitted"]).centroid])
    (ward,) = town.rows(zones=wards, per_zone=True, known=known, hide_known=True)
    assert ward["footprints"] == "6" and "--zone-kind" in town.warnings
    assert not town.rows(zones=wards, zone_kind="parcel", known=known, hide_known=True)


def test_without_parcels_a_point_has_a_reach(town):
    near = shapely.Point(pixel_box(*BUILT["permitted"]).bounds[:2]).buffer(6).bounds[:2]
    known = write_shapes(town.folder / "p.geojson", [shapely.Point(near), LOTS[20]])

    def left(**options):
        return sum(int(r["footprints"]) for r in town.rows(known=known, hide_known=True, **options))

    assert (left(), left(known_distance=5)) == (5, 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known_types": "Castle"}, "Castle.*New house, Fence"),
        ({"known_key": "Type"}, "No Type in permits.csv.*such as 00000"),
        ({"known_date_field": "When"}, "no field When.*Issued"),
        ({"known_since": "03/04/2020"}, "YYYY-MM-DD"),
        ({"known_since": "2020-02-31"}, "YYYY-MM-DD"),
        ({"known": None}, "Give --known too"),
    ],
)
def test_a_mistaken_option_is_refused(town, options, message):
    with pytest.raises(InputError, match=message):
        town.unpermitted(**options)


def test_numbers_alone_need_parcels(town):
    with pytest.raises(InputError, match="Give --zones.*--known-key"):
        town.rows(known=FORMS["numbers alone"](town.folder))


def test_the_preview_matches_as_the_report_does(town):
    found = changecap.parcels(town.result, **town.job, hide_known=True)
    parcels = {parcel.zone_id: parcel for parcel in found.parcels}
    assert sorted(parcels) == CHANGED
    assert sorted(pin for pin in parcels if parcels[pin].listed) == UNPERMITTED
    assert parcels["00006"].change_fids == parcels["00007"].change_fids
    assert shapely.from_wkt(parcels["00003"].wkt).equals(LOTS[3])
    assert [permit.counts for permit in parcels["00001"].permits] == [False]
    assert (found.permits.read, found.permits.counted, found.permits.matched) == (6, 4, 2)
