"""Results that users have added to, or saved again with their own tools."""

import shutil
import sqlite3
import struct

import numpy as np
import pyogrio
import pytest
import shapely

from changecap.errors import OutputError, ReviewsAtRiskError
from changecap.imagery.projection import project_shapes
from changecap.pipeline.output import Output, merge
from changecap.pipeline.store import Store
from changecap.resultfile.database import FileError
from changecap.results.carrying.transfer import joined_notes
from changecap.results.reading import Result
from tests.engine.results.towns import CRS, append, box, decide, open_file, sql, write_town
from tests.helpers import rows

FEET = "EPSG:2277"


def add_field(path):
    sql(path, "ALTER TABLE sites ADD COLUMN ward TEXT")
    sql(path, "UPDATE sites SET ward = 'north' WHERE site_id = 1")


ADDITIONS = {
    "your field ward of sites": add_field,
    "1 typed caption": lambda path: sql(path, "UPDATE changes SET caption = 'a' WHERE fid = 1"),
    "your layer visits": lambda path: append(path, "visits", [box(1, 1)]),
    "your style for tiles": lambda path: sql(
        path, "INSERT INTO layer_styles (f_table_name, styleName) VALUES ('tiles', 'mine')"
    ),
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_overwrite_spares_work_that_is_no_verdict(town, addition):
    output = Output(town, "", overwrite=True, discard_reviews=False)
    output.check()
    ADDITIONS[addition](town)
    with pytest.raises(ReviewsAtRiskError, match=f"holds {addition}, which"):
        output.check()
    Output(town, "", overwrite=True, discard_reviews=True).check()


def test_layers_with_names_like_ours_outlast_a_rerun(town, out):
    names = ["changecap_notes", "layer_styles_old", "series_pairs_2020", "rtree_survey", "cover"]
    for name in names:
        append(town, name, [box(1, 1)], who=[name])
    write_town(out, earlier=[town])
    assert [pyogrio.raw.read(out, name)[3][0][0] for name in names] == names


@pytest.mark.parametrize("first", [0, 1])
def test_a_users_unmatched_reviews_makes_way_in_a_merge(town, out, tmp_path, first):
    append(town, "unmatched_reviews", [box(1, 1)], who=["Zoë"])
    bob = shutil.copy(town, tmp_path / "bob.gpkg")
    decide(town, "changes", 1, shape=box(10, 10, 22, 10))
    decide(bob, "changes", 1, "Bob", shape=box(10, 10, 24, 10))
    merged = merge([town, bob] if first else [bob, town], out)
    assert merged.unmatched == 1 and "now called unmatched_reviews_2" in merged.warnings[0]
    assert list(pyogrio.raw.read(out, "unmatched_reviews_2")[3][0]) == ["Zoë"]


def test_a_note_that_repeats_a_word_is_carried_whole(town, out):
    decide(town, "changes", 1, review_note="roof; ok; garage; ok")
    write_town(out, earlier=[town])
    assert rows(out, "changes")[0]["review_note"] == "roof; ok; garage; ok"


@pytest.mark.parametrize(
    ("ours", "theirs", "both"),
    [
        ("roof; ok", "garage; ok", "roof; ok; garage; ok"),
        ("ok", "roof; ok; garage; ok", "roof; ok; garage; ok"),
        ("seen; shed", "seen; garage", "seen; shed; garage"),
        ("shed", "", "shed"),
    ],
)
def test_two_notes_are_joined_once(ours, theirs, both):
    assert joined_notes(ours, theirs) == both
    assert {joined_notes(both, note) for note in (ours, theirs, both)} == {both}


def save_in_feet(path, copy, layers):
    """As `ogr2ogr -t_srs` does."""
    for layer in layers:
        meta, _, wkbs, values = pyogrio.raw.read(path, layer)
        options = {"layer": layer, "geometry_type": meta["geometry_type"]}
        if wkbs is not None:
            wkbs = shapely.to_wkb(project_shapes(shapely.from_wkb(wkbs), CRS, FEET))
            options["crs"] = FEET
        pyogrio.raw.write(copy, wkbs, values, meta["fields"], **options)


@pytest.mark.parametrize("whole", [True, False], ids=["every layer", "one layer"])
def test_a_result_saved_in_feet_reads_the_same_and_a_merge_puts_it_back(town, out, tmp_path, whole):
    decide(town, "changes", 1, shape=box(10, 10, 30, 10), review="accepted")
    decide(town, "changes", 3)
    decide(town, "changes", None, shape=box(300, 300))
    feet = tmp_path / "feet.gpkg"
    if not whole:
        shutil.copy(town, feet)
    save_in_feet(town, feet, pyogrio.list_layers(town)[:, 0] if whole else ["changes"])

    def said(path):
        names = ("area_m2", "tile_id", "edited", "outcome")
        return [[row[name] for name in names] for row in rows(path, "changes")]

    assert said(feet) == said(town)
    assert Result(feet).tile(1)["shape"].bounds == pytest.approx(box(0, 0, 128, 128).bounds)
    with pytest.raises(FileError, match="another CRS.*merge"):
        open_file(feet)
    merged = merge([feet, town], out)
    assert (merged.reviews, merged.conflicts, merged.unmatched) == (3, 0, 0)
    assert pyogrio.read_info(out, "changes")["crs"] == CRS
    decide(out, "changes", 2, review_note="saved")
    assert said(out) == said(town)


def test_a_curved_outline_is_measured_and_carried(town, out):
    x, y = box(300, 300).centroid.coords[0]
    arcs = struct.pack("<BII10d", 1, 8, 5, x - 10, y, x, y + 10, x + 10, y, x, y - 10, x - 10, y)
    circle = struct.pack("<BIIBII", 1, 12, 1, 1, 10, 1) + arcs
    header = b"GP\0\1" + (32614).to_bytes(4, "little")
    sql(town, "INSERT INTO changes (geom) VALUES (?)", header + circle)
    write_town(out, earlier=[town])
    for path in (town, out):
        drawn = rows(path, "changes")[-1]
        assert [drawn["area_m2"], drawn["shape"].area] == pytest.approx([np.pi * 100] * 2, rel=0.01)


def test_a_full_disk_is_not_called_a_damaged_file(town, out, monkeypatch):
    connect = sqlite3.connect

    def with_little_room(path, *arguments, **options):
        connection = connect(path, *arguments, **options)
        if str(path).endswith("result.gpkg"):
            connection.execute("PRAGMA max_page_count = 2")
        return connection

    monkeypatch.setattr(sqlite3, "connect", with_little_room)
    with pytest.raises(OutputError, match="disk is full.*Free some disk space") as raised:
        merge([town], out)
    assert raised.value.code == "unwritable" and not out.exists()


def test_a_second_run_on_one_output_is_told_that_it_is_in_use(out):
    first = Store(out)
    with pytest.raises(OutputError) as raised:
        Store(out)
    first.close()
    assert raised.value.code == "output_in_use"
