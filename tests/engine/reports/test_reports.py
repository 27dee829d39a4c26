import csv
import json
import shutil

import openpyxl
import pyogrio
import pypdf
import pytest
import shapely

import changecap
from changecap.errors import InputError
from changecap.imagery.projection import project_shapes
from changecap.reports.tables import _in_degrees
from tests.helpers import CRS, edit, pixel_box, rows, write_shapes

NOTE = '=1+1 <script>alert("x")</script> Łódź 新建 & <b>'


def table(result, **options):
    path = changecap.report(result, result.with_suffix(".csv"), overwrite=True, **options).output
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def tile_ids(result, **options):
    return sorted(int(n) for row in table(result, **options) for n in row["tile_ids"].split())


def pdf_text(result, **options):
    path = changecap.report(result, result.with_suffix(".pdf"), overwrite=True, **options).output
    return "\n".join(page.extract_text() for page in pypdf.PdfReader(path).pages)


def test_all_tables_hold_the_same_sites(result):
    sites = table(result, sort="area")
    assert [(s["site"], s["tile_ids"], s["caption_source"]) for s in sites] == [
        ("1", "3 4 7", "machine-written"),
        ("2", "9", "machine-written"),
    ]
    assert sum(float(s["changed_m2"]) for s in sites) == pytest.approx(
        sum(f["area_m2"] for f in rows(result, "changes")), abs=0.2
    )
    changecap.report(result, result.with_suffix(".geojson"), sort="area")
    features = json.loads(result.with_suffix(".geojson").read_text("utf-8"))["features"]
    assert [f["properties"]["caption"] for f in features] == [s["caption"] for s in sites]
    shape = shapely.geometry.shape(features[1]["geometry"])
    assert shape.contains(shapely.Point(float(sites[1]["longitude"]), float(sites[1]["latitude"])))
    assert (
        project_shapes(shape, "EPSG:4326", CRS).hausdorff_distance(pixel_box(0, 512, 256, 768))
        < 0.05
    )
    changecap.report(result, result.with_suffix(".xlsx"), sort="area")
    assert [
        line[1] for line in openpyxl.load_workbook(result.with_suffix(".xlsx"))["Sites"].values
    ][1:] == [s["caption"] for s in sites]


def test_reviews_count(result):
    edit(result, "UPDATE tiles SET review = 'rejected' WHERE tile_id = 4")
    edit(
        result,
        "UPDATE tiles SET review = 'accepted', review_caption = 'a barn went' WHERE tile_id = 9",
    )
    edit(result, "UPDATE tiles SET review = 'missed' WHERE tile_id = 1")
    edit(
        result,
        "UPDATE changes SET review = 'rejected' WHERE fid = (SELECT min(fid) FROM changes WHERE "
        "tile_id = 3)",
    )
    kept = [f for f in rows(result, "changes") if f["tile_id"] != 4 and not f["review"]]
    sites = {site["tile_ids"]: site for site in table(result)}
    assert set(sites) == {"3 7", "9", "1"}
    assert sum(int(site["footprints"]) for site in sites.values()) == len(kept)
    assert (sites["9"]["caption"], sites["9"]["review"], sites["1"]["review"]) == (
        "a barn went",
        "accepted",
        "missed",
    )
    assert tile_ids(result, accepted_only=True) == [1, 9]
    edit(result, "UPDATE tiles SET change_score = 0.6 WHERE tile_id = 7")
    assert tile_ids(result, min_score=0.65) == [1, 3, 9]


def test_notes_stay_text_in_every_format(result):
    edit(result, "UPDATE tiles SET review_note = ? WHERE tile_id = 9", NOTE)
    assert f"'{NOTE}" in [site["review_note"] for site in table(result)]
    changecap.report(result, result.with_suffix(".xlsx"), title="=2+2")
    cells = [
        cell
        for sheet in openpyxl.load_workbook(result.with_suffix(".xlsx"))
        for line in sheet.rows
        for cell in line
    ]
    assert {NOTE, "=2+2"} <= {cell.value for cell in cells} and all(
        cell.data_type != "f" for cell in cells
    )
    text = pdf_text(result, title="<i>Año", max_cards=2)
    assert all(part in text for part in ("<i>Año", "<script>", "Łódź", "新建", "research use only"))


def test_the_page_works_in_a_browser(result):
    from playwright.sync_api import sync_playwright

    browser = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or pytest.skip("there is no Chromium")
    )
    edit(result, "UPDATE tiles SET review_note = ? WHERE tile_id = 9", NOTE)
    changecap.report(result, result.with_suffix(".html"), title=NOTE, sort="area")
    with sync_playwright() as playwright:
        page, surprises = playwright.chromium.launch(executable_path=browser).new_page(), []
        for event in ("dialog", "pageerror"):
            page.on(event, lambda what: surprises.append(what))
        page.on(
            "request", lambda request: request.url.startswith("http") and surprises.append(request)
        )
        page.goto(result.with_suffix(".html").as_uri())
        assert page.inner_text("h1") == NOTE
        page.click(".marker[href='#site-2']")
        assert NOTE in page.inner_text("article:target")
        picture = page.locator("#site-2 figure > svg").nth(1)
        after = picture.screenshot()
        page.locator("#site-2 .slider").fill("100")
        assert picture.screenshot() != after
        page.fill("#search", "ŁODZ")
        assert (
            page.locator("article:visible").count() == 1 and page.inner_text("#shown") == "1 of 2"
        )
        page.fill("#search", "")
        page.select_option("#kind", "appeared")
        assert page.locator("article:visible").get_attribute("id") == "site-1"
    assert not surprises


def test_zones_share_out_the_area(result, tmp_path):
    shapes = [
        pixel_box(0, 0, 700, 768),
        pixel_box(700, 0, 1024, 300),
        pixel_box(700, 300, 1024, 768),
        pixel_box(2000, 0, 2100, 9),
    ]
    wards = [project_shapes(shape, CRS, "EPSG:4326") for shape in shapes]
    zones = write_shapes(
        tmp_path / "w.geojson", wards, "EPSG:4326", [{"Ward": f"W{n}"} for n in (10, 2, 3, 4)]
    )
    assert [site["zone_id"] for site in table(result, zones=zones, per_zone=True, sort="zone")] == [
        "W2",
        "W3",
        "W10",
    ]
    layers = tmp_path / "result.csv.zones.gpkg"
    sums = pyogrio.raw.read(layers, "zones", columns=["changed_m2"])[3][0]
    footprints = shapely.union_all([f["shape"] for f in rows(result, "changes")])
    assert list(sums) == pytest.approx([(footprints & shape).area for shape in shapes], abs=0.5)
    assert set(pyogrio.raw.read(layers, "changes", columns=["zone_id"])[3][0]) == {
        "W2",
        "W3",
        "W10",
    }
    assert "W10" in pdf_text(result, zones=zones)
    with pytest.raises(InputError, match="no field parcel.*Ward"):
        table(result, zones=zones, zone_field="parcel")


def test_known_changes_can_be_hidden(result, tmp_path):
    footprints = rows(result, "changes")
    house = next(f for f in footprints if f["tile_id"] == 3)
    known = write_shapes(
        tmp_path / "permits.geojson", [pixel_box(0, 512, 256, 768), house["shape"].centroid]
    )
    assert {site["tile_ids"]: site["known"] for site in table(result, known=known)} == {
        "9": "yes",
        "3 4 7": "partly",
    }
    (rest,) = table(result, known=known, hide_known=True)
    assert int(rest["footprints"]) == sum(f["tile_id"] != 9 for f in footprints) - 1


def test_left_out_cards_are_counted(result):
    assert "1 site left out" in pdf_text(result, max_cards=1)


def test_no_change_and_moved_imagery_still_report(pair, tmp_path, out):
    copies = [shutil.copy(pair[1], tmp_path / name) for name in ("a.tif", "b.tif")]
    changecap.caption(*copies, out, scenes="none")
    assert "No change was found" in pdf_text(out) and table(out) == []
    copies[0].unlink()
    assert "a.tif has moved" in changecap.report(out, tmp_path / "r.html").warnings[0]
    assert changecap.report(out, tmp_path / "r.html", overwrite=True, before=pair[1]).warnings == []
    with pytest.raises(InputError, match="--overwrite"):
        changecap.report(out, tmp_path / "r.html")


def test_geojson_is_cut_at_the_antimeridian():
    across = project_shapes(shapely.box(179.999, 10, 180.001, 10.002), "EPSG:4326", "EPSG:32660")
    assert [
        part.bounds[2] - part.bounds[0] for part in _in_degrees(across, "EPSG:32660").geoms
    ] == pytest.approx([0.001] * 2, abs=1e-6)
