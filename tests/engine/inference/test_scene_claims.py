"""A scene caption agrees with the map of land cover, and stays a whole sentence."""

import numpy as np
import pytest

from changecap.inference.beam_search import Caption
from changecap.inference.captioners import SceneDescriber
from changecap.inference.manifest import Manifest
from changecap.inference.model_folder import find_model
from changecap.inference.plain_sentences import plain_sentences
from changecap.inference.runtime import OnnxGraphs
from changecap.inference.scene_claims import SceneClaims, cover_shares
from changecap.inference.vocabulary import END, Vocabulary
from changecap.resultfile.cover_words import CLASSES

RIVER, FOREST, FARM = "trees beside a river", "trees in a forest", "it is farmland"
WORDS = Vocabulary().extended([RIVER, FOREST, FARM], 1)


def cover(**shares):
    return dict.fromkeys(CLASSES, 0.0) | shares


@pytest.mark.parametrize(
    ("shares", "allowed"),
    [
        (cover(vegetation=0.7, bare=0.3), "green farmland"),
        (cover(water=0.6, bare=0.4), "green farmland river beach"),
        (cover(building=0.4, paved=0.5, trees=0.1), "green houses tennis airport"),
        (cover(vegetation=0.7, bare=0.2, paved=0.1), "green farmland tennis baseball"),
        ({"building": 0.0, "vineyard": 1.0}, "green farmland river beach tennis baseball airport"),
    ],
)
def test_a_word_needs_its_cover_where_the_model_maps_that(shares, allowed):
    words = "green farmland houses river beach tennis baseball airport".split()
    assert " ".join(np.array(words)[~SceneClaims(words).contradicted_by(shares)]) == allowed


def test_shares_are_of_the_valid_ground():
    labels, valid = np.zeros((128, 128), int), np.ones((256, 256), bool)
    labels[:32], valid[128:] = 1, False
    assert cover_shares(labels, ["bare", "water"], valid, False) == {"bare": 0.5, "water": 0.5}
    assert cover_shares(None, [], None, True)["building"] == 0


class SeesRivers:
    """At each step it prefers the next word of RIVER, then of FOREST, then of FARM."""

    device = "cpu"

    def run(self, graph, feeds):
        if graph == "encoder":
            return {"cache": np.zeros(len(feeds["pixels"]))}
        table = np.full((*feeds["tokens"].shape, len(WORDS)), 1e-4, np.float32)
        for sentence, probability in ((FARM, 0.05), (FOREST, 0.2), (RIVER, 0.7)):
            table[..., (WORDS.encode(sentence) + [END] * 8)[feeds["position"][0]]] = probability
        looks = np.ones((*feeds["tokens"].shape, 4))
        return {
            "log_probabilities": np.log(table),
            "attention": looks,
            "next_cache": feeds["cache"],
        }


def described(covers, plain):
    preprocessing = {"side": 8, "edges": "none"}
    manifest = Manifest("scene", "", {"max_tokens": 8}, WORDS.words, preprocessing)
    manifest.plain_sentences = plain
    images = [np.zeros((8, 8, 3), np.uint8)] * len(covers)
    return [caption.text for caption in SceneDescriber(SeesRivers(), manifest)(images, covers)]


def test_a_contradicted_caption_gives_way_to_the_likeliest_true_sentence():
    covers = [cover(trees=0.5, water=0.5), cover(trees=0.5, bare=0.5), cover(bare=1), {}]
    assert described(covers, [FARM, FOREST]) == [RIVER, FOREST, FARM, RIVER]


def test_a_model_without_plain_sentences_avoids_the_word():
    assert described([cover(trees=1)], []) == ["trees beside a forest"]


@pytest.mark.parametrize(
    ("text", "confidence", "shares", "uncertain"),
    [
        (RIVER, 0.7, cover(trees=0.5, water=0.5), False),
        (RIVER, 0.5, cover(trees=0.5, water=0.5), True),
        (RIVER, 0.9, cover(trees=0.95, water=0.05), True),
        (RIVER, 0.7, None, False),
        (FOREST, 0.7, cover(trees=0.5, bare=0.5), False),
        ("a school", 0.7, cover(building=0.5, paved=0.5), True),
        ("a school", 0.9, cover(building=0.05, paved=0.95), False),
    ],
)
def test_a_doubted_landmark_or_a_speck_of_cover_is_marked(text, confidence, shares, uncertain):
    manifest = Manifest("scene", "", {"max_tokens": 8}, WORDS.words, {})
    manifest.low_confidence, manifest.low_landmark_confidence = 0.6, 0.8
    caption = Caption(text, confidence, np.zeros(0))
    said = SceneDescriber(SeesRivers(), manifest).marked(caption, shares)
    assert said == (f"{text} (uncertain)" if uncertain else text)


def test_plain_sentences_are_common_known_and_name_no_landmark():
    captions = [(FARM, "it is a beach", "it is unheard of")] * 8 + [(FOREST,) * 8]
    assert plain_sentences(captions, WORDS.extended(["beach"], 1)) == [FARM]


@pytest.mark.parametrize("name", ["building", "paved", "bare", "vegetation", "trees", "water"])
def test_the_bundled_model_has_a_whole_sentence_for_any_ground(name, images):
    model, shares = find_model(None, "scene"), cover(**{name: 1.0})
    describer = SceneDescriber(OnnxGraphs(model, threads=1), model.manifest)
    tile = [images[1][:256, :256]]
    (free,), (held,) = describer(tile), describer(tile, [shares])
    assert held.text in (free.text, *model.manifest.plain_sentences)
    assert not SceneClaims(held.text.split()).contradicted_by(shares).any()
