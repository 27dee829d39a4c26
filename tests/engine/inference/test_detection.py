"""The early exits, the second looks, and the words that outlines allow."""

import numpy as np
import pytest

from changecap.inference.beam_search import Caption
from changecap.inference.captioners import Prediction
from changecap.inference.claims import Claims
from changecap.inference.detection import QUIET_SCORE, OutlineDetector
from changecap.inference.manifest import Manifest
from changecap.inference.regions import Buildings, Regions, leans
from changecap.outlines.records import TileResult
from changecap.pipeline.change import ChangeJob, with_shapes


class Scripted:
    """The after image's red gives the first look's logit, green the screening's, blue the maps."""

    device = "cpu"

    def __init__(self):
        self.calls = []

    def run(self, graph, feeds):
        after = feeds["after"].astype(np.float32) - 100
        self.calls.append((graph, after.shape[1]))
        if graph == "detector":
            score = after[..., int(after.shape[1] == 256)].mean((1, 2))
            return {"score": score, "ground": after[:, ::16, ::16, 2], "style": np.ones((1, 2))}
        blue = after[:, ::2, ::2, 2]
        dates = np.stack([-np.abs(blue), blue], 1)
        return {"change": blue, "ground": blue[:, ::4, ::4], "buildings": dates}


def detect(first_look, screening, threshold=0.5):
    after = np.full((256, 256, 3), (100 + first_look, 100 + screening, 95), np.uint8)
    after[20:60, 180:240, 2] = 105
    fit = {"slope": 1, "intercept": 0, "first_look": -3, "screening": -2}
    graphs = Scripted()
    manifest = Manifest("change", "", {}, [], {}, calibration=fit, second_looks=3)
    (found,), _ = OutlineDetector(graphs, manifest)([0 * after], [after], threshold)
    return found, graphs.calls


def test_a_quiet_pair_pays_only_for_what_decides():
    found, calls = detect(-4, 5)
    assert calls == [("detector", 128)] and found.maps is None and found.score <= QUIET_SCORE
    assert detect(0, -3)[1] == [("detector", 128), ("detector", 256)]
    found, calls = detect(0, 5)
    assert calls[2:] == [("outliner", 256)] and found.changed_buildings.appeared == 1


@pytest.mark.parametrize(
    ("peak", "first_look", "unfamiliar", "quiet"),
    [(-3, -1, 2, True), (0, -9, 2, False), (-3, 1, 2, False), (-3, -1, 0.5, False)],
)
def test_the_sifter_ends_a_pair_unless_it_looks_changed_or_unfamiliar(
    peak, first_look, unfamiliar, quiet
):
    class Sifting(Scripted):
        def run(self, graph, feeds):
            if graph != "sifter":
                return super().run(graph, feeds)
            cells = np.full((1, 16, 16), -9.0)
            cells[0, 3, 3:5] = peak
            return {"sifting": cells}

    after = np.full((256, 256, 3), (100 + first_look, 105, 95), np.uint8)
    fit = {"slope": 1, "intercept": 0, "sifting": -2, "unfamiliar": unfamiliar}
    manifest = Manifest("change", "", {}, [], {}, calibration=fit, has_sifter=True)
    (found,), _ = OutlineDetector(Sifting(), manifest)([0 * after], [after], 0.5)
    assert (found.maps is None, found.score <= QUIET_SCORE) == (quiet, quiet)


@pytest.mark.parametrize(("coarse", "outlines", "patches"), [(False, 1, 1), (True, 0, 2)])
def test_without_a_map_of_cover_shapes_have_no_classes(coarse, outlines, patches):
    class WithCleared(Scripted):
        def run(self, graph, feeds):
            out = super().run(graph, feeds)
            if graph == "outliner":
                out["ground"] = out["ground"].copy()
                out["ground"][:, 20:28, 4:12] = 5
            return out

    after = np.full((256, 256, 3), (100, 105, 95), np.uint8)
    after[20:60, 180:240, 2] = 105
    detector = OutlineDetector(WithCleared(), Manifest("change", "", {}, [], {}), coarse)
    (found,), _ = detector([0 * after], [after], 0.5)
    tile = with_shapes(1, Prediction(**vars(found), caption=Caption("", 1, None)), None, (0, 0))
    assert (len(tile.pieces), len(tile.ground)) == (outlines, patches)
    assert {(p.cover_before, p.cover_after) for p in tile.pieces + tile.ground} == {(None, None)}


def test_a_low_threshold_outlines_a_quiet_pair_without_moving_its_score():
    found, _ = detect(-4, 5, threshold=0.001)
    assert found.maps is not None and found.score == detect(-4, 5)[0].score


@pytest.mark.parametrize(("screening", "looks"), [(0, 4), (1, 2)])
def test_second_looks_are_turned_back_and_end_once_the_score_is_settled(screening, looks):
    found, calls = detect(0, screening)
    assert calls.count(("outliner", 256)) == looks
    assert np.array_equal(found.maps.change, detect(0, 5)[0].maps.change)


@pytest.mark.parametrize(
    ("boxes", "direction", "allowed"),
    [
        ([np.s_[50:60, 2:9]], 1, "road villa built bottom left corner"),
        ([np.s_[2:9, 27:37]], -1, "road villa demolished top"),
        ([np.s_[2:9, 2:9], np.s_[50:60, 50:60]], 1, "road villas two built corner"),
        ([np.s_[2:4, 2:4]], 1, "road two many built demolished"),
    ],
)
def test_a_caption_may_claim_only_what_the_outlines_show(boxes, direction, allowed):
    words = "road villa villas two many built demolished top bottom left right corner".split()
    change = np.full((64, 64), -5.0)
    for box in boxes:
        change[box] = 5
    found = Buildings.of(Regions.of(change), np.full((64, 64), direction))
    said = np.array(words)[~Claims(words).contradicted_by(found)]
    assert " ".join(said) == allowed


@pytest.mark.parametrize(
    ("corners", "allowed"),
    [
        ([], "a has patch"),
        ([(28, 28)], "a house is has built middle"),
        ([(2, 2), (2, 50)], "some houses are built"),
    ],
)
def test_a_decoder_that_knows_only_buildings_is_held_to_every_word(corners, allowed):
    words = "a some house houses is has are built removed middle patch".split()
    change = np.full((64, 64), -5.0)
    for top, left in corners:
        change[top : top + 8, left : left + 8] = 5
    found = Buildings.of(Regions.of(change), np.ones((64, 64)))
    said = set(np.array(words)[~Claims(words, only_buildings=True).contradicted_by(found)])
    # Without an outline, only the missing noun keeps a count or a direction from being said.
    assert said - (set() if corners else {"built", "removed"}) == set(allowed.split())


@pytest.mark.parametrize(("cells", "leaning"), [(0, False), (2, False), (5, True)])
def test_roofs_that_lie_apart_lean(cells, leaning):
    roofs = np.full((128, 128), -6, np.float32)
    for top, left in ((20, 20), (30, 80), (80, 45), (95, 95)):
        roofs[top : top + 14, left : left + 18] = 6
    assert leans(np.stack([roofs, np.roll(roofs, cells, 1)])) is leaning
    assert leans(np.full((2, 128, 128), -6, np.float32)) is None


@pytest.mark.parametrize(
    ("doubt", "said"), [({}, ""), ({"unfamiliar": True}, "unlike"), ({"leaning": True}, "lean")]
)
def test_a_run_warns_of_what_many_tiles_share(doubt, said):
    def warnings(count):
        tiles = [TileResult(n, "unchanged", **{"leaning": False} | doubt) for n in range(count)]
        tiles += [TileResult(n, "changed", leaning=False) for n in range(count, 10)]
        return ChangeJob.warnings(None, tiles)

    assert warnings(1) == []
    assert [said in warning for warning in warnings(6)] == [True] * bool(said)
