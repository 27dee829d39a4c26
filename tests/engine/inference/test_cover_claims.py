"""A caption is held to its tile's transitions, and to phrases that were taught."""

import numpy as np
import pytest

from changecap.inference.cover import NO_CLASS, Changes
from changecap.inference.cover_claims import Facts
from changecap.inference.phrases import Phrases, phrases_of
from changecap.inference.regions import Buildings
from changecap.inference.vocabulary import Vocabulary
from changecap.resultfile.cover_words import CLASSES
from changecap.training.language.transitions import PHRASES, write_sentence

TOP_STRIP, LEFT_FIELD = np.s_[10:18, :], np.s_[40:100, 5:55]
HOUSE, NEXT_DOOR = np.s_[90:102, 90:104], np.s_[110:122, 90:104]


def facts(*changes, standing=()):
    dates = np.full((2, 128, 128), NO_CLASS)
    for place, before, after in changes:
        dates[0][place], dates[1][place] = CLASSES.index(before), CLASSES.index(after)
    shapes = Changes(CLASSES, *dates, Buildings((dates == 0).any(0), 0, 0))
    return Facts(CLASSES, shapes.transitions(), standing)


ROAD = facts((TOP_STRIP, "trees", "paved"))
HOUSES = facts(*[(at, "vegetation", "building") for at in (HOUSE, NEXT_DOOR)], standing={"paved"})
APART = facts((TOP_STRIP, "trees", "paved"), (LEFT_FIELD, "vegetation", "bare"))
GONE = facts((HOUSE, "building", "bare"))
HALL_AND_SHED = facts(
    (np.s_[5:45, 5:45], "trees", "building"), (HOUSE, "bare", "building"), standing={"paved"}
)


@pytest.mark.parametrize(
    ("tile", "sentence", "true"),
    [
        (ROAD, "trees are cleared and a road is built along the top", True),
        (ROAD, "the forest is replaced by a road", True),
        (ROAD, "a road is built along the bottom", False),
        (ROAD, "a road is removed", False),
        (ROAD, "a road replaces water", False),
        (ROAD, "a road is built across the fields", False),
        (ROAD, "trees appear", False),
        (ROAD, "a road with houses appears", False),
        (ROAD, "a road is built through the trees and a road is built", False),
        (HOUSES, "two large buildings are built", False),
        (HOUSES, "two small buildings are built", False),
        (facts((np.s_[8:14, 8:16], "bare", "building")), "a small building is built", True),
        (facts((LEFT_FIELD, "bare", "building")), "a large building is built", True),
        (HOUSES, "two houses are built along the road", True),
        (HOUSES, "two buildings are built on open land in the bottom right corner", True),
        (HOUSES, "a road and two houses are built", False),
        (HOUSES, "two houses are built on the bareland", False),
        (HOUSES, "many houses are built", False),
        (HOUSES, "a house is built", False),
        (HOUSES, "houses are removed", False),
        (HOUSES, "houses are built beside the lake", False),
        (HOUSES, "two buildings are built and two buildings are built", False),
        (HALL_AND_SHED, "two buildings are built in the top left corner", False),
        (HALL_AND_SHED, "trees are removed in the top left corner", True),
        (HALL_AND_SHED, "two buildings are built on paved ground", False),
        (HALL_AND_SHED, "two buildings are built in place of bare ground", False),
        (HALL_AND_SHED, "two buildings are built on the woodland", True),
        (HALL_AND_SHED, "two buildings are built on the roadside", True),
        (facts((HOUSE, "bare", "paved")), "a road is built", False),
        (APART, "vegetation is cleared to bare ground", True),
        (APART, "trees are cleared to bare ground", False),
        (GONE, "a building is demolished", True),
        (GONE, "a building is damaged", False),
        (GONE, "a building is built", False),
    ],
)
def test_a_sentence_is_borne_out_only_by_what_changed(tile, sentence, true):
    assert tile.bear_out(sentence) == true


def test_words_that_no_true_sentence_has_are_banned():
    words = "road trees houses water pool damaged many two the".split()
    assert np.array(words)[~ROAD.banned(words)].tolist() == ["road", "trees", "the"]
    assert np.array(words)[~HOUSES.banned(words)].tolist() == ["road", "houses", "two", "the"]


def test_the_plainest_sentence_is_true():
    said = [tile.plainest() for tile in (ROAD, HOUSES, GONE)]
    assert said[1:] == ["some buildings are built", "a building is removed"]
    assert all(map(Facts.bear_out, (ROAD, HOUSES, GONE), said))


@pytest.mark.parametrize("place", [TOP_STRIP, LEFT_FIELD, HOUSE])
def test_every_transition_has_a_true_sentence_of_known_words(place):
    vocabulary, rng = Vocabulary().extended(PHRASES, 1), np.random.default_rng(0)
    for before, after in ((a, b) for a in CLASSES for b in CLASSES if a != b):
        for more in ([], [(NEXT_DOOR, "bare", "building")]):
            tile = facts((place, before, after), *more)
            for sentence in (write_sentence(tile, rng) for _ in range(6)):
                assert tile.bear_out(sentence), (before, after, sentence)
                assert all(word in vocabulary for word in sentence.split()), sentence


def test_a_written_sentence_leads_with_the_largest_change_and_names_a_small_building():
    tile = facts((LEFT_FIELD, "trees", "bare"), (HOUSE, "bare", "building"))
    said = {write_sentence(tile, np.random.default_rng(seed)) for seed in range(20)}
    assert (
        "trees are cleared to bare ground and a building is built in the bottom right corner"
        in said
    )
    assert write_sentence(ROAD, np.random.default_rng(2)).endswith("along the top")


def test_only_taught_words_may_follow():
    taught = ["a small house is built", "a road is removed"]
    vocabulary = Vocabulary().extended(taught, 1)
    phrases = Phrases(phrases_of(taught[1:], phrases_of(taught[:1], {})), vocabulary)

    def following(text):
        untaught = phrases.untaught(np.array([[vocabulary.encode(text)]], int))[0, 0]
        return set(np.array(vocabulary.words)[~untaught])

    assert following("") == {"a"} and following("a") == {"small", "road"}
    assert following("a small") == {"house"} and following("a road is removed") == {"<end>"}
