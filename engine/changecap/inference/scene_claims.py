"""Words that a tile's map of land cover contradicts, and that its scene caption may not use."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from changecap.arrays import Integers, Mask
from changecap.inference.regions import SIDE
from changecap.inference.vocabulary import BUILDINGS
from changecap.resultfile.cover_words import BUILDING, POOL

Shares = Mapping[str, float]  # of a tile, by class. Of a class that is absent nothing is known.

# Each word needs all of its entries: at least that share, in those classes together.
_GROUND = {
    rf"{BUILDINGS}|homes?|housing|cottages|roof\w*|edifices|residents?": {"building": 0.002},
    r"city|town|village|downtown|community|neighborhood": {"building": 0.03},
    r"roads?|roadside|streets?|paved|cars?|vehicles?|trucks?|automobiles?": {"paved": 0.005},
    r"waters?|ponds?|wetlands?|stream": {"water": 0.005},
    r"rivers?|lakes?|banks?|tributary": {"water": 0.03},
    r"sea|ocean|waves?|surf|foams?|coast\w*|shore": {"water": 0.15},
    r"swimming": {"pool": 0.0004},
    r"pools?": {"pool water": 0.0004},
    r"trees?|tree-?lined": {"trees": 0.005},
    r"forests?|woods?|jungle|rainforest|groves": {"trees": 0.15},
    r"grass\w*|lawns?|meadows?|turfs?|pasture|prairie": {"vegetation": 0.02},
    r"plants?|vegetations?|bushes|weeds": {"vegetation trees": 0.02},
    r"farm\w*|crop\w*|wheat": {"vegetation bare": 0.2},
    r"bare|bald|barren|soil|dirt|loess|sands?|sandy|wasteland": {"bare": 0.02},
}
# A map can rule these out, but never bears them out.
_LANDMARKS = {
    r"church|factor(y|ies)|workshops?|warehouses|gym\w*|tanks?|storage|resorts?|center|apartment": {
        "building": 0.002
    },
    r"commercial|industrial|school|campus|skyscrapers|high-rise|refinery|mobile": {
        "building": 0.03
    },
    r"parking|parked|crossroads?|intersection|(t-)?junction|highways?|freeways?|overpass(es)?"
    r"|viaducts?|flyover|square|tennis|basketball|badminton|courts?": {"paved": 0.08},
    r"rail(s|ways?)?|trains?|station": {"paved bare": 0.15, "paved building": 0.1},
    r"airport|runways?|apron|tarmacs?|terminals?|boarding|(air|aero)?planes?|aircrafts?": {
        "paved": 0.2
    },
    r"baseball|diamonds?": {"vegetation": 0.1, "bare": 0.02, "paved": 0.02},
    r"playgrounds?|football|soccer|stadium|pitch(es)?|sports?|bleachers|grandstand": {
        "vegetation": 0.05,
        "paved": 0.05,
    },
    r"golf|bunkers": {"vegetation": 0.3, "bare": 0.01, "trees": 0.02},
    r"bridges?|islands?|peninsulas?|dam": {"water": 0.03},
    r"ports?|harbou?r|wharf|pier|dock\w*|boats?|ships?|yachts": {"water": 0.15},
    r"beach": {"water": 0.1, "bare": 0.05},
    r"desert|dunes": {"bare": 0.5},
    r"mountain\w*|hills?|chaparral": {"bare vegetation trees": 0.5},
    r"parks?": {"vegetation trees paved": 0.2},
}
_NEEDS = _GROUND | _LANDMARKS
# Ground is plainly there at this many times its least share, or at this much more. Chosen on val.
_PLAIN_TIMES, _PLAIN_MORE = 5, 0.3


def names_a_landmark(sentence: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in sentence.split() for pattern in _LANDMARKS)


def cover_shares(
    cover: Integers | None, classes: Sequence[str], valid: Mask | None, coarse: bool
) -> Shares:
    """On `coarse` pixels there is no building, with or without a map."""
    if cover is None:
        return {BUILDING: 0.0, POOL: 0.0} if coarse else {}
    if valid is not None:
        step = len(valid) // SIDE
        cover = cover.repeat(step, 0).repeat(step, 1)[valid]
    counts = np.bincount(cover.ravel(), minlength=len(classes))
    return dict(zip(classes, (counts / cover.size).tolist(), strict=True))


def _lacks(shares: Shares, needs: Mapping[str, float]) -> bool:
    return any(
        sum(shares.get(name, 1.0) for name in names.split()) < least
        for names, least in needs.items()
    )


class SceneClaims:
    def __init__(self, words: Sequence[str]) -> None:
        self._needs = list(_NEEDS.values())
        self._words = np.array(
            [[bool(re.fullmatch(pattern, word)) for word in words] for pattern in _NEEDS]
        )

    def contradicted_by(self, shares: Shares) -> Mask:
        """True for each word that may not be said."""
        return np.asarray(self._words[[_lacks(shares, needs) for needs in self._needs]].any(0))


def barely_borne_out(sentence: str, shares: Shares) -> bool:
    """Whether it names ground of which the map has little more than specks."""
    for pattern, needs in _GROUND.items():
        if any(re.fullmatch(pattern, word) for word in sentence.split()):
            plain = {k: min(_PLAIN_TIMES * v, v + _PLAIN_MORE) for k, v in needs.items()}
            if _lacks(shares, plain):
                return True
    return False
