"""The search's words, classes and least score, as SQL that filters both the list and the map."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..common import tr
from ..result_format import cover_words, editing, schema
from .vocabulary import Term, terms_of
from .wording import kind_titles

Fields = Mapping[str, Collection[str]]  # of the layers that a result has
_WRITTEN = ("review_caption", "review_note", "reviewer")
_SEARCHED = (*_WRITTEN, "caption", "kind", "cover_before", "cover_after", "register_id")
_BEFORE, _AFTER = "coalesce(cover_before, '')", "coalesce(cover_after, '')"


def _literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def _glob(word: str) -> str:
    """SQLite's LIKE ignores the case of ASCII letters only."""
    special = {"*": "[*]", "?": "[?]", "[": "[[]", "|": "?"}
    cased = (
        f"[{c}{c.upper()}]" if c != c.upper() and len(c.upper()) == 1 else special.get(c, c)
        for c in word
    )
    return _literal(f"*{''.join(cased)}*")


def _mentions(word: str, names: Collection[str], fields: Collection[str], more: str = "") -> str:
    texts = [_literal(more), *(f"coalesce({name}, '')" for name in names if name in fields)]
    joined = " || ' ' || ".join(texts)
    return f"({joined}) GLOB {_glob(word)}"


def _any_of(tests: Collection[str]) -> str:
    return f"({' OR '.join(tests)})" if tests else "0"


def _in_tiles(where: str, link: str = "tile_id") -> str:
    return f"{link} IN (SELECT {link} FROM tiles WHERE {where})"  # nosec B608


def _of_tiles(fields: Fields) -> tuple[str, ...]:
    """A described tile may have a measured sentence in place of a caption."""
    return (*_SEARCHED, "scene_after") if "buildings" in fields else _SEARCHED


def _of_class(term: Term) -> list[str]:
    if term.was == term.became:
        return [f"{_literal(term.was)} IN ({_BEFORE}, {_AFTER})"]
    sides = ((_BEFORE, term.was), (_AFTER, term.became))
    return [
        f"({side} = {_literal(cover)} AND {_BEFORE} <> {_AFTER})" for side, cover in sides if cover
    ]


def _outline_test(term: Term, layer: str, fields: Fields) -> str:
    """An outline that has classes is found by them: its caption speaks of its neighbours too."""
    own, word = fields[layer], term.word
    by_text = _mentions(word, _SEARCHED, own, tr("ground land patch") if layer == "ground" else "")
    if not term.names_a_class or layer == "buildings":
        return _any_of([by_text, _in_tiles(_mentions(word, _of_tiles(fields), fields["tiles"]))])
    if layer == "changes" and cover_words.BUILDING in (term.was, term.became):
        kind = "appeared" if term.became else "removed"
        return "1" if term.was == term.became else f"kind = '{kind}'"
    if "cover_after" not in own:
        return by_text
    unclassed = f"({_BEFORE} || {_AFTER} = '' AND {by_text})"
    return _any_of([*_of_class(term), _mentions(word, _WRITTEN, own), unclassed])


def _tiles_holding(outlines: Mapping[str, str], fields: Fields) -> str:
    """`outlines` has a condition for each layer."""
    tests = []
    for layer, where in outlines.items():
        if "cover_after" in fields[layer]:  # a file that old may not know what lies in which tile
            where = f"layer = '{layer}' AND fid IN (SELECT fid FROM {layer} WHERE {where})"  # nosec B608
            layer = "changecap_shares"
        tests.append(f"tile_id IN (SELECT tile_id FROM {layer} WHERE {where})")  # nosec B608
    return _any_of(tests)


def _outline_layers(fields: Fields) -> list[str]:
    return [layer for layer in ("changes", "ground", "buildings") if layer in fields]


def _through_tiles(layer: str, of_tiles: str) -> str:
    if layer == "tiles":
        return of_tiles
    return _in_tiles(of_tiles, "site_id" if layer == "sites" else "tile_id")


def listed_only(fids: Mapping[str, str], layer: str, fields: Fields) -> str:
    """The condition for some outlines, and what holds them. `fids` has an SQL list by layer."""
    outlines = {name: f"fid IN {fids[name]}" for name in _outline_layers(fields)}
    return outlines.get(layer) or _through_tiles(layer, _tiles_holding(outlines, fields))


@dataclass(frozen=True)
class Search:
    words: tuple[str, ...] = ()
    least_score: float = 0.0
    was: str = ""
    became: str = ""
    no_permit: bool = False

    def typed(self, text: str, least_score: float) -> Search:
        """With what is in the search box, and the same classes."""
        text = " ".join(text.lower().split())
        for kind, title in kind_titles("reconcile").items():
            text = re.sub(rf"\b{re.escape(title.lower())}\b", kind, text)
        phrases = tr("no permit, without a permit, without permit, unpermitted").split(", ")
        pattern = rf"\b(with )?({'|'.join(map(re.escape, phrases))})s?\b"
        rest, count = re.subn(pattern, " ", text)
        return Search(tuple(rest.split()), least_score, self.was, self.became, count > 0)

    def __bool__(self) -> bool:
        return self != Search()

    def _outline_condition(self, layer: str, fields: Fields) -> str:
        tests = [_outline_test(term, layer, fields) for term in terms_of(self.words)]
        for name, cover in (("cover_before", self.was), ("cover_after", self.became)):
            if cover:
                tests.append(f"{name} = {_literal(cover)}" if name in fields[layer] else "0")
        return " AND ".join(tests)

    def _tile_condition(self, fields: Fields) -> str:
        layers, terms = _outline_layers(fields), terms_of(self.words)
        by_outlines = _tiles_holding(
            {n: self._outline_condition(n, fields) for n in layers}, fields
        )
        if self.was or self.became:
            return by_outlines
        by_text = [
            _mentions(t.word, (*_of_tiles(fields), "summary"), fields["tiles"]) for t in terms
        ]
        if any(term.names_a_class for term in terms):
            classed = {n: f"{_AFTER} <> ''" for n in layers if "cover_after" in fields[n]}
            by_text.append(f"NOT {_tiles_holding(classed, fields)}")
        return _any_of([" AND ".join(by_text), by_outlines])

    def condition(self, layer: str, fields: Fields) -> str:
        """Empty where the whole layer is found. A tile or a site is found by its outlines too."""
        tests = []
        if self.least_score and layer == "tiles":
            tests.append(f"(status <> 'changed' OR change_score >= {self.least_score})")
        elif self.least_score and layer != "attention":
            tests.append(f"(score IS NULL OR score >= {self.least_score})")
        if self.words or self.was or self.became:
            if layer in _outline_layers(fields):
                tests.append(self._outline_condition(layer, fields))
            else:
                tests.append(_through_tiles(layer, self._tile_condition(fields)))
        return " AND ".join(tests)

    def found(self, file: editing.ResultFile, layers: Collection[str]) -> set[tuple[str, int]]:
        names = ("tiles", *schema.shape_layers(file.run["task"]))
        fields = {name: schema.LAYERS[name].fields for name in names}
        keys: set[tuple[str, int]] = set()
        for layer in layers:
            number, where = "site_id" if layer == "sites" else "fid", self.condition(layer, fields)
            rows = file.query(f"SELECT {number} FROM {layer} WHERE {where or 1}")  # nosec B608
            keys.update((layer, row[number]) for row in rows)
        return keys
