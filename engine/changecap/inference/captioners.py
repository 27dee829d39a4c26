"""The two models as the pipeline sees them: pixels in, verdicts and sentences out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from changecap.imagery.bands import Pixels
from changecap.inference.beam_search import BeamSearch, Caption
from changecap.inference.claims import Claims
from changecap.inference.devices import Graphs, is_out_of_memory
from changecap.inference.edges import with_edges
from changecap.inference.model_folder import Manifest
from changecap.inference.second_looks import steadied

Result = TypeVar("Result")
_FUNCTION_WORDS = frozenset(
    "a an the and of with on in at to by is are has have been it its there some many several "
    "both along beside around near next up scene side sides".split()
)


@dataclass(frozen=True)
class Verdict:
    score: float
    caption: Caption | None  # None for an unchanged tile
    change: Pixels | None  # building-change logits, 64 x 64; None for a model without the head
    direction: Pixels | None  # logits, 32 x 32: positive where the building appeared


def sigmoid(logits: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def content_attention(caption: Caption) -> Pixels:
    """The decoder's mean cross-attention over the caption's content words, with its peak at 1."""
    content = [word not in _FUNCTION_WORDS for word in caption.text.split()]
    mean = (caption.attention[content] if any(content) else caption.attention).mean(0)
    return mean / mean.max()


class _Batching:
    def __init__(self, graphs: Graphs, manifest: Manifest) -> None:
        self.graphs, self.manifest = graphs, manifest
        self.batch = 64

    def _in_batches(self, count: int, work: Callable[[slice], list[Result]]) -> list[Result]:
        """Running out of memory halves the batch, for the rest of the run too."""
        results: list[Result] = []
        while len(results) < count:
            size = min(self.batch, count - len(results))
            try:
                results += work(slice(len(results), len(results) + size))
            except Exception as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                self.batch = size // 2
        return results


class ChangeCaptioner(_Batching):
    def __init__(self, graphs: Graphs, manifest: Manifest) -> None:
        super().__init__(graphs, manifest)
        self.has_head = bool(manifest.network["change_head"])
        self._claims = Claims(manifest.vocabulary)
        quiet = manifest.no_change_sentences
        # Only a decoder without the head has learnt to say that nothing changed.
        self._quiet_openings = sorted({" ".join(sentence.split()[:2]) for sentence in quiet})
        self._search = BeamSearch(
            graphs, manifest, quiet if self.has_head else self._quiet_openings
        )
        if not self.has_head:
            self.batch = 16 if graphs.device == "cuda" else 4

    def __call__(
        self, before: Sequence[Pixels], after: Sequence[Pixels], threshold: float
    ) -> list[Verdict]:
        """Pairs scoring `threshold` or more are changed, and only those are captioned."""
        return self._in_batches(
            len(before), lambda rows: self._judge(before[rows], after[rows], threshold)
        )

    def after_map(self, before: Pixels, after: Pixels) -> Pixels:
        """The paper's map of the after image. It cannot tell a new building from an old one."""
        received = self.graphs.run("after_map", self._detect([before], [after]))["after_map"][0]
        return received.reshape(round(len(received) ** 0.5), -1)

    def _detect(self, before: Sequence[Pixels], after: Sequence[Pixels]) -> dict[str, Any]:
        if self.graphs.device == "cuda":
            return self.graphs.run(
                "detector", {"before": np.stack(before), "after": np.stack(after)}
            )
        # One pair at a time stays in the CPU's cache.
        each = [
            self.graphs.run("detector", {"before": old[None], "after": new[None]})
            for old, new in zip(before, after, strict=True)
        ]
        if len(each) == 1:
            return each[0]
        return {name: np.concatenate([out[name] for out in each]) for name in each[0]}

    def _judge(
        self, before: Sequence[Pixels], after: Sequence[Pixels], threshold: float
    ) -> list[Verdict]:
        count, detected = len(before), self._detect(before, after)
        captions: dict[int, Caption] = {}
        if self.has_head:
            fit, looks = self.manifest.calibration, self.manifest.second_looks
            logits = [
                steadied(self.graphs, old, new, float(logit), fit, looks)
                for old, new, logit in zip(before, after, detected["score"], strict=True)
            ]
            scores = sigmoid(fit["slope"] * np.array(logits) + fit["intercept"])
            rows = np.arange(0)
        else:
            rows = np.arange(count)
            encoded = self.graphs.run("encoder", {**detected, "rows": rows})
            scores = 1 - self._search.probability_of_any(encoded, count, self._quiet_openings)
        scores = scores.clip(0, 1).round(4)
        scores[[np.array_equal(old, new) for old, new in zip(before, after, strict=True)]] = 0
        changed = scores >= threshold
        if changed.any():
            banned = None
            if self.has_head:
                rows = np.flatnonzero(changed)
                encoded = self.graphs.run("encoder", {**detected, "rows": rows})
                banned = np.array(
                    [self._claims.contradicted_by(m) for m in detected["change"][rows]]
                )
            captions = dict(
                zip(rows.tolist(), self._search(encoded, len(rows), banned), strict=True)
            )
        return [
            Verdict(
                float(scores[row]),
                captions[row] if changed[row] else None,
                detected["change"][row] if self.has_head else None,
                detected["direction"][row] if self.has_head else None,
            )
            for row in range(count)
        ]


class SceneDescriber(_Batching):
    def __init__(self, graphs: Graphs, manifest: Manifest) -> None:
        super().__init__(graphs, manifest)
        self._search = BeamSearch(graphs, manifest)

    def __call__(self, images: Sequence[Pixels]) -> list[Caption]:
        side, edges = self.manifest.preprocessing["side"], self.manifest.preprocessing["edges"]

        def describe(rows: slice) -> list[Caption]:
            pixels = np.stack([with_edges(image, side, edges) for image in images[rows]])
            return self._search(self.graphs.run("encoder", {"pixels": pixels}), len(pixels))

        return self._in_batches(len(images), describe)

    def marked(self, caption: Caption) -> str:
        """The sentence, flagged where the model is unsure of it."""
        unsure = caption.confidence < self.manifest.low_confidence
        return f"{caption.text} (uncertain)" if unsure else caption.text
