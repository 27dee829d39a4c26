"""A model folder's `model.json`."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from changecap.errors import ModelError

FORMAT_VERSION = 2  # the newest that is read; only a model with an `outliner` graph needs it
MANIFEST = "model.json"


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

    @property
    def has_outlines(self) -> bool:
        return bool(self.network.get("change_head") and self.network.get("outlines"))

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
            return cls(**{f.name: content[f.name] for f in fields(cls) if f.name in content})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"The model's {path} is missing or damaged ({error}). Copy the model folder again."
            ) from error
