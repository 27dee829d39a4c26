"""Beam search over many tiles at once, on a decoder step with a key-value cache."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from changecap.inference.model_folder import Manifest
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
        for opening in self._banned:
            if len(opening) == step + 1:
                scores[..., opening[-1]][(words == opening[:-1]).all(-1)] = _NEVER

    def __call__(
        self, encoded: Mapping[str, Any], count: int, banned: NDArray[Any] | None = None
    ) -> list[Caption]:
        """The best caption of each encoded tile. `banned` is (tiles, vocabulary)."""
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
            if step < self.max_steps - 1:
                endings = totals + scores[..., END]
            scores[..., END] = _NEVER
            candidates = (totals[..., None] + scores).reshape(len(tiles), -1)
            top = np.argpartition(-candidates, beams - 1, axis=1)[:, :beams]
            rows = np.arange(len(tiles))[:, None]
            next_totals = candidates[rows, top]

            # An ending counts only if it would have made the beam.
            ranked = endings / (step + 1) ** self.manifest.length_penalty
            if step < self.max_steps - 1:
                ranked[endings < next_totals.min(1, keepdims=True)] = -np.inf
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
            live = ~settled[tiles]
            if not live.any():
                break
            if on_host and live.mean() <= 0.6:  # below this, the copy costs less than it saves
                memory = {name: value[live] for name, value in memory.items()}
                tiles, last, totals, words, sums, parents = (
                    part[live] for part in (tiles, last, totals, words, sums, parents)
                )
            parents = parents.ravel()
        return [found[tile] for tile in range(count)]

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
