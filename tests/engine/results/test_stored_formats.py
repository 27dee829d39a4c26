"""Files that earlier releases wrote. Add a file for each new version, and never alter one."""

import csv
import hashlib
import json
import re
import shutil

import cv2
import pyogrio
import pytest

import changecap
from changecap.errors import ResultError, ReviewsAtRiskError
from changecap.inference.model_folder import Manifest
from changecap.nets.weights import build_net
from changecap.pipeline.output import Output, merge
from changecap.pipeline.store import Store
from changecap.resultfile import refreshing
from changecap.resultfile.database import count_reviews
from changecap.resultfile.editing import Edit
from changecap.resultfile.schema import FORMAT_VERSION, LAYERS, Role
from changecap.results.carrying.flights import shared_periods
from changecap.results.reading import Result
from tests.engine.results.towns import decide, open_file, sql
from tests.helpers import ROOT


@pytest.fixture
def worked_on(pair, tmp_path):
    """The first release's demo, with reviews, an edit, a drawn shape, and a user's `sites`."""
    for image in pair:
        shutil.copy(image, tmp_path)
    return shutil.copy(ROOT / "tests" / "data" / "format-1-worked-on.gpkg", tmp_path / "old.gpkg")


def test_format_1_opens_with_its_reviews(tmp_path):
    stored = shutil.copy(ROOT / "tests" / "data" / "format-1.gpkg", tmp_path)
    with open(changecap.report(stored, tmp_path / "r.csv").output, encoding="utf-8-sig") as file:
        (site,) = csv.DictReader(file)
    assert (site["caption"], site["review_note"]) == ("two farms went", "año")
    assert (site["review"], site["footprints"]) == ("accepted", "1")


def test_format_1_is_read_whole_and_left_as_it_is(worked_on):
    stored = worked_on.read_bytes()
    result = Result(worked_on)
    changes = result.rows("changes")
    assert len(changes) == 40
    assert [(row["area_m2"], row["edited"]) for row in changes[:2]] == [(100, 1), (267.97, 0)]
    assert changes[0]["caption"] == "twelve homes, año 2020"
    assert (changes[-1]["origin"], changes[-1]["area_m2"]) == ("reviewer", 200)
    assert {row["tile_id"]: row["outcome"] for row in result.rows("tiles", "outcome <> ''")} == {
        1: "no change",
        3: "accepted",
        4: "accepted",
        6: "missed",
        9: "rejected",
        12: "missed",
    }
    assert [site["footprints"] for site in result.rows("sites")] == [27, 0, 0]
    changecap.report(worked_on, worked_on.with_suffix(".csv"))
    assert worked_on.read_bytes() == stored


def test_the_first_write_migrates_and_keeps_what_users_added(worked_on):
    shown = {layer: Result(worked_on).rows(layer) for layer in ("changes", "sites")}
    assert decide(worked_on, "tiles", 2, review_note="first").migrated
    assert sql(worked_on, "SELECT format_version FROM run") == [(FORMAT_VERSION,)]
    assert open_file(worked_on).readable == worked_on
    assert {layer: Result(worked_on).rows(layer) for layer in shown} == shown
    assert list(pyogrio.raw.read(worked_on, "sites_2")[3][0]) == ["depot"]
    assert pyogrio.read_info(worked_on, "sites")["features"] == 3
    assert sql(worked_on, "SELECT Summary_user FROM tiles WHERE tile_id = 3") == [("mine",)]
    assert sql(worked_on, "SELECT summary FROM changes WHERE change_id = 2") == [("mine too",)]
    assert count_reviews(worked_on) == 10


def test_a_migration_that_fails_leaves_format_1(worked_on, monkeypatch):
    file, stored = open_file(worked_on), worked_on.read_bytes()
    monkeypatch.setattr(refreshing.sites, "site_fields", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        file.save([Edit("tiles", file.rows("tiles")[1], {"review": "accepted"})], "Ann")
    assert worked_on.read_bytes() == stored


def test_a_reshaped_outline_alone_guards_a_format_1_result(worked_on):
    sql(worked_on, "UPDATE tiles SET review = '', review_caption = NULL, review_note = ''")
    sql(worked_on, "UPDATE changes SET review = ''")
    sql(worked_on, "DELETE FROM changes WHERE change_id IS NULL")
    with pytest.raises(ReviewsAtRiskError, match="1 review"):
        Output(worked_on, "", overwrite=True, discard_reviews=False).check()


def test_the_flights_of_format_1_are_known_by_their_files(worked_on, pair):
    result = Result(worked_on)
    copies = [
        old | {"path": str(new)} for old, new in zip(result.run["sources"], pair, strict=True)
    ]
    assert shared_periods(result, {"sources": copies, "dates": []}).places == {0: 0}
    assert shared_periods(result, {"sources": copies[::-1], "dates": []}).places == {}


def test_a_dataset_teaches_what_the_reviews_mean(worked_on, tmp_path):
    folder = tmp_path / "dataset"
    changecap.dataset([worked_on], folder)
    taught = {}
    for entry in json.loads((folder / "LevirCCcaptions.json").read_text())["images"]:
        label = folder / "images" / entry["filepath"] / "label" / entry["filename"]
        m2 = (cv2.imread(str(label), 0) > 0).sum() / 4 if label.exists() else None
        sentences = [sentence["raw"] for sentence in entry["sentences"]]
        taught[entry["tile_id"]] = (entry["changeflag"], m2, sentences)
    assert taught == {
        1: (0, None, ["there is no difference"]),
        3: (1, pytest.approx(2850, abs=30), ["twelve homes, año 2020"]),
        4: (1, pytest.approx(262, abs=5), []),  # rejected, but for one accepted footprint
        6: (1, 200, []),  # drawn
        9: (0, 0, ["there is no difference"]),  # every footprint rejected
        12: (1, None, []),
    }


@pytest.fixture
def format_2(tmp_path):
    """With verdicts, edits, an unmatched review, and a user's `cover` and `Cover_after`."""
    return shutil.copy(ROOT / "tests" / "data" / "format-2.gpkg", tmp_path / "old.gpkg")


@pytest.mark.parametrize("how", ["reading", "deciding", "merging"])
def test_format_2_opens_whole(format_2, how):
    stored = format_2.read_bytes()
    layers = ("changes", "ground", "sites", "tiles", "model_outlines", "unmatched_reviews")
    fields = {layer: list(pyogrio.read_info(format_2, layer)["fields"]) for layer in layers}
    fields["changes"].remove("Cover_after")
    then = {name: sql(format_2, f"SELECT {', '.join(fields[name])} FROM {name}") for name in layers}
    assert count_reviews(format_2) == 8
    if how == "deciding":
        open_file(format_2).save([], "Ann")
    if how == "merging":
        merge([format_2], format_2, overwrite=True)
    assert (format_2.read_bytes() == stored) == (how == "reading")

    result = Result(format_2)
    for layer, rows in then.items():
        now = [[row[name] or None for name in fields[layer]] for row in result.rows(layer)]
        assert now == [[value or None for value in row] for row in rows], layer
    outlines = result.rows("changes") + result.rows("ground")
    assert {(row["cover_before"], row["cover_after"]) for row in outlines} == {(None, None)}
    assert result.query("SELECT change_id FROM changes WHERE Cover_after_user = 'tiles'") == [
        {"change_id": 5}
    ]
    assert result.query("SELECT name FROM cover") == [{"name": "meadow"}]
    assert result.query("SELECT format_version FROM run") == [{"format_version": FORMAT_VERSION}]
    assert count_reviews(format_2) == 8


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE run SET format_version = 99", "Upgrade"),
        ("DELETE FROM run", "not a ChangeCap result"),
        ("UPDATE run SET grid = '{}'", "not a ChangeCap result"),
        ("DROP TABLE changes", "old.gpkg is damaged"),
    ],
)
def test_a_newer_or_damaged_result_is_refused(worked_on, damage, message):
    sql(worked_on, damage)
    with pytest.raises(ResultError, match=message):
        Result(worked_on).rows("tiles")


@pytest.mark.parametrize("kind", ["change", "scene"])
def test_the_first_released_models_still_build_the_networks_of_their_weights(kind):
    stored = json.loads((ROOT / "tests" / "data" / "format-1-networks.json").read_text())[kind]
    net = build_net(Manifest(kind, "", stored["network"], ["word"] * stored["words"], {}))
    shapes = sorted((name, tuple(tensor.shape)) for name, tensor in net.state_dict().items())
    assert hashlib.sha256(repr(shapes).encode()).hexdigest() == stored["shapes"]


@pytest.mark.parametrize("layer", LAYERS)
def test_the_docs_describe_each_field(layer):
    page = (ROOT / "docs" / "formats.md").read_text("utf-8")
    assert [name for name in (layer, *LAYERS[layer].fields) if f"`{name}`" not in page] == []
    if layer in ("tiles", "changes"):
        section = page.partition(f"### `{layer}`")[2].partition("###")[0]
        italic = {"outcome", *re.findall(r"\*`(\w+)`\*", section)}
        assert italic == set(LAYERS[layer].named(Role.DERIVED))


def test_the_pairs_that_a_series_of_format_2_kept_are_computed_again(format_2, out):
    columns = "job, tile_id, status, skip_reason, plain, pieces, ground, bands, heat"
    sql(format_2, f"CREATE TABLE series_pairs ({columns})")
    sql(format_2, "INSERT INTO series_pairs (job, tile_id, skip_reason) VALUES ('pair', 1, '')")
    store = Store(out)
    store.copy_from(format_2, ["pair"])
    assert not store.holds_any()
    store.close()
