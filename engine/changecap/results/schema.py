"""The layers and fields of a result. docs/formats.md describes each."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

FORMAT_VERSION = 1
MIN_AREA_M2 = 20.0
CHANGED, UNCHANGED, SKIPPED, DESCRIBED = "changed", "unchanged", "skipped", "described"
ACCEPTED, REJECTED, MISSED = "accepted", "rejected", "missed"
KINDS = ("appeared", "removed", "altered")
REVIEW_FIELDS = {
    "tiles": ("review", "review_caption", "review_note"),
    "changes": ("review", "review_note"),
}


@dataclass(frozen=True)
class Layer:
    geometry: str | None
    fields: dict[str, type]  # dict and list are stored as JSON


LAYERS = {
    "tiles": Layer(
        "Polygon",
        {
            "tile_id": int,
            "status": str,
            "skip_reason": str,
            "change_score": float,
            "caption": str,
            "confidence": float,
            "scene_before": str,
            "scene_after": str,
            "changed_m2": float,
            "valid_m2": float,
            "shift_m": float,
            "shift_x_px": float,
            "shift_y_px": float,
            **dict.fromkeys(REVIEW_FIELDS["tiles"], str),
        },
    ),
    "changes": Layer(
        "MultiPolygon",
        {
            "change_id": int,
            "tile_id": int,
            "kind": str,
            "score": float,
            "area_m2": float,
            "caption": str,
            **dict.fromkeys(REVIEW_FIELDS["changes"], str),
        },
    ),
    "attention": Layer("MultiPolygon", {"tile_id": int, "level": float, "caption": str}),
    "run": Layer(
        None,
        {
            "format_version": int,
            "changecap_version": str,
            "task": str,
            "created": str,
            "partial": int,
            "fingerprint": str,
            "device": str,
            "sources": list,
            "settings": dict,
            "stretch": list,
            "grid": dict,
            "models": list,
            "warnings": list,
            "timings": dict,
        },
    ),
}


def heatmap_path(geopackage: Path) -> Path:
    return geopackage.with_suffix(".heatmap.tif")
