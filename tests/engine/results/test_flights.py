"""A verdict is about the ground between two flights, and is carried to no other."""

import shutil

import pytest

import changecap
from changecap.errors import FlightsUnclearError
from changecap.pipeline.output import merge
from changecap.results.reading import Result
from tests.engine.results.towns import HOUSES, box, decide, sql, write_town
from tests.helpers import rows, write_raster


def flown(*images):
    """Each image is a word, which stands for its content, or else a dict of what differs."""
    records = [{"content": one} if isinstance(one, str) else one for one in images]
    usual = {"bands": [1, 2, 3], "used": [], "date": None}
    sources = [
        usual
        | dict.fromkeys(("name", "path", "relative_path"), f"{one['content']}.tif")
        | {"stamp": {"content": one["content"]}}
        | one
        for one in records
    ]
    return {"sources": sources, "fingerprint": str(images)}


def dated(content, date):
    return {"content": content, "date": date}


def reviewed(path, *images):
    write_town(path, **flown(*images))
    decide(path, "tiles", 5, review="rejected")
    decide(path, "changes", 1, review="accepted")
    decide(path, "changes", 2)
    decide(path, "changes", None, shape=box(300, 300))
    return path


BANDS = [{"content": "stack", "bands": [band, band + 1, band + 2]} for band in (1, 4, 7)]
MEMBERS = [{"content": "zip", "used": [f"{year}.tif"]} for year in (2018, 2020, 2022)]


@pytest.mark.parametrize(
    ("then", "now", "flights", "carried"),
    [
        ("ab", "ab", "auto", True),
        ("ab", ["a", {"content": "b", "name": "moved.tif", "bands": [4, 1, 2]}], "auto", True),
        (["a", dated("b", "2020-05-01")], ["a", dated("c", "2020-05-01")], "auto", True),
        ("ab", "xy", "same", True),
        ("ab", "xy", "other", False),
        ("ab", "bc", "auto", False),
        ("ab", "bc", "same", False),
        ("ab", "ba", "auto", False),
        (["a", dated("b", "2020-05-01")], ["a", dated("c", "2022-05-01")], "auto", False),
        (BANDS[:2], BANDS[1:], "auto", False),
        (MEMBERS[:2], MEMBERS[1:], "auto", False),
    ],
)
def test_reviews_are_carried_or_else_listed(then, now, flights, carried, out, tmp_path):
    old = reviewed(tmp_path / "old.gpkg", *then)
    written = write_town(out, earlier=[old], flights=flights, **flown(*now))
    assert (written.reviews_carried, written.reviews_unmatched) == ((4, 0) if carried else (0, 4))
    if not carried:
        assert [row["outcome"] for row in rows(out, "changes")] == [""] * len(HOUSES)
        (warning,) = written.warnings
        assert "4 reviews of old.gpkg" in warning and "other flights" in warning


def test_listed_reviews_of_other_flights_are_kept_but_never_tried_again(out, tmp_path):
    old, second = reviewed(tmp_path / "old.gpkg", "a", "b"), tmp_path / "second.gpkg"
    write_town(second, earlier=[old], **flown("b", "c"))
    written = write_town(out, earlier=[second], **flown("b", "c"))
    assert (written.reviews_carried, written.reviews_unmatched, written.warnings) == (0, 4, [])


def test_a_merge_asks_where_nothing_tells_and_something_is_at_stake(out, tmp_path):
    old, new = reviewed(tmp_path / "old.gpkg", "a", "b"), tmp_path / "new.gpkg"
    write_town(new, **flown("a", "c"))
    with pytest.raises(FlightsUnclearError, match="c.tif is not the same file as b.tif.*--flights"):
        merge([new, old], out)
    assert merge([new, old], out, flights="same").unmatched == 0
    assert merge([old, new], tmp_path / "nothing-at-stake.gpkg").unmatched == 0


@pytest.fixture(scope="module")
def years(images, tmp_path_factory):
    """A house is built in the first tile, pulled down, and then another is built in the second."""
    folder, paths = tmp_path_factory.mktemp("years"), {}
    for year, lefts in {2016: [40], 2018: [], 2020: [], 2022: [40, 300]}.items():
        image = images[0][256:512, :512].copy()
        for left in lefts:
            image[40:72, left : left + 32] = (215, 205, 225)
        image[0, 0] = year % 100
        paths[year] = write_raster(folder / f"{year}.tif", image)
    return paths


@pytest.fixture(scope="module")
def quiet(years, stand_in):
    """2018 to 2020, with both quiet tiles accepted."""
    path = years[2018].with_name("quiet.gpkg")
    changecap.caption(years[2018], years[2020], path, model=stand_in, scenes="none")
    sql(path, "UPDATE tiles SET review = 'accepted'")
    return path


def test_quiet_tiles_reject_no_house_of_the_next_years(years, quiet, stand_in, out):
    options = {"model": stand_in, "scenes": "none", "reviews_from": quiet}
    summary = changecap.caption(years[2020], years[2022], out, **options)
    assert (summary.reviews_carried, summary.reviews_unmatched) == (0, 2)
    assert [row["outcome"] for row in rows(out, "changes")] == ["", ""]


def test_an_older_flight_in_front_takes_no_verdict(years, quiet, stand_in, out):
    options = {"model": stand_in, "scenes": "none", "reviews_from": quiet}
    changecap.series([years[2016], years[2018], years[2020]], out, **options)
    assert [(row["first_seen"], row["outcome"]) for row in rows(out, "changes")] == [("2018", "")]
    assert [tile["outcome"] for tile in rows(out)] == ["", "no change"]


def test_a_verdict_keeps_its_pair_when_a_series_is_cut(years, stand_in, out, tmp_path):
    whole, options = tmp_path / "whole.gpkg", {"model": stand_in, "scenes": "none"}
    changecap.series([years[2016], years[2018], years[2022]], whole, **options)
    sql(whole, "UPDATE changes SET review_note = first_seen")
    changecap.caption(years[2018], years[2022], out, reviews_from=whole, **options)
    assert [row["review_note"] for row in rows(out, "changes")] == ["2022", "2022"]
    assert [row["review_note"] for row in Result(out).rows("unmatched_reviews")] == ["2018"]


def test_a_run_asks_before_any_work_when_a_file_was_replaced(years, quiet, stand_in, out):
    heard, other = [], shutil.copy(years[2022], out.with_name("2020.tif"))
    options = {"model": stand_in, "scenes": "none", "reviews_from": quiet}
    with pytest.raises(FlightsUnclearError) as asked:
        changecap.caption(years[2018], other, out, on_event=heard.append, **options)
    assert asked.value.facts == {"images": [[str(years[2020]), str(other)]]}
    assert "plan" not in [event["event"] for event in heard] and not out.exists()
