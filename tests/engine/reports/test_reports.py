"""What reports list: reviews, edits, formats, and the files that they are made from."""

import json
import os
import shutil
from urllib.parse import parse_qs, urlsplit

import numpy as np
import openpyxl
import pytest
import shapely

import changecap
from changecap.errors import InputError, OutputError
from changecap.imagery.projection import WGS84, project, project_shapes
from changecap.reports.tables import _in_degrees
from tests.helpers import CRS, ROOT, edit, pixel_box, rows, write_raster, write_shapes
from tests.town import BUILT, CHANGED, picture

NOTE = '=1+1 <script>alert("x")</script> Łódź 新建 & <b>'
RELEASED_COLUMNS = (
    "site caption caption_source scene_before scene_after score changed_m2 footprints "
    "appeared_m2 removed_m2 altered_m2 latitude longitude review review_note zone_id known tile_ids"
).split()


def fid_of(town, house):
    centre = pixel_box(*BUILT[house]).centroid
    return next(row["fid"] for row in rows(town.result, "changes") if row["shape"].contains(centre))


def test_all_tables_hold_the_same_sites(town):
    (site,) = town.rows()
    assert list(site)[: len(RELEASED_COLUMNS)] == RELEASED_COLUMNS
    assert (site["tile_ids"], site["footprints"], site["review"]) == ("1 2 3", "7", "unreviewed")
    assert int(site["site_id"]) == rows(town.result, "sites")[0]["site_id"]
    total = sum(row["area_m2"] for row in rows(town.result, "changes"))
    assert float(site["changed_m2"]) == pytest.approx(total, abs=0.1)
    assert (site["before_image"], site["after_image"]) == ("before.tif", "after.tif")
    (feature,) = json.loads(town.write("geojson").read_text("utf-8"))["features"]
    shape = shapely.geometry.shape(feature["geometry"])
    assert shape.contains(shapely.Point(float(site["longitude"]), float(site["latitude"])))
    ground = project_shapes(shape, "EPSG:4326", CRS)
    assert ground.hausdorff_distance(pixel_box(0, 0, 768, 256)) < 0.05
    sheets = town.sheets()
    assert feature["properties"]["summary"] == sheets["Sites"][0]["summary"] == site["summary"]
    assert len(sheets["Footprints"]) == 7
    facts = {row["fact"]: row["value"] for row in sheets["Summary"]}
    assert "after.tif" in facts["After"] and facts["Result"] == "town.gpkg"
    assert "A stand-in for tests." in facts["Change model"] and "Scene model" not in facts


def test_reviews_count(town):
    edit(town.result, "UPDATE tiles SET review = 'rejected' WHERE tile_id = 1")
    for house, verdict in (("no permit", "accepted"), ("2 m over the line", "check")):
        edit(
            town.result, "UPDATE changes SET review = ? WHERE fid = ?", verdict, fid_of(town, house)
        )
    parcels = town.by_parcel()
    assert {pin: row["review"] for pin, row in parcels.items()} == {
        "00003": "accepted",
        "00004": "check",
        **dict.fromkeys(("00006", "00007", "00020"), "unreviewed"),
    }
    assert list(town.by_parcel(accepted_only=True)) == ["00003"]
    assert "Review needs a visit" in " ".join(town.pages(**town.parcels))
    edit(town.result, "UPDATE changes SET score = 0.6 WHERE fid = ?", fid_of(town, "no permit"))
    assert sorted(town.by_parcel(min_score=0.65)) == ["00004", "00006", "00007", "00020"]


def test_a_building_that_parcel_lines_cut_counts_once(town):
    sheets = town.sheets(**town.parcels)
    assert len(sheets["Footprints"]) == 8  # the terrace has a row on each parcel
    assert "6 new buildings" in town.written.headline


def test_a_missed_tile_is_listed_with_the_reviewer_s_words(result):
    edit(result, "UPDATE tiles SET review = 'missed', review_caption = 'a barn' WHERE tile_id = 1")
    changecap.report(result, result.with_suffix(".geojson"), accepted_only=True)
    (feature,) = json.loads(result.with_suffix(".geojson").read_text("utf-8"))["features"]
    site = feature["properties"]
    assert (site["tile_ids"], site["caption"], site["review"]) == ("1", "a barn", "missed")


def test_drawn_outlines_and_ground_are_reported_as_they_are_now(town):
    town.draw("changes", pixel_box(16, 160, 36, 180), kind="appeared")
    town.draw("ground", pixel_box(324, 140, 380, 240))
    parcels = town.by_parcel(min_score=0.5)
    assert parcels["00012"]["summary"] == "1 new building, 100 m²"
    assert parcels["00012"]["review"] == "accepted"
    assert parcels["00017"]["summary"] == "1,400 m² of ground changed"
    assert list(parcels)[-1] == "00017" and "00017" not in town.by_parcel(buildings_only=True)
    assert town.sheets()["Ground"][0]["area_m2"] == 1400
    assert "1 outline drawn by a reviewer" in " ".join(town.pages(**town.parcels))


def test_an_outline_with_a_stray_spike_meets_a_permit(town):
    corners = [(16, 160), (36, 160), (36, 180), (60, 180), (36, 180), (16, 180)]
    spiked = shapely.Polygon([pixel_box(x, y, x, y).bounds[:2] for x, y in corners])
    assert shapely.make_valid(spiked).geom_type == "GeometryCollection"
    town.draw("changes", spiked, kind="appeared")
    known = write_shapes(town.folder / "p.geojson", [pixel_box(20, 164, 24, 168).centroid])
    footprints = town.sheets(known=known)["Footprints"]
    assert [row["area_m2"] for row in footprints if row["known"]] == [100]


def test_a_format_1_result_is_reported_whole_and_left_alone(tmp_path):
    old = shutil.copy(ROOT / "tests" / "data" / "format-1.gpkg", tmp_path)
    with open(old, "rb") as file:
        stored = file.read()
    changecap.report(old, tmp_path / "r.xlsx")
    listed = list(openpyxl.load_workbook(tmp_path / "r.xlsx")["Footprints"].values)[1:]
    standing = [row for row in rows(old, "changes") if row["outcome"] != "rejected"]
    assert standing and sorted(row[0] for row in listed) == [row["change_id"] for row in standing]
    with open(old, "rb") as file:
        assert file.read() == stored


def test_notes_stay_text_in_every_format(town):
    edit(town.result, "UPDATE tiles SET review_note = ? WHERE tile_id = 3", NOTE)
    assert town.rows()[0]["review_note"] == f"'{NOTE}"
    book = openpyxl.load_workbook(town.write("xlsx", title="=2+2\x07"))
    cells = [cell for sheet in book for line in sheet.rows for cell in line]
    assert {NOTE, "=2+2 "} <= {cell.value for cell in cells}
    assert all(cell.data_type != "f" for cell in cells)
    text = " ".join(town.pages(title="<i>Año"))
    assert all(part in text for part in ("<i>Año", "<script>", "Łódź", "新建"))


def test_the_workbook_opens_on_a_plain_list(town):
    edit(
        town.result, "UPDATE changes SET review = 'check' WHERE fid = ?", fid_of(town, "no permit")
    )
    book = openpyxl.load_workbook(town.write("xlsx", **town.job, zone_columns="OWNER", sort="zone"))
    released = ["Sites", "Footprints", "Zones", "Permits", "Unmatched permits", "Summary"]
    assert book.sheetnames[:6] == released and book.active.title == "List"
    heading, *lines = book.active.rows
    names = ["Parcel", "Address", "What changed", "Area, m²", "Permit", "Verdict", "Map", "OWNER"]
    assert [cell.value for cell in heading[:8]] == names
    assert [line[0].value for line in lines] == CHANGED
    _, address, what, area, permit, verdict, place, owner, *_ = lines[3]
    assert [cell.value for cell in (address, what, permit, verdict, owner)] == [
        *("4 Cañon Rd", "1 new building", "No permit on file", "Needs a visit", "Owner 3")
    ]
    assert area.value == pytest.approx(book["Sites"]["G5"].value, abs=0.1)
    assert area.number_format == "#,##0"
    lon, lat = project(*pixel_box(*BUILT["no permit"]).centroid.coords[0], CRS, WGS84)
    link = parse_qs(urlsplit(place.hyperlink.target).query)
    assert (float(*link["mlat"]), float(*link["mlon"])) == pytest.approx(
        np.array([lat, lon]), abs=2e-5
    )
    assert lines[0][4].value.startswith("Permitted: New house")


def test_the_list_is_by_parcel_even_where_cards_are_by_site(town):
    sheets = town.sheets(**town.parcels | {"per_zone": False})
    assert len(sheets["Sites"]) == 1 and sorted(row["Parcel"] for row in sheets["List"]) == CHANGED


def test_us_units(town):
    row = town.by_parcel(units="us")["00000"]
    assert int(row["changed_sqft"]) == pytest.approx(float(row["changed_m2"]) * 10.7639, abs=1)
    assert row["summary"] == f"1 new building, {int(row['changed_sqft']):,} sq ft"


def test_sorting(town):
    assert list(town.by_parcel(sort="zone")) == CHANGED
    assert next(iter(town.by_parcel(sort="area"))) == "00003"


def test_moved_or_replaced_imagery_is_noticed(stand_in, tmp_path, out):
    images = [write_raster(tmp_path / name, picture()) for name in ("a.tif", "b.tif")]
    changecap.caption(*images, out, model=stand_in, scenes="none")

    def warnings(**options):
        written = changecap.report(out, tmp_path / "r.html", overwrite=True, **options)
        assert written.headline == "No change was found."
        return " ".join(written.warnings)

    assert warnings() == ""
    moved = images[0].rename(tmp_path / "c.tif")
    assert "a.tif has moved" in warnings() and warnings(before=moved) == ""
    write_raster(images[1], picture(*BUILT.values()))
    assert "no pictures of “After”" in warnings(before=moved) and "b.tif" in warnings(before=moved)
    with pytest.raises(InputError, match="--overwrite"):
        changecap.report(out, tmp_path / "r.html")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on a file's size to set")
@pytest.mark.parametrize("suffix", ["xlsx", "pdf", "html", "csv"])
def test_a_full_disk_leaves_the_old_report(town, suffix, monkeypatch):
    import resource

    from changecap.reports import writing

    old = town.write(suffix, **town.parcels).read_bytes()
    limits, build = resource.getrlimit(resource.RLIMIT_FSIZE), writing.build_report

    def build_then_fill_the_disk(*arguments):
        report = build(*arguments)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        return report

    monkeypatch.setattr(writing, "build_report", build_then_fill_the_disk)
    with pytest.raises(OutputError, match="make room"):
        try:
            town.write(suffix, **town.parcels)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (town.folder / f"report.{suffix}").read_bytes() == old
    assert not list(town.folder.glob("~*"))


def test_geojson_is_cut_at_the_antimeridian():
    across = project_shapes(shapely.box(179.999, 10, 180.001, 10.002), "EPSG:4326", "EPSG:32660")
    assert [
        part.bounds[2] - part.bounds[0] for part in _in_degrees(across, "EPSG:32660").geoms
    ] == pytest.approx([0.001] * 2, abs=1e-6)
