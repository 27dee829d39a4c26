import numpy as np
import pytest
import shapely

from changecap.inference.regions import sigmoid
from changecap.outlines.footprints import Footprint
from changecap.training.augment.images import turn_image
from changecap.training.change.losses import pixel_weights
from changecap.training.change.samples import CHANGE, YES
from changecap.training.evaluation.grounding import borne_out
from changecap.training.evaluation.metrics import CaptionScorer, calibration_error, rate, recall_at
from changecap.training.evaluation.outlines import Found, outline_scores, squareness
from changecap.training.exporting.calibration import fit_scaling
from changecap.training.language.rewriting import reversed_in_time, says_built, turned
from changecap.training.language.sentence_pool import Rarity, SentencePool


def test_rates_and_recall():
    assert rate([1] * 8 + [0] * 2) == {"rate": 0.8, "count": 8, "of": 10, "interval": [0.49, 0.943]}
    scores, changed = [*np.arange(100) / 100, 0.975, 0.985, 0.995], [False] * 100 + [True] * 3
    assert [recall_at(scores, changed, share)["count"] for share in (0, 0.01, 0.02)] == [1, 2, 3]


def test_sheds_and_the_gaps_between_houses_weigh_most():
    labels = np.zeros((128, 128, 4), np.uint8)
    house, neighbour, shed, cut = np.s_[10:40, 10:40], np.s_[10:40, 43:73], np.s_[80:90, 20:30], -8
    for place in (house, neighbour, shed, np.s_[cut:, cut:]):
        labels[..., CHANGE][place] = YES
    weights = pixel_weights(labels)[..., CHANGE]
    assert [weights[at] for at in ((20, 20), (20, 41), (85, 25), (-4, -4))] == [1, 5, 2.5, 1]


def test_scaling_mends_an_overconfident_score():
    rng = np.random.default_rng(0)
    honest = rng.normal(0, 2, 4000)
    changed, loud = rng.random(4000) < sigmoid(honest), 3 * honest + 1
    fit = fit_scaling(loud, changed)
    assert calibration_error(sigmoid(loud), changed) > 0.1
    assert calibration_error(sigmoid(fit["slope"] * loud + fit["intercept"]), changed) < 0.03


def test_the_right_caption_scores_best():
    references = [["a house is built at the top"], ["the trees are removed from the field"]]
    assert CaptionScorer(False)([r[0] for r in references], references)["BLEU-4"] == 100
    right, wrong = SentencePool([r[0] for r in references], Rarity(references))(references)[0]
    assert right > 10 * wrong


def test_rare_words_can_be_scored_as_one():
    said, references = ["a new big yurt"], [["a new big tepee"]]
    assert CaptionScorer(False)(said, references)["BLEU-1"] == 75
    assert CaptionScorer(False, ["a new big"] * 5)(said, references)["BLEU-1"] == 100


@pytest.mark.parametrize("turn", range(8))
@pytest.mark.parametrize("place", ["top left corner", "top", "left"])
def test_place_words_follow_the_image(place, turn):
    mask = np.zeros((256, 256), np.uint8)
    mask[10:30, 20:40] = 1
    sentence = turned(f"a house appears at the {place}", turn)
    assert borne_out(sentence, turn_image(mask, turn))
    assert not borne_out(sentence, turn_image(mask[::-1, ::-1].copy(), turn))


@pytest.mark.parametrize(
    ("sentence", "swapped"),
    [
        ("many houses are built along the road", "many houses are removed along the road"),
        ("trees disappear and a new villa appears", "trees appear and a villa disappears"),
        ("the forest is replaced by houses", "the forest replaces houses"),
        ("the field becomes a row of houses", None),
    ],
)
def test_swapped_dates_reverse_the_sentence(sentence, swapped):
    assert reversed_in_time(sentence) == swapped
    assert says_built(sentence) and not says_built(swapped or "a road is built near the houses")


def found_boxes(*boxes):
    return Found(None, [Footprint(shapely.box(*b), 1, "appeared", 1, 0, "", {}) for b in boxes], [])


def test_an_outline_over_two_houses_matches_neither():
    mask = np.zeros((256, 256), np.uint8)
    mask[10:30, 10:30] = mask[10:30, 34:54] = mask[100:120, 100:120] = mask[200:204, 200:204] = 1
    scores = outline_scores([found_boxes((10, 10, 54, 30), (100, 100, 120, 122))], [mask])
    assert scores["F1 by building"] == 2 * 1 / (2 + 3)  # the speck is under 20 m²
    assert scores["F1 by pixel"] == round(2 * 1200 / (1320 + 1216), 3)
    assert scores["outlines that merge buildings"]["count"] == 1
    assert scores["median share along the main axes"] == 1


def test_a_disc_is_not_square():
    disc = Footprint(shapely.Point(50, 50).buffer(20), 1, "appeared", 1, 0, "", {})
    assert squareness(disc) < 0.15
