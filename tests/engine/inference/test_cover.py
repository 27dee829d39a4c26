"""From maps of land cover to patches, classes and polygons."""

import cv2
import numpy as np
import pytest
import shapely

from changecap.inference import cover
from changecap.inference.regions import Buildings, Regions
from changecap.outlines.contours import cover_pieces, patch_pieces

CLASSES = ["building", "paved", "bare", "vegetation", "trees", "water", "pool"]
FIELD = np.s_[20:60, 20:80]


def painted(*strokes):
    """Logits of one date: vegetation, under each (class, cells) in turn."""
    labels = np.full((128, 128), CLASSES.index("vegetation"))
    for name, cells in strokes:
        labels[cells] = CLASSES.index(name)
    return 6.0 * (labels == np.arange(len(CLASSES))[:, None, None])


def logits_on(*places):
    logits = np.full((128, 128), -5, np.float32)
    for cells in places:
        logits[cells] = 5
    return logits


def changes_of(before, after, ground, roofs=(), direction=1):
    probabilities = cover.smoothed(np.stack([painted(*before), painted(*after)]), CLASSES)
    change, direction = cover.with_missed_roofs(
        logits_on(*roofs), direction * np.ones((128, 128)), ground, probabilities, CLASSES
    )
    buildings = Buildings.of(Regions.of(change), direction)
    return cover.find_changes(buildings, direction, ground, probabilities, CLASSES)


def patches(changes):
    """Each one's classes and cells."""
    pieces = patch_pieces(changes, logits_on(), None, (0, 0))
    return sorted((p.cover_before, p.cover_after, shapely.from_wkb(p.wkb).area / 4) for p in pieces)


def test_a_road_through_a_cleared_wood_is_a_patch_of_its_own():
    after = [("bare", FIELD), ("paved", np.s_[20:60, 70:80])]
    changes = changes_of([("trees", FIELD)], after, logits_on(FIELD))
    assert patches(changes) == [
        ("trees", "bare", pytest.approx(2000, rel=0.02)),
        ("trees", "paved", pytest.approx(400, rel=0.02)),
    ]


def test_change_needs_both_the_ground_and_another_class():
    assert not changes_of([], [], logits_on(FIELD)).patches.any()
    assert not changes_of([], [("bare", FIELD)], logits_on()).patches.any()


def test_a_fragment_joins_its_neighbour_and_specks_and_slivers_go():
    speck, sliver = np.s_[100:107, 100:107], np.s_[80:82, 10:110]
    after = [("bare", FIELD), ("water", np.s_[30:35, 30:35]), ("bare", speck), ("paved", sliver)]
    changes = changes_of([], after, logits_on(FIELD, speck, sliver))
    assert patches(changes) == [("vegetation", "bare", pytest.approx(2400, rel=0.01))]


@pytest.mark.parametrize("direction", [1, -1])
def test_a_building_has_its_pair_and_leaves_no_rim(direction):
    roof, plot = np.s_[40:60, 40:60], np.s_[37:63, 37:63]
    dates = [[("trees", plot)], [("paved", plot), ("building", roof)]][::direction]
    changes = changes_of(*dates, logits_on(plot), [roof], direction)
    assert not changes.patches.any()
    pair = [CLASSES[date[50, 50]] for date in (changes.before, changes.after)]
    assert pair == ["trees", "building"][::direction]


@pytest.mark.parametrize("outlined", [[], [np.s_[20:60, 20:40]]])
def test_ground_that_became_a_roof_is_one_building_and_no_patch(outlined):
    changes = changes_of([], [("building", FIELD)], logits_on(FIELD), outlined)
    assert (changes.buildings.appeared, changes.buildings.removed) == (1, 0)
    assert changes.buildings.mask[FIELD].mean() > 0.98 and not changes.patches.any()


@pytest.mark.parametrize(
    ("roof", "seen", "surer"),
    [(FIELD, "building", True), (FIELD, "paved", False), (np.s_[20:32, 20:32], "building", False)],
)
def test_a_doubted_outline_gets_surer_where_it_is_large_and_the_cover_agrees(roof, seen, surer):
    probabilities = cover.smoothed(np.stack([painted(), painted((seen, roof))]), CLASSES)
    ground = logits_on(roof)
    doubted = np.minimum(ground, 0.2)
    change, _ = cover.with_missed_roofs(doubted, ground, ground, probabilities, CLASSES)
    assert np.array_equal(change > 0, doubted > 0)
    assert (change[roof].mean() > 2) == surer


def test_a_roof_whose_outline_was_doubted_is_no_ground_either():
    probabilities = cover.smoothed(np.stack([painted(), painted(("building", FIELD))]), CLASSES)
    none = Buildings(np.zeros((128, 128), bool), 0, 0)
    ground = logits_on(FIELD)
    assert not cover.find_changes(none, ground, ground, probabilities, CLASSES).patches.any()


def test_a_pool_of_six_square_metres_is_kept_beside_a_house():
    roof, pool = np.s_[40:60, 40:60], np.s_[61:63, 45:48]
    changes = changes_of([], [("building", roof), ("pool", pool)], logits_on(roof, pool), [roof])
    assert patches(changes) == [("vegetation", "pool", 6)]


def test_transitions_give_shares_and_count_buildings_at_their_centres():
    new, old, pond = np.s_[8:16, 16:24], np.s_[96:104, 32:40], np.s_[64:80, 64:76]
    direction = logits_on(new)
    before, after = [("building", old)], [("building", new), ("water", pond)]
    planes = changes_of(
        before, after, logits_on(new, old, pond), [new, old], direction
    ).transitions()
    assert planes.shape == (16, 16, 16) and planes.dtype == np.float32
    was, became = (dict(zip(CLASSES, part, strict=False)) for part in (planes, planes[7:]))
    assert was["building"][12, 4] == became["building"][1, 2] == was["vegetation"][8, 8] == 1
    assert became["water"][9, 9] == 0.5 and not became["trees"].any()
    assert np.argwhere(planes[14:]).tolist() == [[0, 1, 2], [1, 12, 4]]


def test_a_map_of_any_side_and_any_classes_is_read():
    logits = np.zeros((2, 2, 32, 32), np.float32)
    logits[0, 0, :, :8] = logits[0, 1, :, 8:] = 9
    probabilities = cover.smoothed(logits, ["vineyard", "building"])
    assert probabilities.shape == (2, 2, 128, 128)
    assert probabilities[0, 0, 64, [28, 36]].round().tolist() == [1, 0]


@pytest.mark.parametrize("seed", range(4))
def test_cover_fills_the_valid_ground_without_gaps_or_overlaps(seed):
    noise = np.random.default_rng(seed).normal(0, 4, (1, 7, 24, 24)).astype(np.float32)
    (probabilities,) = cover.smoothed(noise, CLASSES)
    labels = cover.cover_map(probabilities[0] > 0.5, probabilities, CLASSES)
    valid = cv2.circle(np.ones((256, 256), np.uint8), (201, 77), 31 * seed, 0, -1).astype(bool)
    pieces = cover_pieces(labels, CLASSES, valid if seed else None, (256, 512))
    shapes = shapely.from_wkb([piece.wkb for piece in pieces])
    examined = valid.sum() if seed else 256**2
    assert shapely.is_valid(shapes).all()
    assert shapely.area(shapes).sum() == pytest.approx(examined)
    assert shapely.union_all(shapes).area == pytest.approx(examined)
    trees = sum(s.area for s, p in zip(shapes, pieces, strict=True) if p.cover_after == "trees")
    assert trees == pytest.approx((valid & (labels == 4).repeat(2, 0).repeat(2, 1)).sum(), rel=0.05)


def test_a_road_is_whole_where_the_map_of_change_only_doubts_it():
    road = np.s_[60:68, :]
    ground = logits_on(np.s_[60:68, :30])
    ground[60:68, 30:] = ground[FIELD][:20] = -0.3
    changes = changes_of([], [("paved", road), ("bare", np.s_[20:40, 20:80])], ground)
    assert patches(changes) == [("vegetation", "paved", pytest.approx(8 * 128, rel=0.05))]


@pytest.mark.parametrize(("roof_lead", "became"), [(1.0, "pool"), (4.0, "building")])
def test_a_pool_that_half_passes_for_a_roof_is_a_pool(roof_lead, became):
    place, after = np.s_[50:56, 50:60], painted()
    after[:, 50:56, 50:60] = 0
    after[0][place], after[-1][place] = 6 + roof_lead, 6
    probabilities = cover.smoothed(np.stack([painted(), after]), CLASSES)
    assert CLASSES[probabilities[1, :, 53, 55].argmax()] == became


def test_a_pool_that_lies_a_little_off_is_not_new():
    before, after = np.s_[50:56, 50:60], np.s_[52:58, 51:61]
    changes = changes_of([("pool", before)], [("pool", after)], logits_on(before, after))
    assert not changes.pools.any()
