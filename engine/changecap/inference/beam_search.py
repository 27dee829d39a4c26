"""Beam search over many tiles at once, on a decoder step with a key-value cache."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from changecap.inference.cover_claims import Facts
from changecap.inference.model_folder import Manifest
from changecap.inference.phrases import Phrases
from changecap.inference.runtime import Graphs
from changecap.inference.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

_NEVER = -1e9
# A sentence that stops after one of these has been cut short.
_DANGLING = ("a", "an", "the", "and", "of", "with", "at", "to", "is", "are", "some", "many")


@dataclass(frozen=True)
class Caption:
    text: str
    confidence: float  # the mean probability of its words
    attention: NDArray[Any]  # (words, side, side): where the decoder looked for each word


class BeamSearch:
    def __init__(
        self, graphs: Graphs, manifest: Manifest, banned_openings: Sequence[str] = ()
    ) -> None:
        self.graphs, self.manifest = graphs, manifest
        self.vocabulary = Vocabulary(manifest.vocabulary)
        self.max_steps = int(manifest.network["max_tokens"])
        self._banned = [self.vocabulary.encode(opening) for opening in banned_openings]
        self._dangling = np.isin(self.vocabulary.words, _DANGLING)
        self._dangling[START] = True
        self._phrases = Phrases(manifest.phrases, self.vocabulary) if manifest.phrases else None

    def _step(
        self, memory: Mapping[str, Any], last: Any, step: int, cache: Any, parents: Any
    ) -> dict[str, Any]:
        feeds = {"tokens": last, "position": np.array([step]), "cache": cache, "parents": parents}
        return self.graphs.run("decoder", {**memory, **feeds})

    def _forbid(self, scores: NDArray[Any], words: NDArray[Any], last: NDArray[Any]) -> None:
        step = words.shape[2]
        scores[..., [PAD, START, UNKNOWN]] = _NEVER
        scores[..., END][self._dangling[last]] = _NEVER
        np.put_along_axis(scores, last[..., None], _NEVER, -1)
        if self._phrases:
            scores[self._phrases.untaught(words)] = _NEVER
        for opening in self._banned:
            if len(opening) == step + 1:
                scores[..., opening[-1]][(words == opening[:-1]).all(-1)] = _NEVER

    def __call__(
        self, encoded: Mapping[str, Any], count: int, banned: NDArray[Any] | None = None
    ) -> list[Caption]:
        """The best caption of each encoded tile. `banned` is (tiles, vocabulary)."""
        found = self._search(encoded, count, banned, lambda tile, sentence: True)
        return [found[tile] for tile in range(count)]

    def truthful(
        self, encoded: Mapping[str, Any], facts: Sequence[Facts], count: int
    ) -> list[Caption]:
        """The best caption that each tile's facts bear out. Rows past the facts are padding.

        Where the search finds none, the decoder says less: one of the plainest true sentences.
        """
        padded = [*facts, *[facts[-1]] * (count - len(facts))]
        banned = np.array([own.banned(self.vocabulary.words) for own in padded])
        found = self._search(encoded, count, banned, lambda row, text: padded[row].bear_out(text))
        if any(row not in found for row in range(len(facts))):
            plain = self._forced(encoded, [own.plainest() for own in padded])
            found = dict(enumerate(plain)) | found
        return [found[row] for row in range(len(facts))]

    def _forced(self, encoded: Mapping[str, Any], sentences: Sequence[str]) -> list[Caption]:
        ids = [self.vocabulary.encode(sentence) for sentence in sentences]
        cache, rows = encoded["cache"], np.arange(len(ids))
        last, sums, looks = np.full((len(ids), 1), START), np.zeros(len(ids)), []
        for step in range(max(map(len, ids))):
            out = self._step(encoded, last, step, cache, rows)
            cache = out["next_cache"]
            last = np.array([[own[step] if step < len(own) else PAD] for own in ids])
            sums += np.exp(out["log_probabilities"][rows, 0, last[:, 0]]) * (last[:, 0] != PAD)
            looks.append(out["attention"][:, 0])
        side = round(looks[0].shape[-1] ** 0.5)
        attention = np.stack(looks, 1).reshape(len(ids), -1, side, side)
        return [
            Caption(text, float(total) / len(own), maps[: len(own)])
            for text, own, total, maps in zip(sentences, ids, sums, attention, strict=True)
        ]

    def _search(
        self,
        encoded: Mapping[str, Any],
        count: int,
        banned: NDArray[Any] | None,
        accepts: Callable[[int, str], bool],
    ) -> dict[int, Caption]:
        silenced = np.zeros((count, 1, len(self.vocabulary)), np.float32)
        if banned is not None:
            silenced[banned[:, None]] = _NEVER
        beams, memory, cache = self.manifest.beams, dict(encoded), encoded["cache"]
        on_host = isinstance(cache, np.ndarray)
        tiles: NDArray[Any] = np.arange(count)
        parents = tiles
        last = np.full((count, 1), START)
        totals = np.zeros((count, 1), np.float32)
        words = np.zeros((count, 1, 0), np.int64)
        sums = np.zeros((count, 1), np.float32)  # of word probabilities
        looks: list[list[tuple[NDArray[Any], ...]]] = [[] for _ in range(count)]
        best: NDArray[Any] = np.full(count, -np.inf)
        found: dict[int, Caption] = {}
        settled = np.zeros(count, bool)
        for step in range(self.max_steps):
            out = self._step(memory, last, step, cache, parents)
            cache, scores = out["next_cache"], out["log_probabilities"] + silenced[tiles]
            endings = totals + scores[..., END]
            self._forbid(scores, words, last)
            if step < self.max_steps - 1 or self._phrases:
                endings = totals + scores[..., END]
            scores[..., END] = _NEVER
            candidates = (totals[..., None] + scores).reshape(len(tiles), -1)
            top = np.argpartition(-candidates, beams - 1, axis=1)[:, :beams]
            rows = np.arange(len(tiles))[:, None]
            next_totals = candidates[rows, top]

            # An ending counts only if it would have made the beam, or is known to be whole.
            ranked = endings / (step + 1) ** self.manifest.length_penalty
            if self._phrases:
                ranked[endings < _NEVER / 2] = -np.inf
            elif step < self.max_steps - 1:
                ranked[endings < next_totals.min(1, keepdims=True)] = -np.inf
            for row, beam in np.argwhere(ranked > best[tiles, None]):
                if not accepts(tiles[row], self.vocabulary.decode(words[row, beam])):
                    ranked[row, beam] = -np.inf
            for row in np.flatnonzero((ranked.max(1) > best[tiles]) & ~settled[tiles]):
                tile, beam = tiles[row], int(ranked[row].argmax())
                best[tile] = ranked[row, beam]
                found[tile] = self._caption(words[row, beam], sums[row, beam], looks[tile], beam)

            source, last = np.divmod(top, scores.shape[-1])
            sums = sums[rows, source] + np.exp(scores[rows, source, last])
            words = np.concatenate([words[rows, source], last[..., None]], 2)
            parents, totals = rows * scores.shape[1] + source, next_totals
            for tile, look, origin in zip(tiles, out["attention"], source, strict=True):
                looks[tile].append((look, origin))

            hope = totals.max(1) / (step + 2) ** self.manifest.length_penalty
            settled[tiles] |= hope <= best[tiles]
            if self._phrases:
                settled[tiles] |= totals.max(1) < _NEVER / 2
            live = ~settled[tiles]
            if not live.any():
                break
            if on_host and live.mean() <= 0.6:  # below this, the copy costs less than it saves
                memory = {name: value[live] for name, value in memory.items()}
                tiles, last, totals, words, sums, parents = (
                    part[live] for part in (tiles, last, totals, words, sums, parents)
                )
            parents = parents.ravel()
        return found

    def _caption(
        self, ids: NDArray[Any], probability_sum: float, looks: Sequence[Any], beam: int
    ) -> Caption:
        maps = []
        for attention, source in reversed(looks):
            beam = source[beam]
            maps.append(attention[beam])
        side = round(len(maps[0]) ** 0.5)
        attention = np.stack(maps[::-1]).reshape(-1, side, side)
        return Caption(self.vocabulary.decode(ids), float(probability_sum) / len(ids), attention)

    def probability_of_any(
        self, encoded: Mapping[str, Any], count: int, openings: Sequence[str]
    ) -> NDArray[Any]:
        """For each tile, the probability that its caption starts with one of the `openings`."""
        ids = [self.vocabulary.encode(opening) for opening in openings]
        cache, beams = encoded["cache"], np.arange(len(ids))
        parents = np.repeat(np.arange(count), len(ids))
        last = np.full((count, len(ids)), START)
        totals = np.zeros((count, len(ids)))
        for step in range(max(map(len, ids))):
            out = self._step(encoded, last, step, cache, parents)
            chosen = np.array([opening[step] if step < len(opening) else PAD for opening in ids])
            totals += out["log_probabilities"][:, beams, chosen] * (chosen != PAD)
            cache, parents = out["next_cache"], np.arange(count * len(ids))
            last = np.tile(chosen, (count, 1))
        return np.exp(totals).sum(1)
