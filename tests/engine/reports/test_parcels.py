"""Change by parcel, and against the building register."""

import json
import subprocess
import sys

import pyogrio.raw
import pytest
import rasterio.features
import shapely

import changecap
from changecap.errors import InputError
from tests.helpers import DATA, needs_data, pixel_box, rows, write_shapes
from tests.town import (
    BUILT,
    CHANGED,
    HEADER,
    LOTS,
    REMOVED,
    UNPERMITTED,
    write_parcels,
    write_table,
    write_vector,
)


def test_a_sliver_lists_no_neighbour_and_a_terrace_both_parcels(town):
    parcels = town.by_parcel()
    assert sorted(parcels) == CHANGED
    whole, over, left, right = (
        float(parcels[pin]["changed_m2"]) for pin in ("00000", "00004", "00006", "00007")
    )
    areas = {round(row["area_m2"]) for row in rows(town.result, "changes")}
    assert whole == pytest.approx(over, abs=0.5) and round(whole) in areas
    assert left == pytest.approx(right, abs=2) and round(left + right) == max(areas)


@pytest.mark.parametrize("hide_known", [False, True])
def test_a_parcel_has_one_area_everywhere(town, hide_known):
    sheets = town.sheets(**town.job, hide_known=hide_known)
    found = {row["zone_id"]: row["changed_m2"] for row in sheets["Sites"]}
    assert sorted(found) == (UNPERMITTED if hide_known else CHANGED)
    assert {row["zone_id"]: row["changed_m2"] for row in sheets["Zones"]} == found
    assert {row["zone_id"]: round(row["area_m2"], 1) for row in sheets["Footprints"]} == found
    ids, sums = pyogrio.raw.read(town.written.layers, "zones", columns=["zone_id", "changed_m2"])[3]
    assert len(ids) == 24 and {i: m2 for i, m2 in zip(ids, sums, strict=True) if m2} == found
    text = " ".join(town.pages(**town.job, hide_known=hide_known))
    assert f"8 Cañon Rd 1 new building, {found['00007']:.0f} m²" in text
    assert f"00007 8 Cañon Rd 1 new building {found['00007']:.0f} No permit" in text
    assert ("00006 7 Cañon Rd" in text) != hide_known


def test_the_id_is_guessed_aloud_and_never_from_a_field_that_repeats(town):
    assert sorted(town.by_parcel(zone_field="")) == CHANGED
    assert "The field PIN was taken as the id" in town.warnings
    nameless = write_vector(town.folder / "n.gpkg", LOTS, COUNTY=["Travis"] * 24, name=["A"] * 24)
    assert len(town.by_parcel(zones=nameless, zone_field="")) == len(CHANGED)
    assert "numbered by row" in town.warnings
    assert list(town.by_parcel(zones=nameless, zone_field="county")) == ["Travis"]
    with pytest.raises(InputError, match="no field parcel.*COUNTY, PIN"):
        town.by_parcel(zone_field="parcel", zones=write_parcels(town.folder / "p.geojson"))
    with pytest.raises(InputError, match="no field parcel.*COUNTY, PIN"):
        town.by_parcel(zone_field="parcel")


def test_columns_are_carried_through(town):
    zones = write_parcels(town.folder / "p.shp", Score=["high"] * 24)
    row = town.by_parcel(zones=zones, zone_columns="owner, score")["00003"]
    assert (row["OWNER"], row["ADDRESS"], row["zone_Score"]) == ("Owner 3", "4 Cañon Rd", "high")
    assert float(row["score"]) > 0.5


def test_a_house_that_reaches_into_the_street_stays_whole(town):
    short = write_vector(town.folder / "s.gpkg", [pixel_box(0, 44, 64, 128)], PIN=["00000"])
    assert (
        town.by_parcel(zones=short)["00000"]["changed_m2"]
        == (town.by_parcel()["00000"]["changed_m2"])
    )


def test_overlapping_parcels_both_list_a_house_that_counts_once(town):
    flats = write_vector(town.folder / "f.gpkg", [LOTS[0], LOTS[0]], PIN=["1A", "1B"])
    found = town.by_parcel(zones=flats)
    assert found["1A"]["changed_m2"] == found["1B"]["changed_m2"] != "0.0"
    m2 = float(found["1A"]["changed_m2"])
    assert town.written.headline == (
        f"Change on 2 parcels: 1 new building, {m2:.0f} m². "
        "6 more buildings changed outside the parcels."
    )


def test_stacked_flats_both_list_a_small_building(town):
    town.draw("changes", pixel_box(660, 40, 670, 50), kind="appeared")
    flats = write_vector(town.folder / "f.gpkg", [LOTS[10]] * 2, PIN=["1A", "1B"])
    found = town.by_parcel(zones=flats)
    assert found["1A"]["changed_m2"] == found["1B"]["changed_m2"] == "25.0"


def test_lines_through_buildings_add_none_to_the_total(town):
    halves = [pixel_box(0, 0, 768, 48), pixel_box(0, 48, 768, 256)]
    town.rows(zones=write_vector(town.folder / "h.gpkg", halves, PIN=["1", "2"]), per_zone=True)
    assert "on 2 parcels: 6 new buildings" in town.written.headline


def test_a_new_pool_needs_a_permit_as_a_building_does(town):
    pools = [pixel_box(20, 90, 40, 100), pixel_box(700, 90, 724, 104)]  # one over a line, by 14 m²
    for pool in pools:
        town.draw("ground", pool, cover_before="vegetation", cover_after="pool")
    job = town.job | {"known_types": "Pool", "cover_after": "pool"}
    known = write_table(town.folder / "p.csv", [HEADER[:3], ["00000", "Pool", "03/14/2021"]])
    assert town.unpermitted(**job | {"known": known}, buildings_only=True) == ["00011"]
    assert "1 new pool" in town.written.headline
    beside = write_shapes(town.folder / "p.geojson", [pixel_box(690, 80, 692, 82).centroid])
    (left,) = town.rows(known=beside, cover_after="pool", hide_known=True)
    assert left["ground_m2"] == "50.0"


def test_the_register_tells_new_from_recorded(town):
    recorded = [
        pixel_box(18, 33, 50, 65),  # the same house, surveyed a metre off
        pixel_box(80, 64, 112, 96),  # behind the new one, wall to wall
        pixel_box(144, 32, 160, 64),  # half of what stands now
        pixel_box(325, 32, 360, 64),  # the neighbour's, across the line
        pixel_box(*REMOVED),
    ]
    register = write_vector(town.folder / "register.gpkg", recorded)
    found = town.by_parcel(register=register)
    assert {pin: found[pin]["register"] for pin in CHANGED[:5] + ["00020"]} == {
        "00000": "recorded",
        "00001": "extension",
        "00002": "extension",
        "00003": "new",
        "00004": "new",
        "00020": "loss",
    }
    assert float(found["00002"]["unrecorded_m2"]) == pytest.approx(
        float(found["00002"]["changed_m2"]) - 128, abs=1
    )
    assert "1 extending a recorded building" in " ".join(
        town.pages(register=register, **town.parcels)
    )
    other = write_vector(town.folder / "other.gpkg", [pixel_box(*BUILT["permitted"])])
    assert town.by_parcel(register=other)["00020"]["register"] == "unrecorded loss"


@needs_data
def test_the_office_case(tmp_path):
    """Real houses and the shipped model, with invented parcels and permits in fifteen forms."""
    make = DATA.parent / "cases" / "make.py"
    if not make.exists():
        pytest.skip("the cases are absent")
    for script in (make, make.with_name("records.py")):
        subprocess.run([sys.executable, script, tmp_path], check=True)
    records = tmp_path / "records"
    tables = [*records.glob("*.csv"), records / "cut-names.shp", records / "permits.zip"]
    office, pair = tmp_path / "office", DATA / "pairs" / "levir-1"
    result = tmp_path / "r.gpkg"
    changecap.caption(pair / "before.tif", pair / "after.tif", result, scenes="none")
    rules = {"known_types": "New Residence", "known_since": "2015-01-01", "hide_known": True}
    lists = [
        {
            parcel.zone_id
            for parcel in changecap.parcels(
                result, zones=office / "parcels.zip", known=table, buildings_only=True, **rules
            ).parcels
            if parcel.listed
        }
        for table in (*office.glob("permits*"), *tables)
    ]
    assert len(lists) == 15 and all(found == lists[0] for found in lists)
    unpermitted = set(json.loads((office / "unpermitted.json").read_text()))
    assert lists[0] <= unpermitted
    large = {f"{n:05d}" for n, m2 in enumerate(house_areas(pair)) if m2 >= 100} & unpermitted
    assert len(lists[0] & large) >= 0.95 * len(large)


def house_areas(pair):
    """In the order of the parcels that were drawn around them."""
    with rasterio.open(pair / "buildings-changed.tif") as mask:
        roofs = (mask.read(1) > 0).view("u1")
        found = rasterio.features.shapes(roofs, roofs, transform=mask.transform)
        return [m2 for shape, _ in found if (m2 := shapely.geometry.shape(shape).area) >= 20]
