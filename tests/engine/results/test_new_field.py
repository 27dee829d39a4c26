"""Adds a field to a copy of the engine, as docs/development.md says to."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import shapely

from changecap.imagery.grid import Grid
from changecap.outlines.footprints import Footprint
from changecap.resultfile.schema import FORMAT_VERSION
from changecap.results.geopackage import write_result
from tests.helpers import ROOT

_USE_IT = """
import json, sys, shapely, changecap
from changecap.resultfile import editing
from changecap.results.reading import Result
from changecap.results.shapes import ShapelyGeometry, to_wkb

before, after, model, old = sys.argv[1:]
run = lambda name, **more: changecap.caption(
    before, after, name, model=model, scenes="none", device="cpu", **more
)
values = lambda name: [[row["origin"], row["height_m"]] for row in Result(name).rows("changes")]
run("first.gpkg")
found = {"written": values("first.gpkg"), "old": values(old)}

file = editing.ResultFile("first.gpkg", ShapelyGeometry())
row = file.rows("changes", wkb=True)[0]
shape = shapely.from_wkb(row["wkb"])
west, south, east, north = shape.bounds
half = shapely.box(west, south, (west + east) / 2, north)
file.save(editing.split("changes", row, [to_wkb(shape & half), to_wkb(shape - half)]), "Ann")
run("second.gpkg", reviews_from="first.gpkg")
print(json.dumps(found | {"split": values("first.gpkg"), "carried": values("second.gpkg")}))
"""


def _edit(path, old, new):
    text = path.read_text("utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), "utf-8")


def test_a_new_field_is_written_migrated_split_and_carried(pair, stand_in, tmp_path):
    engine = shutil.copytree(ROOT / "engine" / "changecap", tmp_path / "changecap")
    shutil.copy(ROOT / "metadata.txt", engine)
    schema, version = engine / "resultfile" / "schema.py", FORMAT_VERSION + 1
    _edit(schema, f"FORMAT_VERSION = {FORMAT_VERSION}", f"FORMAT_VERSION = {version}")

    declaration = f"    height_m: Annotated[Optional[float], Field(Role.CARRIED, since={version})]"
    _edit(schema, "\n\nclass Site(", f"{declaration}\n\nclass Site(")
    _edit(engine / "outlines" / "footprints.py", "caption, {},", 'caption, {"height_m": 7.5},')

    old = shutil.copy(ROOT / "tests" / "data" / "format-1.gpkg", tmp_path)
    command = [sys.executable, "-c", _USE_IT, *map(os.fspath, (*pair, stand_in, old))]
    printed = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout
    found = json.loads(printed)
    assert {tuple(row) for row in found["written"]} == {("model", 7.5)}
    assert {height for _, height in found["old"]} == {None}
    assert found["split"] == found["carried"] == [*found["written"], ["reviewer", 7.5]]


def test_a_misspelt_field_is_not_dropped_silently(out):
    house = Footprint(shapely.box(0, 0, 9, 9), 1, "appeared", 0.9, 20, "", {"hieght_m": 7.5})
    with pytest.raises(KeyError, match="hieght_m"):
        write_result(
            out, list, Grid(None, 0, 0, 1, 0.5, 1, 1), {"task": "caption"}, changes=[house]
        )
