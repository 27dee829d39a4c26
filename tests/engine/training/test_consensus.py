"""The choice of consensus sentences, and the maps that it rests on."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pycocoevalcap.cider.cider import Cider

from changecap.inference.regions import Buildings
from changecap.inference.vocabulary import Vocabulary
from changecap.training.augment.images import turn_image
from changecap.training.change.consensus import PLAIN_SENTENCES, ChangeConsensus, is_grammatical
from changecap.training.change.features import _repeats, turn_maps, turned_back
from changecap.training.data.pairs import Kind, Pair
from changecap.training.data.scenes import Scene
from changecap.training.language.sentence_pool import Rarity, SentencePool
from changecap.training.language.stages import Example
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


@pytest.mark.parametrize(
    ("said", "removed", "taught"),
    [
        ("a house is damaged", 1, "a house is damaged"),
        ("a house is damaged", 0, "structures are damaged"),
        ("mud covers the land", 0, "structures are damaged"),  # words that it cannot say
    ],
)
def test_a_wreck_is_called_damaged_with_or_without_an_outline(said, removed, taught):
    pair = Pair(None, None, True, (said,), kind=Kind.DAMAGE, topics=("damaged",))
    features = SimpleNamespace(
        net=SimpleNamespace(config=SimpleNamespace(outlines=True)),
        cached=[SimpleNamespace(pair=pair, sentences=pair.sentences)],
        pick=lambda rng: (0, 0),
        example=lambda *key: Example([], pair.sentences),
        buildings=lambda *key: Buildings(np.full((128, 128), removed > 0), 0, removed),
    )
    vocabulary = Vocabulary().extended([*PLAIN_SENTENCES, "a house"], 1)
    unswapped = SimpleNamespace(random=lambda: 0.9)
    assert ChangeConsensus(features, vocabulary).draw(unswapped).sentences == (taught,)


def test_rare_topics_are_drawn_more_often():
    topics = ["road"] * 100 + ["water"] * 25 + ["greenhouse", "other"]
    pairs = [Pair(None, None, True, (), kind=Kind.GROUND, topics=(one,)) for one in topics]
    repeats = dict(zip(topics, _repeats(pairs), strict=True))
    assert repeats == {"road": 1, "water": 2, "greenhouse": 4, "other": 1}
