"""Changes are planted on known dates, and must come back with them."""

import shutil
import threading

import pytest
from click.testing import CliRunner
from rasterio import Affine

import changecap
from changecap.cli.main import commands
from changecap.errors import OutputExistsError
from changecap.results.reading import Result
from tests.helpers import (
    DATA,
    TRANSFORM,
    content,
    edit,
    needs_data,
    pixel_box,
    rows,
    write_raster,
)
from tests.stand_in import BUILT, REMOVED

YEARS = ["2016", "2018", "2020", "2022"]
# Left, top, and the dates on which it stands.
PLANTED = {
    "early": (40, 300, "-XXX"),
    "late": (240, 400, "--XX"),  # across a seam
    "fleeting": (600, 300, "-X--"),
    "demolished": (600, 540, "XX--"),
    "rebuilt": (800, 300, "X-XX"),
    "newest": (140, 560, "---X"),
    "old": (360, 560, "XXXX"),
}


def draw(ground, date):
    image = ground.copy()
    for left, top, stands in PLANTED.values():
        if stands[date] == "X":
            image[top : top + 32, left : left + 32] = (215, 205, 225)
    return image


@pytest.fixture(scope="module")
def flights(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    return [
        write_raster(folder / f"{year}.tif", draw(images[0], date))
        for date, year in enumerate(YEARS)
    ]


@pytest.fixture(scope="module")
def quick(stand_in):
    return {"model": stand_in, "scenes": "none"}


@pytest.fixture(scope="module")
def three_dates(flights, quick):
    output = flights[0].with_name("three.gpkg")
    changecap.series(flights[:3], output, dates=",".join(YEARS[:3]), **quick)
    return output


def history(path, *fields):
    fields, changes = fields or ("kind", "first_seen", "persists"), rows(path, "changes")
    return {
        name: found
        for name, (left, top, _) in PLANTED.items()
        if (
            found := [
                tuple(row[field] for field in fields)
                for row in changes
                if row["shape"].intersects(pixel_box(left, top, left + 32, top + 32))
            ]
        )
    }


def test_planted_changes_are_dated(three_dates):
    assert history(three_dates) == {
        "early": [("appeared", "2018", 1)],
        "late": [("appeared", "2020", 1)],
        "fleeting": [("appeared", "2018", 0)],
        "demolished": [("removed", "2020", 1)],
        "rebuilt": [("removed", "2018", 0), ("appeared", "2020", 1)],
    }
    assert len(rows(three_dates, "changes")) == 6 and len(rows(three_dates)) == 12
    run = Result(three_dates).run
    assert run["dates"] == [source["label"] for source in run["sources"]] == YEARS[:3]


def test_a_tile_is_explained_on_its_own_pair(three_dates):
    tiles = {tile["tile_id"]: tile for tile in rows(three_dates)}
    assert [(tiles[i]["first_seen"], tiles[i]["caption"]) for i in (5, 11)] == [
        ("2018", BUILT),
        ("2020", REMOVED),
    ]
    for tile_id in (5, 11):
        explained = changecap.explain(three_dates, tile_id)
        assert explained.change_score == tiles[tile_id]["change_score"]


def test_another_date_computes_one_pair_and_keeps_the_reviews(flights, three_dates, quick, out):
    shutil.copy(three_dates, out)
    edit(out, "UPDATE changes SET review = 'accepted', review_note = kind || first_seen")
    noted = history(out, "review", "review_note")
    summary = changecap.series(flights, out, **quick)
    assert (summary.resumed, summary.dates, summary.reviews_unmatched) == (24, YEARS, 0)
    assert history(out, "review", "review_note") == noted | {"newest": [("", "")]}
    whole = changecap.series(flights, out.with_name("whole.gpkg"), **quick).output
    assert history(out) == history(whole)
    assert history(out)["newest"] == [("appeared", "2022", 1)]
    with pytest.raises(OutputExistsError):
        changecap.series(flights, out, **quick)


def test_the_pairs_of_another_file_are_reused_with_its_reviews(flights, three_dates, quick, out):
    assert changecap.series(flights, out, reviews_from=three_dates, **quick).resumed == 24


def test_another_date_with_other_settings_needs_a_yes_and_keeps_the_reviews(
    flights, three_dates, quick, out
):
    shutil.copy(three_dates, out)
    edit(out, "UPDATE changes SET review = 'accepted'")
    with pytest.raises(OutputExistsError, match="its reviews are kept"):
        changecap.series(flights, out, threshold=0.6, **quick)
    summary = changecap.series(flights, out, threshold=0.6, overwrite=True, **quick)
    assert (summary.resumed, summary.reviews_carried, summary.reviews_unmatched) == (0, 6, 0)


def test_a_cancelled_series_is_finished_as_an_unbroken_one(flights, three_dates, quick, out):
    cancel = threading.Event()

    def stop_in_the_second_pair(event):
        if event["event"] == "progress" and event["done"] == 12:
            cancel.set()

    arguments = {"dates": [2016, 2018, 2020], **quick}
    part = changecap.series(
        flights[:3], out, cancel=cancel, on_event=stop_in_the_second_pair, **arguments
    )
    assert part.partial and history(out)["fleeting"] == [("appeared", "2018", None)]
    assert changecap.series(flights[:3], out, **arguments).resumed == 12
    assert history(out) == history(three_dates)
    assert content(out)["attention"] == content(three_dates)["attention"]


def test_a_date_of_other_extent_and_bands_lands_on_the_same_grid(
    images, flights, quick, tmp_path, out
):
    east = draw(images[0], 2)[:, 512:, ::-1]
    last = write_raster(tmp_path / "east.tif", east, TRANSFORM * Affine.translation(512, 0))
    summary = changecap.series([*flights[:2], {"path": last, "bands": "3,2,1"}], out, **quick)
    found = history(out)
    assert found["early"] == [("appeared", "2018", None)]  # no later date shows it
    assert found["demolished"] == [("removed", "east", 1)]
    assert "2018 to east: 6 tile(s) lack data, so no change is found there." in summary.warnings


def test_a_building_is_followed_onto_a_date_that_lies_metres_off(images, flights, quick, out):
    moved = TRANSFORM * Affine.translation(18, -10)
    last = write_raster(out.with_name("2020.tif"), draw(images[0], 2), moved)
    changecap.series([*flights[:2], last], out, **quick)
    dated = [(row["kind"], row["first_seen"], row["persists"]) for row in rows(out, "changes")]
    assert sorted(dated) == [
        ("appeared", "2018", 0),
        ("appeared", "2018", 1),
        ("appeared", "2020", 1),
        ("appeared", "2020", 1),
        ("removed", "2018", 0),
        ("removed", "2020", 1),
    ]


def test_ground_that_only_later_dates_cover_is_named(images, flights, quick, tmp_path, out):
    west = write_raster(tmp_path / "west.tif", draw(images[0], 1)[:, :512])
    summary = changecap.series([flights[0], west, *flights[2:]], out, **quick)
    assert summary.tiles == 6
    assert [text.partition(",")[0] for text in summary.warnings] == [
        "2020 to 2022: Their ground outside the image of west"
    ]


@pytest.mark.parametrize(
    ("count", "dates", "cause"),
    [
        (1, "2016", "two images or more"),
        (3, "2016,2018", "3 different labels"),
        (3, "a,b,b", "3 different labels"),
        (3, "2020,2018,2016", "earliest first"),
    ],
)
def test_dates_that_cannot_be_right_are_refused(count, dates, cause, flights, out):
    arguments = ["series", *flights[:count], "-o", out, "--dates", dates]
    run = CliRunner().invoke(commands, list(map(str, arguments)))
    assert run.exit_code == 2 and cause in run.stderr and not out.exists()


@needs_data
def test_real_houses_get_a_year(out):
    folder = DATA / "pairs" / "naip-claremont_51"
    images = [folder / f"{name}.tif" for name in ("before", "middle", "after")]
    changecap.series(images, out, dates=YEARS[:3], scenes="none")
    built = [row for row in rows(out, "changes") if row["kind"] == "appeared" and row["persists"]]
    assert sum(row["area_m2"] for row in built) > 1000
    assert {row["first_seen"] for row in built} <= {"2018", "2020"}


def test_a_pair_keeps_its_dates_without_becoming_a_series(flights, quick, out):
    changecap.caption(*flights[:2], out, dates=["2016", ""], **quick)
    run = Result(out).run
    assert [source.get("label") for source in run["sources"]] == ["2016", None]
    assert not run["dates"] and not any(row["first_seen"] for row in rows(out, "changes"))
