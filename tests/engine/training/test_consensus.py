"""The choice of consensus sentences, and the maps that it rests on."""

import numpy as np
import pytest
import torch
from pycocoevalcap.cider.cider import Cider

from changecap.inference.vocabulary import Vocabulary
from changecap.training.augment.images import turn_image
from changecap.training.change.consensus import is_grammatical
from changecap.training.change.features import turn_maps, turned_back
from changecap.training.data.scenes import Scene
from changecap.training.language.sentence_pool import Rarity, SentencePool
from changecap.training.scene.consensus import best_sentences

REFERENCES = [
    ["a house is built at the top of the scene", "a villa appears"],
    ["the trees are removed and the road is built along the river"],
    ["many houses are built along the road", "rows of houses appear", "a road appears"],
]


def test_the_pool_gives_the_reference_cider(monkeypatch):
    monkeypatch.setattr("changecap.training.language.sentence_pool._BLEU_WEIGHT", 0)
    candidates = ["a house is built along the road", "the road the road the road appears", "pond"]
    own = SentencePool(candidates, Rarity(REFERENCES))(REFERENCES)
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
