"""Words to token ids and back."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

SPECIAL_WORDS = ("<pad>", "<start>", "<end>", "<unk>")
PAD, START, END, UNKNOWN = range(len(SPECIAL_WORDS))
# A greenhouse gets no outline: it is a use of the ground.
BUILDINGS = r"(?:(?!green)\w*houses?|buildings?|villas?|mansions?|bungalows?|residential|rooms?)"

# Where the shapes bear out no fuller sentence, any other would be a guess.
UNNAMED_CHANGE = "a patch of ground has changed"


def tokenize(sentence: str) -> list[str]:
    """Lower-case words without punctuation. A hyphen inside a word stays, as in LEVIR-CC."""
    return re.findall(r"\w+(?:[-']\w+)*", sentence.lower())


class Vocabulary:
    def __init__(self, words: Sequence[str] = SPECIAL_WORDS) -> None:
        self.words = list(words)
        self._ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def extended(self, sentences: Iterable[str], min_count: int) -> Vocabulary:
        """A copy with the frequent new words appended, so that known words keep their ids."""
        counts = Counter(word for sentence in sentences for word in tokenize(sentence))
        new = sorted(word for word, n in counts.items() if n >= min_count and word not in self)
        return Vocabulary(self.words + new)

    def subject_ids(self) -> list[int]:
        """The words at which the decoder should be looking at the change itself."""
        subjects = re.compile(f"{BUILDINGS}|patch|cleared|earthworks|pond|water")
        return [index for index, word in enumerate(self.words) if subjects.fullmatch(word)]

    def encode(self, sentence: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in tokenize(sentence)]

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self.words[index] for index in ids if index >= len(SPECIAL_WORDS))
