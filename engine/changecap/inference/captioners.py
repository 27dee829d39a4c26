"""The two models as the pipeline sees them: pixels in, predictions and sentences out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from changecap.arrays import FloatMap, Image, Integers, Mask
from changecap.inference.beam_search import BeamSearch, Caption
from changecap.inference.claims import Claims
from changecap.inference.cover_claims import Facts
from changecap.inference.detection import Detection, Detector, FirstLook, OutlineDetector, Outputs
from changecap.inference.edges import with_edges
from changecap.inference.format_1 import Format1Detector
from changecap.inference.manifest import Manifest
from changecap.inference.plain_sentences import SentenceSearch
from changecap.inference.runtime import Graphs, batch_sizes, is_out_of_memory, padded_rows
from changecap.inference.scene_claims import SceneClaims, Shares, barely_borne_out, names_a_landmark
from changecap.inference.vocabulary import BUILDINGS

Result = TypeVar("Result")
_FUNCTION_WORDS = frozenset(
    "a an the and of with on in at to by is are has have been it its there some many several "
    "both along beside around near next up scene side sides".split()
)


@dataclass(frozen=True)
class Prediction(Detection):
    """All that a change model says of one pair."""

    caption: Caption | None = None  # None for an unchanged tile


def content_attention(caption: Caption) -> FloatMap:
    """The decoder's cross-attention for the caption's content words, each with its peak at 1.

    Their mean would let a small thing that is named outshine a street of houses.
    """
    content = [word not in _FUNCTION_WORDS for word in caption.text.split()]
    words = caption.attention[content] if any(content) else caption.attention
    return (words / words.max((1, 2), keepdims=True)).max(0)


def open_detector(graphs: Graphs, manifest: Manifest, coarse: bool = False) -> Detector:
    return (OutlineDetector if manifest.has_outlines else Format1Detector)(graphs, manifest, coarse)


class _Batching:
    def __init__(self, graphs: Graphs, manifest: Manifest) -> None:
        self.graphs, self.manifest = graphs, manifest
        self.batch = 64 if graphs.device == "cpu" else batch_sizes(graphs.device)[-1]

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


def _joined(features: Sequence[Outputs]) -> Outputs:
    if len(features) == 1:
        return features[0]
    names = [name for name in features[0] if name.startswith("features")]
    return {name: np.concatenate([part[name] for part in features]) for name in names}


class ChangeCaptioner(_Batching):
    def __init__(self, graphs: Graphs, manifest: Manifest, coarse: bool = False) -> None:
        """On `coarse` pixels, nothing is called a building."""
        super().__init__(graphs, manifest)
        self.has_head = bool(manifest.network["change_head"])
        self.detector = open_detector(graphs, manifest, coarse)
        self._claims = Claims(
            manifest.vocabulary, manifest.has_outlines, bool(manifest.recipe.get("own_data_only"))
        )
        quiet = manifest.no_change_sentences
        # Only a decoder without the head has learnt to say that nothing changed.
        self._quiet_openings = sorted({" ".join(sentence.split()[:2]) for sentence in quiet})
        self._search = BeamSearch(
            graphs, manifest, quiet if self.has_head else self._quiet_openings
        )
        if not self.has_head:
            self.batch = 4 if graphs.device == "cpu" else 16

    def __call__(
        self, before: Sequence[Image], after: Sequence[Image], threshold: float
    ) -> list[Prediction]:
        """Pairs scoring `threshold` or more are changed, and only those are captioned."""
        if not self.has_head:
            return self._in_batches(
                len(before), lambda part: self._by_words(before[part], after[part], threshold)
            )
        # All pairs get their first look first, so that the batches of the rest are full.
        looks = self._in_batches(
            len(before), lambda part: self._first_looks(before[part], after[part])
        )
        rows = [row for row, look in enumerate(looks) if not look.settles(threshold)]
        old, new = ([date[row] for row in rows] for date in (before, after))
        unsettled = [looks[row] for row in rows]
        predictions = self._in_batches(
            len(rows), lambda part: self._predict(old[part], new[part], unsettled[part], threshold)
        )
        found = dict(zip(rows, predictions, strict=True))
        return [found.get(row) or Prediction(**vars(look.quiet)) for row, look in enumerate(looks)]

    def after_map(self, before: Image, after: Image) -> FloatMap:
        """The paper's map of the after image. It cannot tell a new building from an old one."""
        features = self.detector.screen([before], [after])
        if self.has_head:
            _, features = self.detector.outline(features, np.arange(1))
        received = self.graphs.run("after_map", features)["after_map"][0]
        return received.reshape(round(len(received) ** 0.5), -1)

    def _chunks(self, count: int) -> list[slice]:
        """One pair at a time stays in the CPU's cache."""
        size = 1 if self.graphs.device == "cpu" else count
        return [slice(start, start + size) for start in range(0, count, size)]

    def _first_looks(self, before: Sequence[Image], after: Sequence[Image]) -> list[FirstLook]:
        chunks = self._chunks(len(before))
        return [look for c in chunks for look in self.detector.first_looks(before[c], after[c])]

    def _predict(
        self,
        before: Sequence[Image],
        after: Sequence[Image],
        looks: Sequence[FirstLook],
        threshold: float,
    ) -> list[Prediction]:
        chunks = [
            self.detector.examine(before[c], after[c], looks[c], threshold)
            for c in self._chunks(len(before))
        ]
        detections = [detection for found, _ in chunks for detection in found]
        changed = {
            row: detection
            for row, detection in enumerate(detections)
            if detection.changed_buildings and detection.score >= threshold
        }
        captions = {}
        if changed:
            mapped = [row for row, detection in enumerate(detections) if detection.maps]
            features = _joined([features for _, features in chunks if features])
            rows = np.searchsorted(mapped, list(changed))
            said = self._captions(features, rows, list(changed.values()))
            captions = dict(zip(changed, said, strict=False))
        return [
            Prediction(**vars(detection), caption=captions.get(row))
            for row, detection in enumerate(detections)
        ]

    def _captions(
        self, features: Outputs, rows: Integers, detections: Sequence[Detection]
    ) -> list[Caption]:
        """Held to each tile's land cover where the model maps it, and else to its buildings."""
        padding = padded_rows(self.graphs.device, len(rows))
        feeds = features | {"rows": rows[padding]}
        if facts := [
            Facts.of(one.changes, one.maps.cover)
            for one in detections
            if one.changes and one.maps and one.maps.cover is not None
        ]:
            feeds["transitions"] = np.stack([own.transitions for own in facts])[padding]
            return self._search.truthful(self.graphs.run("encoder", feeds), facts, len(padding))
        found = (one.changed_buildings for one in detections if one.changed_buildings)
        banned = np.array(list(map(self._claims.contradicted_by, found)))[padding]
        return self._search(self.graphs.run("encoder", feeds), len(padding), banned)

    def _by_words(
        self, before: Sequence[Image], after: Sequence[Image], threshold: float
    ) -> list[Prediction]:
        """Without the head, the score is how unlikely a no-change sentence is."""
        count = len(before)
        features = _joined([self.detector.screen(before[c], after[c]) for c in self._chunks(count)])
        encoded = self.graphs.run("encoder", features | {"rows": np.arange(count)})
        scores = 1 - self._search.probability_of_any(encoded, count, self._quiet_openings)
        scores = scores.clip(0, 1).round(4)
        scores[[np.array_equal(old, new) for old, new in zip(before, after, strict=True)]] = 0
        banned = None
        if self.detector.coarse:
            words = [bool(re.fullmatch(BUILDINGS, word)) for word in self.manifest.vocabulary]
            banned = np.tile(words, (count, 1))
        captions = self._search(encoded, count, banned) if (scores >= threshold).any() else []
        return [
            # It has no probability for a pixel, so its attention stands in.
            Prediction(score, score * content_attention(captions[row]), caption=captions[row])
            if score >= threshold
            else Prediction(score)
            for row, score in enumerate(scores.tolist())
        ]


class SceneDescriber(_Batching):
    def __init__(self, graphs: Graphs, manifest: Manifest) -> None:
        super().__init__(graphs, manifest)
        self._search = BeamSearch(graphs, manifest)
        self._claims = SceneClaims(manifest.vocabulary)
        plain = map(self._search.vocabulary.encode, manifest.plain_sentences)
        self._plain = [ids for ids in plain if 0 < len(ids) < self._search.max_steps]

    def __call__(self, images: Sequence[Image], covers: Sequence[Shares] = ()) -> list[Caption]:
        """No caption contradicts its image's land cover, where `covers` has one for each."""
        captions = self._in_batches(
            len(images), lambda rows: self._described(images[rows], self._search)
        )
        for row, shares in enumerate(covers):
            banned = self._claims.contradicted_by(shares)
            if banned[self._search.vocabulary.encode(captions[row].text)].any():
                captions[row] = self._without(banned, images[row])
        return captions

    def _described(
        self, images: Sequence[Image], search: BeamSearch, banned: Mask | None = None
    ) -> list[Caption]:
        side, edges = self.manifest.preprocessing["side"], self.manifest.preprocessing["edges"]
        pixels = np.stack([with_edges(image, side, edges) for image in images])
        padded = pixels[padded_rows(self.graphs.device, len(pixels))]
        encoded = self.graphs.run("encoder", {"pixels": padded})
        return search(encoded, len(padded), banned)[: len(pixels)]

    def _without(self, banned: Mask, image: Image) -> Caption:
        """A model that lists no plain sentence for this ground can only avoid the words."""
        if true := [ids for ids in self._plain if not banned[ids].any()]:
            return self._described([image], SentenceSearch(self.graphs, self.manifest, true))[0]
        return self._described([image], self._search, banned[None])[0]

    def marked(self, caption: Caption, shares: Shares | None = None) -> str:
        """The sentence, flagged where it is probably wrong.

        Of plain ground many sentences are true, so there the map tells more than the confidence.
        """
        least = self.manifest.low_confidence
        if names_a_landmark(caption.text):
            least = max(least, self.manifest.low_landmark_confidence)
        unsure = caption.confidence < least or barely_borne_out(caption.text, shares or {})
        return f"{caption.text} (uncertain)" if unsure else caption.text
