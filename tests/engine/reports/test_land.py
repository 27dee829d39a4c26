"""The planner's report: what ground was and what it became, overall and by ward."""

import re

import pytest
import shapely

import changecap
from changecap.errors import InputError
from tests.helpers import edit, pixel_box, rows
from tests.town import write_vector

ACRE = 4046.8564224
PATCHES = [  # in pixels of 0.5 m; the wards meet at 384
    ((0, 80, 480, 160), "trees", "bare"),  # 7,680 m² in the west and 1,920 in the east
    ((0, 170, 200, 190), "vegetation", "paved"),  # 1,000
    ((600, 0, 700, 40), "bare", "trees"),  # 1,000
    ((600, 60, 640, 100), "paved", "water"),  # 400
    ((720, 200, 740, 210), "vegetation", "pool"),  # 50
    ((0, 200, 40, 240), None, "paved"),  # 400
]


@pytest.fixture
def land(town):
    """Known patches, one house of 100 m² that replaced trees, and a ward off the imagery."""
    for layer in ("changes", "ground"):
        edit(town.result, f"UPDATE {layer} SET review = 'rejected'")
    for box, was, became in PATCHES:
        town.draw("ground", pixel_box(*box), cover_before=was, cover_after=became)
    town.draw("changes", pixel_box(220, 200, 240, 220), kind="appeared", cover_before="trees")
    wards = [pixel_box(0, 0, 384, 256), pixel_box(384, 0, 1152, 256), pixel_box(0, 900, 99, 999)]
    zones = write_vector(town.folder / "wards.gpkg", wards, ward=["West", "East", "Far"])
    town.wards = {"zones": zones, "zone_field": "ward", "per_zone": True}
    return town


def about(*numbers):
    return pytest.approx(numbers, abs=2e-3)


def test_the_workbook_has_from_and_to_overall_by_ward_and_for_a_pivot(land):
    sheets = land.sheets(**land.wards)
    overall = {row["From"]: row for row in sheets["From and to"]}
    trees = overall["Trees"]
    assert (trees["To bare ground"], trees["To buildings"], trees["Total, ha"]) == about(
        0.96, 0.01, 0.97
    )
    assert (overall["All"]["To paving"], overall["All"]["Total, ha"]) == about(0.14, 1.255)
    assert (overall["Unknown cover"]["To paving"],) == about(0.04) and trees["To water"] is None

    names = ("Changed, ha", "Net trees, ha", "Net sealed ground, ha")
    wards = {next(iter(row.values())): row for row in sheets["By zone"]}
    assert list(wards) == ["East", "West", "All"]  # nothing is claimed of the one not examined
    assert tuple(map(wards["West"].get, names)) == about(0.918, -0.778, 0.11)
    assert tuple(map(wards["East"].get, names)) == about(0.337, -0.092, -0.035)
    assert [round(wards[name]["Examined, %"]) for name in ("West", "East")] == [100, 50]

    pivot = {tuple(row.values())[:3]: row for row in sheets["Land change"]}
    assert (pivot["East", "Trees", "Bare ground"]["Area, ha"],) == about(0.192)
    sums = [sum(row[name] for row in pivot.values()) for name in ("Area, ha", *names[1:])]
    assert tuple(sums) == about(1.255, -0.87, 0.075) == tuple(map(wards["All"].get, names))
    assert {(row["cover_before"], row["cover_after"]) for row in sheets["Ground"]} == {
        (was, became) for _, was, became in PATCHES
    }


def test_the_paper_leads_with_the_largest_and_gives_a_ward_no_captions(land):
    edit(land.result, "UPDATE tiles SET scene_before = 'a very old baseball diamond'")
    first, second, *rest = land.pages(**land.wards, units="us")
    assert land.written.headline.startswith(f"{9600 / ACRE:.1f} acres of trees became bare ground")
    assert "1 new building (1,07" in land.written.headline and "1 new pool" in land.written.headline
    assert f"−{8700 / ACRE:.1f} acres net trees" in first
    assert "West East" in first or "East West" in first  # on the map
    assert second.partition("Page 2 ")[2].startswith("Land change, in acres")
    assert re.search(r"West Trees 0\.02 1\.90 1\.92", second + rest[0])
    assert "What each cover became" in second and "leave out 0.10 acres" in second
    cards = " ".join([second, *rest]).partition("Pictures of each")[2]
    assert "trees to bare ground 1.9 acres" in cards
    assert "baseball" not in cards and "Caption" not in cards


def test_buildings_lead_where_no_one_change_of_ground_is_larger(land):
    land.draw("changes", pixel_box(400, 170, 880, 254), kind="appeared")  # 1.01 ha, of 2.3
    land.sheets(**land.wards)
    assert land.written.headline.startswith("Change in 2 wards: 2 new buildings")
    assert "Also, 0.96 ha of trees became bare ground" in land.written.headline


def test_a_site_is_not_passed_off_as_the_ward_of_its_building(land):
    (site,) = land.sheets(**land.wards | {"per_zone": False})["List"]
    assert site["Ward"] == "West; East" and (site["Area, ha"],) == about(1.255)


def test_change_outside_the_wards_is_no_ward(land):
    zones = write_vector(land.folder / "west.gpkg", [pixel_box(0, 0, 384, 256)], ward=["West"])
    sheets = land.sheets(**land.wards | {"zones": zones})
    assert "Also found in 1 ward and elsewhere: " in land.written.headline
    assert [row["Ward"] for row in sheets["By zone"]] == ["West", "Outside the wards", "All"]


def test_a_tile_under_another_site_s_patch_is_no_site_of_its_own(town):
    for layer in ("changes", "ground"):
        edit(town.result, f"DELETE FROM {layer}")
    edit(town.result, "UPDATE tiles SET status = 'unchanged' WHERE tile_id = 2")
    edit(town.result, "UPDATE tiles SET site_id = tile_id, review = 'accepted' WHERE tile_id <> 2")
    assert [row["summary"] for row in town.rows()] == ["Change without outlines"] * 2
    corners = [(0, 0, 200, 200), (0, 0, 600, 10)]
    town.draw("ground", shapely.union_all([pixel_box(*box) for box in corners]))
    assert [row["summary"] for row in town.rows()] == ["1.1 ha of ground changed"]


def test_buildings_lead_where_they_are_larger(town):
    edit(town.result, "UPDATE ground SET review = 'rejected'")
    town.draw("ground", pixel_box(0, 200, 40, 240), cover_before="trees", cover_after="paved")
    town.rows()
    assert re.fullmatch(
        r"Change at 1 site: 6 new .*\. Also, 400 m² of trees became paving\.", town.written.headline
    )


def test_a_filter_on_cover_leaves_the_net_figures_whole(land):
    sheets = land.sheets(
        **land.wards, cover_before="Trees, vegetation", cover_after="paved,building"
    )
    pairs = {(row["From"], row["To"]) for row in sheets["Land change"]}
    assert pairs == {("Trees", "Buildings"), ("Grass or crops", "Paving")}
    facts = {row["fact"]: row["value"] for row in sheets["Summary"]}
    assert facts["Listed"] == "only change from trees, grass or crops to paving, buildings"
    assert facts["Net trees"] == "−0.87 ha"
    assert [row["summary"] for row in land.rows(**land.parcels, cover_after="pool")] == [
        "1 new pool, 50 m²"
    ]


def test_hiding_what_is_permitted_leaves_the_net_figures_whole(land):
    known = write_vector(land.folder / "felling.gpkg", [pixel_box(*PATCHES[0][0])])
    sheets = land.sheets(known=known, hide_known=True)
    assert "Bare ground" not in [row["To"] for row in sheets["Land change"]]
    assert {"fact": "Net trees", "value": "−0.87 ha"} in sheets["Summary"]


def test_a_filter_that_cannot_work_is_refused(town):
    edit(town.result, "UPDATE changes SET cover_before = 'trees'")
    with pytest.raises(InputError, match="--cover-after road is no class.*building, paved"):
        town.rows(cover_after="road")
    for layer in ("changes", "ground"):
        edit(town.result, f"UPDATE {layer} SET cover_before = NULL, cover_after = NULL")
    with pytest.raises(InputError, match="no land cover"):
        town.rows(cover_after="paved")
    assert "Land change" not in town.sheets()


def test_a_class_of_a_model_s_own_is_summed_like_any_other(land):
    land.draw("ground", pixel_box(300, 200, 340, 240), cover_before="trees", cover_after="solar")
    (trees, _) = land.sheets(cover_after="solar")["From and to"]
    assert (trees["To solar"],) == about(0.04)


def test_an_audit_stands_beside_the_totals(result):
    def first_words():
        changecap.report(result, result.with_suffix(".html"), overwrite=True, max_cards=0)
        return result.with_suffix(".html").read_text("utf-8").partition("</header>")[0]

    assert "audit" not in first_words()
    quiet = [tile["fid"] for tile in rows(result) if tile["status"] == "unchanged"]
    for fid, verdict in zip(quiet, ["missed", *["accepted"] * 3], strict=False):
        edit(result, "UPDATE tiles SET review = ? WHERE fid = ?", verdict, fid)
    assert re.search(r"1 of 4 tiles .*: 25% \(95% interval 5% to 70%\)", first_words())
