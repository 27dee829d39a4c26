"""Reads ordinary words, such as "new road" or "trees to pond", as land-cover classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..common import tr
from ..result_format import cover_words


class Term(NamedTuple):
    """A word to find. One that names a class finds what `was` it, and what `became` it."""

    word: str
    was: str = ""
    became: str = ""

    @property
    def names_a_class(self) -> bool:
        return bool(self.was or self.became)


def _alone(word: str) -> Term:
    if word in tr("cleared clearing").split():
        return Term(word, "trees", "bare")
    if word in tr("felled felling").split():
        return Term(word, was="trees")
    if word in tr("new appeared").split():
        return Term(word, became=cover_words.BUILDING)
    if word in tr("removed demolished gone").split():
        return Term(word, was=cover_words.BUILDING)
    return Term(word)


def terms_of(words: Sequence[str]) -> list[Term]:
    """A word beside a class may say which date is meant, as in "new pool" or "trees felled"."""
    classes = {noun: cover for cover, nouns in cover_words.NOUNS.items() for noun in nouns.split()}
    gains = tr("new built added appeared planted").split()
    losses = tr("removed demolished gone lost cleared felled filled from was").split()
    turns = tr("to into became").split()
    terms, used = [], set()
    for at, word in enumerate(words):
        name = word if word in classes else word.removesuffix("s")
        if name not in classes:
            continue
        cover = classes[name]
        previous, following = ("", *words)[at], (*words, "")[at + 1]
        if previous in gains + turns:
            terms.append(Term(name, became=cover))
        elif previous in losses or following in losses + turns:
            terms.append(Term(name, was=cover))
        elif following in gains:
            terms.append(Term(name, became=cover))
        else:
            terms.append(Term(name, cover, cover))
        used.add(at)
        for beside, other in ((at - 1, previous), (at + 1, following)):
            if other in gains + losses + turns:
                used.add(beside)
    return terms + [_alone(word) for at, word in enumerate(words) if at not in used]
