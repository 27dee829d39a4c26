"""Rewrites training captions so that they stay true of a turned tile or of swapped dates."""

from __future__ import annotations

import re

from changecap.inference.vocabulary import BUILDINGS

TURNS = 8  # bit 0 mirrors left and right, bit 1 top and bottom, and then bit 2 transposes

_DIRECTIONS = {
    "left": (-1, 0),
    "right": (1, 0),
    "top": (0, -1),
    "upper": (0, -1),
    "bottom": (0, 1),
    "lower": (0, 1),
}
_SIDE = "|".join(_DIRECTIONS)
_PLACE = re.compile(rf"\b({_SIDE})(?:[ -]({_SIDE}))?\b(?! angle)")


def _direction(match: re.Match[str]) -> tuple[int, int]:
    steps = [_DIRECTIONS[word] for word in match.groups() if word]
    return sum(x for x, _ in steps), sum(y for _, y in steps)


def places(sentence: str) -> list[tuple[int, int]]:
    """The sides and corners that a sentence names, as (x, y) in -1, 0, 1 with y down."""
    return [place for match in _PLACE.finditer(sentence) if any(place := _direction(match))]


def turned(sentence: str, turn: int) -> str | None:
    """The sentence for the turned tile, or None where it cannot be said as simply."""
    if turn & 4 and re.search(r"\b(above|below)\b", sentence):
        return None

    def place(match: re.Match[str]) -> str:
        x, y = original = _direction(match)
        x, y = -x if turn & 1 else x, -y if turn & 2 else y
        x, y = (y, x) if turn & 4 else (x, y)
        if (x, y) == original:
            return match[0]
        comparative = "upper" in match[0] or "lower" in match[0]
        vertical = (("top", "bottom"), ("upper", "lower"))[comparative][y > 0] if y else ""
        horizontal = ("left", "right")[x > 0] if x else ""
        # LEVIR-CC writes "lower-left" but "upper left".
        return ("-" if vertical == "lower" else " ").join(filter(None, (vertical, horizontal)))

    opposite: dict[str, str] = {}
    if turn & 2:
        opposite |= {"above": "below", "below": "above"}
    if turn & 4:
        opposite |= {"vertical": "horizontal", "horizontal": "vertical"}
    return " ".join(opposite.get(word, word) for word in _PLACE.sub(place, sentence).split())


_MADE = r"(?:built(?: up)?|constructed|erected|added|put up)"
_GONE = r"(?:removed|cleared|cut down|pulled down|demolished)"
_REVERSED_VERBS = {
    rf"(is|are|has been|have been) {_MADE}": r"\1 removed",
    rf"(?:is|has been) {_GONE}": "appears",
    rf"(?:are|have been) {_GONE}": "appear",
    r"(?:is|has been) replaced (?:by|with)": "replaces",
    r"(?:are|have been) replaced (?:by|with)": "replace",
    r"replaces": "is replaced by",
    r"replace": "are replaced by",
    r"appear(s|ed|)": r"disappear\1",
    r"show(s|) up": r"disappear\1",
    r"disappear(s|ed|)": r"appear\1",
}
_ANY_VERB = re.compile(r"\b(?:" + "|".join(_REVERSED_VERBS) + r")\b")
_DATED_WORDS = re.compile(r"\b(?:newly (?:built|constructed)|new|newly|original|former|old) ")
_EMPTY_GROUND = re.compile(
    r" (?:on|in) (?:the )?(?:bareland|bare land|desert|open space|wasteland|clearing)\b"
)
_IRREVERSIBLE = re.compile(
    r"\b(?:to replace|replacing|more|another|becomes?|turn(?:s|ed)?|into|extend\w*|widen\w*|"
    r"re(?:built|constructed|novated)|completed|finished|developed|located|situated|grow\w*|"
    r"expanded|[id]\w*creas\w*|vanish\w*|leaving|construction|surrounded|filled|planted|connected|existing)\b"
)


def reversed_in_time(sentence: str) -> str | None:
    """The sentence for swapped dates, or None where a swap of verbs would not do."""
    if _IRREVERSIBLE.search(sentence):
        return None
    sentence = _EMPTY_GROUND.sub("", _DATED_WORDS.sub("", sentence))
    if re.search(rf"\b(?:{_GONE}|replaced)\b", _ANY_VERB.sub("", sentence)):
        return None

    def verb(match: re.Match[str]) -> str:
        pattern = next(pattern for pattern in _REVERSED_VERBS if re.fullmatch(pattern, match[0]))
        return re.sub(pattern, _REVERSED_VERBS[pattern], match[0])

    sentence, verbs = _ANY_VERB.subn(verb, sentence)
    # What is left is a participle: "a road with houses built along it".
    if not verbs or re.search(rf"\b{_MADE}$", sentence):
        return None
    return re.sub(rf" {_MADE}\b", "", sentence)


def _clause_of_buildings_with(verbs: str, sentence: str) -> bool:
    """Whether buildings are the subject of the first verb that follows them."""
    other_verb = r"(?:appear|disappear|remov|replac|built|construct|vanish|clear|cut|show|lined)"
    landmark = re.compile(
        r"\b(?:near|beside|next to|around|behind|between|among|front of) (?:\S+ "
        rf"){{0,2}}?{BUILDINGS}"
    )
    pattern = rf"\b{BUILDINGS}\b(?:(?! {other_verb}).)*? (?:{verbs})\b"
    return bool(re.search(pattern, landmark.sub("", sentence)))


def says_built(sentence: str) -> bool:
    """Whether a sentence says that buildings were put up."""
    verbs = rf"{_MADE}|appear(?:s|ed)?|shows? up|replaces?|completed|located|situated|lined"
    return _clause_of_buildings_with(verbs, sentence) or bool(
        re.search(rf"\b(?:replaced (?:by|with)|into|becomes?) (?:\S+ ){{0,6}}{BUILDINGS}", sentence)
    )


def says_removed(sentence: str) -> bool:
    """Whether a sentence says that buildings were taken down."""
    verbs = rf"{_GONE}|disappear(?:s|ed)?|vanish\w*|replaced"
    return _clause_of_buildings_with(verbs, sentence)
