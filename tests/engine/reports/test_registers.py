"""Registers and parcels in the forms that offices and public sources publish."""

import gzip
import json
import zipfile

import numpy as np
import pytest
import shapely
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from changecap.errors import VectorError
from changecap.imagery.projection import WGS84, project_shapes
from changecap.vectors import files
from changecap.vectors.filters import Where
from changecap.vectors.placing import read_features
from changecap.vectors.register import read_register
from tests.helpers import CRS, pixel_box
from tests.town import BUILT, CHANGED, LOTS, write_table, write_vector

GROUND = pixel_box(0, 0, 768, 256)
HOUSES = [pixel_box(*box) for box in BUILT.values()]
IN_DEGREES = project_shapes(np.array([*HOUSES, LOTS[20]]), CRS, WGS84)


def read(path, **options):
    batches = list(read_register(path, CRS, GROUND, **options))
    shapes = np.concatenate([batch.shapes for batch in batches])
    return shapes, " ".join(warning for batch in batches for warning in batch.warnings)


def zipped(path):
    with zipfile.ZipFile(path.with_name(f"{path.name}.zip"), "w") as archive:
        archive.write(path, f"export/{path.name}")
        archive.writestr("export/licence.txt", "Free to use.")
        archive.writestr("export/metadata.xml", "<about/>")
    return path.with_name(f"{path.name}.zip")


def geojson_lines(folder):
    features = (
        {"type": "Feature", "properties": {}, "geometry": s.__geo_interface__}
        for s in IN_DEGREES[:6]
    )
    (folder / "b.csv.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, features)).encode()))
    return folder / "b.csv.gz"


def gzipped_table(folder):
    rows = [[*shape.centroid.coords[0], shape.wkt] for shape in IN_DEGREES[:6]]
    table = write_table(folder / "b.csv", [["longitude", "latitude", "geometry"], *rows])
    (folder / "b.csv.gz").write_bytes(gzip.compress(table.read_bytes()))
    return folder / "b.csv.gz"


def geoparquet(folder):
    wkb = Array(shapely.to_wkb(IN_DEGREES[:6]).tolist(), DataType.binary())
    table = Table.from_pydict({"geometry": wkb, "height": Array([4.5] * 6, DataType.float64())})
    geo = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}
    write_parquet(table, folder / "b.parquet", key_value_metadata={"geo": json.dumps(geo)})
    return folder / "b.parquet"


def osm(folder):
    nodes, ways = [], []
    for number, shape in enumerate(IN_DEGREES, 1):
        ids = [10 * number + n for n in range(4)]
        corners = zip(ids, shape.exterior.coords, strict=False)
        nodes += [f'<node id="{n}" lon="{x}" lat="{y}"/>' for n, (x, y) in corners]
        tag = '<tag k="building" v="hut"/>' if number < 7 else '<tag k="landuse" v="grass"/>'
        refs = "".join(f'<nd ref="{n}"/>' for n in (*ids, ids[0]))
        ways.append(f'<way id="{number}">{refs}{tag}</way>')
    (folder / "b.osm").write_text(f'<osm version="0.6">{"".join(nodes + ways)}</osm>')
    return folder / "b.osm"


def gml(folder):
    """Each has a label point, before its boundary or after it."""
    members = []
    for number, house in enumerate(HOUSES):
        ring = " ".join(f"{x} {y}" for x, y in house.exterior.coords)
        parts = [
            f'<a:boundary><gml:Polygon srsName="{CRS}"><gml:exterior><gml:LinearRing><gml:posList>'
            f"{ring}</gml:posList></gml:LinearRing></gml:exterior></gml:Polygon></a:boundary>",
            f'<a:label><gml:Point srsName="{CRS}"><gml:pos>{house.centroid.x} {house.centroid.y}'
            "</gml:pos></gml:Point></a:label>",
        ]
        body = "".join(parts if number % 2 else parts[::-1])
        members.append(
            f'<gml:featureMember><a:Lot gml:id="l{number}">{body}</a:Lot></gml:featureMember>'
        )
    spaces = 'xmlns:gml="http://www.opengis.net/gml" xmlns:a="urn:example"'
    (folder / "b.gml").write_text(
        f"<a:FeatureCollection {spaces}>{''.join(members)}</a:FeatureCollection>"
    )
    return folder / "b.gml"


def layers_of_many_themes(folder):
    for name, shapes in (("landuse_a", LOTS), ("buildings_a", HOUSES)):
        write_vector(folder / f"{name}.shp", shapes)
    with zipfile.ZipFile(folder / "b.zip", "w") as archive:
        for part in folder.glob("*_a.*"):
            archive.write(part, part.name)
    return folder / "b.zip"


@pytest.mark.parametrize("in_zip", [False, True])
@pytest.mark.parametrize(
    "form", [geojson_lines, gzipped_table, geoparquet, osm, gml, layers_of_many_themes]
)
def test_every_form_gives_the_houses_and_leaves_no_file(tmp_path, form, in_zip):
    path = zipped(form(tmp_path)) if in_zip else form(tmp_path)
    before = set(tmp_path.iterdir())
    shapes, _ = read(path)
    assert len(shapes) == 6 and shapely.hausdorff_distance(shapes, HOUSES).max() < 0.05
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("name", ["b.zip", "b.csv.gz", "b.parquet", "b.gml"])
def test_a_damaged_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"not what its name says")
    with pytest.raises(VectorError, match="that can be read"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["b.gpkg", "b.shp", "b.geojson"])
def test_batches_hold_each_row_once(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "_BATCH", 3)
    path = write_vector(tmp_path / name, HOUSES, n=list("abcdef"))
    batches = list(read_register(path, CRS, GROUND, where="n <> 'e'"))
    assert [batch.columns["n"] for batch in batches] == [list("abc"), list("df")]
    assert [batch.row_numbers for batch in batches] == [[1, 2, 3], [4, 6]]


@pytest.mark.parametrize(
    "column",
    [{"status": ["Demolished", *["In use"] * 5]}, {"DEMO_DATE": ["2019-03-01", *[""] * 5]}],
)
def test_demolished_buildings_are_set_aside_unless_the_filter_decides(tmp_path, column):
    path, (name,) = write_vector(tmp_path / "b.gpkg", HOUSES, **column), column
    shapes, warnings = read(path)
    assert shapely.equals(shapes, HOUSES[1:]).all() and f"The field {name}" in warnings
    shapes, warnings = read(path, where=f"{name} <> 'x'")
    assert len(shapes) == 6 and not warnings


def test_a_status_in_codes_is_named(tmp_path):
    path = write_vector(tmp_path / "b.gpkg", HOUSES, STATUS=["1007", *["1004"] * 5])
    shapes, warnings = read(path)
    assert len(shapes) == 6 and "STATUS" in warnings
    assert len(read(path, where="status = 1004")[0]) == 5


def test_land_is_told_by_the_buildings_in_it(town):
    estate = pixel_box(0, 0, 500, 128)
    shapes, warnings = read(write_vector(town.folder / "both.gpkg", [estate, *HOUSES]))
    assert len(shapes) == 6 and "taken for land" in warnings
    found = town.by_parcel(register=write_vector(town.folder / "land.gpkg", [estate]))
    assert found["00000"]["register"] == "new" and "taken for land" in town.warnings
    facts = dict(town.written.input_facts)
    assert facts["Register rows"] == "1 in land.gpkg: 0 used, 1 set aside (land, not a building: 1)"


def test_filters_in_a_report(town):
    register = write_vector(town.folder / "r.gpkg", HOUSES, built=["1990"] * 6)
    found = town.by_parcel(
        zones_where="PIN NOT LIKE '0002%'", register=register, register_where="built > 2000"
    )
    assert sorted(filter(None, found)) == CHANGED[:-1] and found["00000"]["register"] == "new"
    assert "20 used, 4 set aside" in dict(town.written.input_facts)["Parcel rows"]


@pytest.mark.parametrize(
    ("sql", "passing"),
    [
        ("Value > 900", [1, 2]),
        ("\"Land use\" <> 'ROAD'", [2, 3]),
        ('"land use" IS NULL', [3]),
        ("PIN ILIKE '00%' AND value BETWEEN 1 AND 1000", [1, 3]),
        ("PIN IN ('007', 'it''s \"x\"')", [1]),
    ],
)
def test_what_a_filter_lets_pass(tmp_path, sql, passing):
    columns = {"PIN": ["007", "07", "008"], "Value": ["1000", "5000", "80"]}
    path = write_vector(
        tmp_path / "a.shp", LOTS[:3], **columns, **{"Land use": ["road", "x", None]}
    )
    assert read_features(path, CRS, where=Where(sql, "--w")).row_numbers == passing


@pytest.mark.parametrize(
    "sql", ["\"Statsu\" <> 'void'", "status = void", "1; DROP TABLE rows", "("]
)
def test_a_mistaken_filter_is_refused_with_the_fields(tmp_path, sql):
    path = write_vector(tmp_path / "a.gpkg", LOTS[:1], status=["void"])
    with pytest.raises(VectorError, match="--w .* cannot be applied.*fields are: status"):
        read_features(path, CRS, where=Where(sql, "--w"))
