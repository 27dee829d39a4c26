"""Vector files land in their right place, or are refused."""

import zipfile

import numpy as np
import pyogrio.raw
import pytest
import shapely

import changecap
from changecap.errors import VectorError
from changecap.imagery.grid import Grid
from changecap.imagery.projection import WGS84, project_shapes
from changecap.vectors.placing import read_features, tiles_entered
from tests.helpers import CRS, NORTH, WEST, pixel_box, rows
from tests.town import CHANGED, LOTS, write_parcels, write_vector

GROUND = pixel_box(0, 0, 768, 256)
STATE_PLANE = "EPSG:2277"
pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


def without_crs(path, shapes, crs):
    return write_vector(path, project_shapes(np.array(shapes), CRS, crs), None)


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
@pytest.mark.parametrize("crs", [CRS, WGS84])
def test_a_file_without_a_crs_is_placed_aloud(tmp_path, name, crs):
    features = read_features(without_crs(tmp_path / name, LOTS[:1], crs), CRS, GROUND)
    assert features.shapes[0].hausdorff_distance(LOTS[0]) < 0.01
    assert "names no CRS" in features.warnings[0]


def test_a_file_in_an_unknown_crs_is_refused_until_it_is_named(town):
    zones = without_crs(town.folder / "a.shp", LOTS, STATE_PLANE)
    with pytest.raises(VectorError, match="names no CRS.*--zones-crs"):
        town.rows(zones=zones)
    assert len(town.rows(zones=zones, zones_crs=STATE_PLANE, per_zone=True)) == len(CHANGED)


@pytest.mark.parametrize("option", ["aoi", "exclude"])
def test_areas_without_a_crs(town, stand_in, option, out):
    def changed(crs):
        area = without_crs(town.folder / f"{crs[5:]}.shp", [pixel_box(1, 1, 255, 255)], crs)
        images = town.source / "before.tif", town.source / "after.tif"
        changecap.caption(*images, out, model=stand_in, scenes="none", **{option: area})
        return {row["tile_id"] for row in rows(out, "changes")}

    with pytest.raises(VectorError, match="names no CRS"):
        changed(STATE_PLANE)
    assert changed(WGS84) == ({1} if option == "aoi" else {2, 3})


def test_a_zip_with_a_folder(town):
    write_parcels(town.folder / "p.shp")
    with zipfile.ZipFile(town.folder / "export.zip", "w") as archive:
        archive.writestr("__MACOSX/export/._p.shp", "")
        for part in town.folder.glob("p.*"):
            archive.write(part, f"export/{part.name}")
    assert sorted(town.by_parcel(zones=town.folder / "export.zip")) == CHANGED


def test_a_drawing_s_closed_outlines_are_named_by_their_labels(town):
    entities = []
    for number, lot in enumerate(LOTS):
        corners = [f"10\n{x}\n20\n{y}" for x, y in lot.exterior.coords[:4]]
        entities += ["0\nLWPOLYLINE\n8\nLots\n90\n4\n70\n1", *corners]
        label = f"10\n{lot.centroid.x}\n20\n{lot.centroid.y}\n40\n2\n1\n{number:05d}"
        entities.append(f"0\nTEXT\n8\nLabels\n{label}")
    drawing = town.folder / "lots.dxf"
    drawing.write_text("\n".join(["0\nSECTION\n2\nENTITIES", *entities, "0\nENDSEC\n0\nEOF\n"]))
    assert sorted(town.by_parcel(zones=drawing, zone_field="")) == CHANGED


def test_long_integer_ids_survive_a_gap(tmp_path):
    ids, gaps = np.array([12345678901234567, 0]), np.array([False, True])
    wkb, kind = shapely.to_wkb(LOTS[:2]), {"geometry_type": "Polygon", "crs": CRS}
    for name in ("a.gpkg", "a.shp"):
        pyogrio.raw.write(tmp_path / name, wkb, [ids], ["PIN"], field_mask=[gaps], **kind)
        columns = read_features(tmp_path / name, CRS, fields=bool).columns
        assert columns == {"PIN": ["12345678901234567", ""]}


def test_many_shapes_enter_the_tiles_that_their_union_does():
    grid, random = Grid(CRS, WEST, NORTH, 0.5, 0.5, 30, 30), np.random.default_rng(0)
    centres = shapely.points((WEST, NORTH - 4000) + 4000 * random.random((60, 2)))
    shapes = shapely.buffer(centres, [*random.uniform(1, 150, 59), 700])
    shapes[0], ground = pixel_box(256, 256, 512, 512), pixel_box(0, 0, 7000, 7000)
    expected = grid.tiles_in(shapely.union_all(shapes) & ground)
    assert tiles_entered(grid, shapes, ground).tolist() == expected.tolist()
