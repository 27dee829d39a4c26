"""A model folder's `model.json`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from changecap.errors import ModelError
from changecap.inference.kinds import MODEL_KINDS
from changecap.inference.vocabulary import SPECIAL_WORDS
from changecap.resultfile.cover_words import BUILDING

FORMAT_VERSION = 3  # the newest that is read; a model is written in the oldest that holds it
MANIFEST = "model.json"
TRANSITION_CELLS = 16  # along a side of the encoder's `transitions`


def _is_number(value: object, least: float = -math.inf, most: float = math.inf) -> bool:
    return isinstance(value, int | float) and math.isfinite(value) and least <= value <= most


def _is_whole(value: object, least: int, most: float = math.inf) -> bool:
    return isinstance(value, int) and least <= value <= most


def _are_words(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) and word for word in value)


@dataclass
class Manifest:
    """The content of `model.json`; docs/formats.md describes each key."""

    kind: str
    name: str
    network: dict[str, Any]
    vocabulary: list[str]
    preprocessing: dict[str, Any]
    format_version: int = 1
    pixel_size_m: float = 0.5
    pixel_range_m: list[float] = field(default_factory=lambda: [0.35, 0.75])
    beams: int = 3
    length_penalty: float = 1.0
    no_change_sentences: list[str] = field(default_factory=list)
    calibration: dict[str, float] = field(default_factory=lambda: {"slope": 1.0, "intercept": 0.0})
    thresholds: dict[str, float] = field(
        default_factory=lambda: {"thorough": 0.2, "balanced": 0.5, "strict": 0.9}
    )
    low_confidence: float = 0.55
    training_data: list[str] = field(default_factory=list)
    terms: str = ""
    scores: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    second_looks: int = 0
    research_only: bool = True  # as every model is whose manifest does not say
    recipe: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    cover_classes: list[str] = field(default_factory=list)
    plain_sentences: list[str] = field(default_factory=list)
    phrases: dict[str, str] = field(default_factory=dict)  # two words, and those that may follow
    has_sifter: bool = False
    low_landmark_confidence: float = 0.0

    @property
    def has_outlines(self) -> bool:
        return bool(self.network.get("change_head") and self.network.get("outlines"))

    def _rules(self) -> Iterator[tuple[str, bool, str]]:
        """Each key, whether it can be run, and what it must be. A rule relies on earlier ones."""
        names = {str: "text", list: "a list", dict: "an object"}
        for key, hint in get_type_hints(Manifest).items():
            if (container := get_origin(hint) or hint) in names:
                yield key, isinstance(getattr(self, key), container), names[container]
        yield "kind", self.kind in MODEL_KINDS, " or ".join(MODEL_KINDS)
        words, special = self.vocabulary, list(SPECIAL_WORDS)
        whole = _are_words(words) and words[: len(special)] == special and words != special
        yield "vocabulary", whole, f"{', '.join(special)} and then the model's words"
        yield "beams", _is_whole(self.beams, 1, len(words)), f"a count from 1 to {len(words)}"
        yield "second_looks", _is_whole(self.second_looks, 0), "a count"
        yield "network.max_tokens", _is_whole(self.network.get("max_tokens"), 2), "2 or more"
        yield "preprocessing.side", _is_whole(self.preprocessing.get("side"), 1), "a count"
        yield "length_penalty", _is_number(self.length_penalty, -10, 10), "from -10 to 10"
        for name in ("low_confidence", "low_landmark_confidence"):
            yield name, _is_number(getattr(self, name)), "a number"
        yield "pixel_size_m", _is_number(self.pixel_size_m, 0.001), "a size in metres, above 0"
        sizes = self.pixel_range_m
        in_order = len(sizes) == 2 and _is_number(sizes[0], 0) and _is_number(sizes[1], sizes[0])
        yield "pixel_range_m", in_order, "two sizes in metres, the smaller first"
        for name, threshold in self.thresholds.items():
            yield f"thresholds.{name}", _is_number(threshold, 0, 1), "a number from 0 to 1"
        if self.kind == "change":
            for name in ("slope", "intercept", *self.calibration):
                yield f"calibration.{name}", _is_number(self.calibration.get(name)), "a number"
            yield "network", "change_head" in self.network, "an object that has change_head"
            quiet = self.no_change_sentences
            yield "no_change_sentences", _are_words(quiet) and bool(quiet), "one sentence or more"
        else:
            yield "preprocessing", "edges" in self.preprocessing, "an object that has edges"
            yield "plain_sentences", _are_words(self.plain_sentences), "a list of sentences"
        if self.has_sifter:
            yield "has_sifter", self.has_outlines, "false for a model without an outliner"
        if classes := self.cover_classes:
            distinct = _are_words(classes) and len(set(classes)) == len(classes) > 1
            yield "cover_classes", distinct, "two or more different names"
            yield "cover_classes", BUILDING in classes, f"a list that has {BUILDING}"
            yield "cover_classes", self.has_outlines, "empty for a model without an outliner"

    def check_outputs(self, graph: str, outputs: Mapping[str, Any]) -> None:
        """Only a graph's outputs show how many words and classes it has."""
        if graph == "decoder":
            key, size = "vocabulary", outputs["log_probabilities"].shape[-1]
        elif graph == "outliner":
            key, size = "cover_classes", outputs["cover"].shape[2] if "cover" in outputs else 0
        else:
            return
        if size != len(getattr(self, key)):
            raise ModelError(
                f"The {MANIFEST} of the model {self.name} has {len(getattr(self, key))} entries in "
                f"{key}, but its {graph} has {size}. Copy the model folder again."
            )

    def write(self, folder: Path) -> None:
        partial = folder / f"{MANIFEST}.partial"
        partial.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", "utf-8")
        partial.replace(folder / MANIFEST)

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / MANIFEST
        try:
            content = json.loads(path.read_text("utf-8-sig"))
            if content["format_version"] > FORMAT_VERSION:
                raise ModelError(
                    f"The model {folder} has format {content['format_version']}, which is newer "
                    f"than this ChangeCap reads ({FORMAT_VERSION}). Upgrade ChangeCap."
                )
            manifest = cls(**{f.name: content[f.name] for f in fields(cls) if f.name in content})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"The model's {path} is missing or damaged ({error}). Copy the model folder again."
            ) from error
        for key, holds, wanted in manifest._rules():
            if not holds:
                raise ModelError(
                    f"In the model's {path}, {key} must be {wanted}. Correct it, or copy the "
                    "model folder again."
                )
        return manifest
