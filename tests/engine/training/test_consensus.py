"""The choice of consensus sentences, and the maps and made change that it rests on."""

import numpy as np
import pytest
import torch
from pycocoevalcap.cider.cider import Cider

from changecap.inference.vocabulary import Vocabulary
from changecap.training.augment import roads as redevelopment
from changecap.training.augment.images import turn_image
from changecap.training.change.consensus import is_grammatical
from changecap.training.change.features import turn_maps, turned_back
from changecap.training.change.sampler import Sample, as_sample, oriented, quarter
from changecap.training.data.pairs import Pair
from changecap.training.data.scenes import Scene
from changecap.training.language.rewards import Reward
from changecap.training.language.sentence_pool import SentencePool
from changecap.training.scene.consensus import best_sentences

REFERENCES = [
    ["a house is built at the top of the scene", "a villa appears"],
    ["the trees are removed and the road is built along the river"],
    ["many houses are built along the road", "rows of houses appear", "a road appears"],
]


def test_the_pool_gives_the_reference_cider(monkeypatch):
    monkeypatch.setattr("changecap.training.language.sentence_pool._BLEU_WEIGHT", 0)
    candidates = ["a house is built along the road", "the road the road the road appears", "pond"]
    own = SentencePool(candidates, Reward(REFERENCES))(REFERENCES)
    for column, candidate in enumerate(candidates):
        said = {row: [candidate] for row in range(3)}
        expected = Cider().compute_score(dict(enumerate(REFERENCES)), said)[1]
        np.testing.assert_allclose(own[:, column], expected, atol=1e-5)
    assert own.max() > 1


def test_consensus_follows_similar_images_and_outvotes_an_odd_caption():
    said = ["a green meadow is here"] * 20 + ["many planes are parked"] * 20
    said[3] = "boats lie in a port"
    descriptors = torch.randn(42, 8, generator=torch.Generator().manual_seed(0)) / 10
    descriptors[20:41] += 1
    scenes = [Scene(None, (sentence,)) for sentence in said]
    best = best_sentences(scenes, descriptors, Vocabulary().extended(said, 1), 10)
    assert [ranked[0] for ranked in best] == [said[0]] * 20 + [said[20]] * 21 + [said[0]]


@pytest.mark.parametrize("turn", range(8))
def test_feature_maps_turn_like_images(turn):
    image = np.arange(9, dtype=np.uint8).reshape(3, 3)
    turned = turn_maps(torch.from_numpy(image), turn)
    assert np.array_equal(turned, turn_image(image, turn))
    assert np.array_equal(turned_back(turned, turn), image)


@pytest.mark.parametrize(
    ("sentence", "sound"),
    [
        ("a residential area with many houses and roads are built", False),
        ("many houses is built", False),
        ("a road and some houses are built", True),
        ("a road appears and some houses are built", True),
        ("a road with houses along appears", True),
        ("some houses are built and a road appears", True),
    ],
)
def test_candidates_agree_in_number(sentence, sound):
    assert is_grammatical(sentence) == sound


@pytest.mark.parametrize("seed", range(4))
def test_a_made_road_stays_labelled_through_turns_and_crops(seed):
    rng = np.random.default_rng(seed)
    before, after = np.full((2, 256, 256, 3), 40, np.uint8)
    road = redevelopment.lay_road([after], rng)
    sample = oriented(Sample(before, after, True, 0 * road, made=road), 5, swap=True)
    crop = quarter(sample, rng)
    assert sample.before[sample.made > 0].min() > 60 and (sample.after == 40).all()
    assert (crop.before[crop.made > 0] > 60).all()
    assert crop.changed == (True if (crop.made.sum() > 100) else None)


@pytest.mark.parametrize(
    ("sentence", "direction"),
    [
        ("a house is built on the lot", 1),
        ("a building is removed leaving bare ground", -1),
        ("a car park is built", 0),
        ("a house is removed and a villa is built", 0),
    ],
)
def test_a_caption_gives_the_direction_of_a_pair_without_a_mask(sentence, direction, monkeypatch):
    monkeypatch.setattr(Pair, "images", lambda self: (None, None))
    assert as_sample(Pair(None, None, True, (sentence,))).direction == direction


def test_a_lot_is_not_redeveloped_into_trees():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 255, (256, 256, 1), np.uint8).repeat(3, 2)
    woods = (town * [0.3, 0.8, 0.3]).astype(np.uint8)
    for donor, built in ((town, True), (woods, False)):
        before, after = np.zeros((2, 256, 256, 3), np.uint8)
        lot = redevelopment.redevelop((before, after), lambda d=donor: (d, d), rng)
        assert lot.any() == after.any() == built
