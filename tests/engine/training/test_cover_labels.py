"""Cover maps, the labels that follow from them, and synthetic change of cover."""

import cv2
import numpy as np
import pytest

from changecap.errors import DatasetError
from changecap.resultfile.cover_words import CLASSES
from changecap.training.change import synthetic_cover
from changecap.training.change.cover_labels import with_cover
from changecap.training.change.cover_sources import read_cover_maps
from changecap.training.change.samples import (
    BUILT_AFTER,
    GROUND,
    NO,
    PROBABLY_NO,
    UNKNOWN,
    YES,
    as_sample,
    oriented,
)
from changecap.training.core.recipe import TrainingRequest
from changecap.training.data.cover_maps import OWN_MAPS, CoverMaps, write_cover_maps
from changecap.training.data.pairs import Pair

BUILDING, PAVED, BARE, VEGETATION, TREES, WATER, POOL = range(7)
ROAD, PLOUGHED, SAME = (30, 128), (120, 60), (220, 220)


@pytest.fixture
def field(tmp_path):
    """A field that gets a road, and of which a part is ploughed."""
    before, after = np.full((2, 64, 64), VEGETATION, np.uint8)
    after[5:10], after[20:40, :30] = PAVED, BARE
    for name in "ab":
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.full((256, 256, 3), 90, np.uint8))
    write_cover_maps(tmp_path / OWN_MAPS, CLASSES, [("a.png", before), ("b.png", after)])
    return Pair(tmp_path / "a.png", tmp_path / "b.png", True, ("a road is built",))


def labelled(pair, reviewed=False):
    maps = CoverMaps()
    maps.add(pair.before.with_name(OWN_MAPS), pair.before.parent, reviewed)
    return with_cover(as_sample(pair), pair, maps)


def test_a_new_road_is_changed_ground_and_ploughing_is_not_taken_for_it(field):
    sample = labelled(field)
    ground = sample.labels[..., GROUND]
    assert (ground[ROAD], ground[PLOUGHED], ground[SAME]) == (YES, UNKNOWN, PROBABLY_NO)
    assert sample.labels[ROAD][BUILT_AFTER] == PROBABLY_NO
    assert oriented(sample, 0, swap=True).cover[ROAD].tolist() == [PAVED, VEGETATION]


def test_a_reviewer_can_say_that_a_field_was_dug_up(field):
    assert labelled(field, reviewed=True).labels[PLOUGHED][GROUND] == YES


def test_maps_take_the_order_of_a_parents_classes_and_no_others(field):
    heard, known = [], ["building", "bare", "paved"]
    request = TrainingRequest.of((field.before.parent,), field.before.parent / "model")
    maps = read_cover_maps(request, known, True, heard.append)
    indices = maps.of(field.after, (256, 256))
    assert maps.classes == known
    assert (indices[ROAD], indices[PLOUGHED], indices[SAME]) == (2, 1, UNKNOWN)
    assert "will not learn the land cover vegetation" in heard[0]["message"]


def test_a_few_reviews_do_not_give_a_new_model_classes(field):
    heard = []
    request = TrainingRequest.of((field.before.parent,), field.before.parent / "model")
    assert read_cover_maps(request, [], False, heard.append).classes == []
    assert "30 tiles" in heard[0]["message"]


def test_maps_of_other_pictures_and_other_files_are_refused(field, tmp_path):
    with pytest.raises(DatasetError, match="None of the pictures"):
        CoverMaps().add(tmp_path / OWN_MAPS, tmp_path / "elsewhere")
    with pytest.raises(DatasetError, match="cannot be read as cover maps"):
        CoverMaps().add(field.before, tmp_path)


@pytest.mark.parametrize(("given", "ground"), [(WATER, YES), (VEGETATION, NO), (BARE, UNKNOWN)])
def test_swapped_cover_is_change_only_where_no_season_could_do_it(field, given, ground):
    quiet = Pair(field.before, field.before, False, ())
    sample, donor = labelled(quiet), labelled(quiet)
    donor.before[:], donor.cover[:] = 200, BUILDING
    donor.cover[100:160, 100:160] = given
    synthetic_cover.swap_cover(sample, donor, CLASSES, np.random.default_rng(0))
    assert sample.after[130, 130, 0] == 200 and sample.after[SAME][0] == 90
    assert (sample.cover[130, 130, 1], sample.labels[130, 130, GROUND]) == (given, ground)
