"""The layers and fields of a result. docs/formats.md describes each."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2
MIN_AREA_M2 = 20.0
CHANGED, UNCHANGED, SKIPPED, DESCRIBED = "changed", "unchanged", "skipped", "described"
ACCEPTED, REJECTED, MISSED, CHECK = "accepted", "rejected", "missed", "check"
VERDICTS = (ACCEPTED, REJECTED, MISSED, CHECK)
NO_CHANGE, PARTLY = "no change", "partly reviewed"  # outcomes that are no verdicts
KINDS = ("appeared", "removed", "altered")
MODEL, REVIEWER = "model", "reviewer"

Row = dict[str, Any]
Box = tuple[float, float, float, float]  # west, south, east, north

ID_FIELDS = {
    "tiles": "tile_id",
    "changes": "change_id",
    "ground": "ground_id",
    "buildings": "building_id",
    "sites": "site_id",
}
REVIEW_FIELDS = {
    "tiles": ("review", "review_caption", "review_note"),
    "changes": ("review", "review_note"),
    "ground": ("review", "review_note"),
    "buildings": ("review", "review_note"),
}
STAMP_FIELDS = ("reviewer", "reviewed_at", "conflict")


@dataclass(frozen=True)
class Layer:
    geometry: str | None
    fields: dict[str, type]  # dict and list are stored as JSON


def _text(*names: str) -> dict[str, type]:
    return dict.fromkeys(names, str)


_MEASURED: dict[str, type] = {"score": float, "area_m2": float}
_PROVENANCE: dict[str, type] = {"origin": str, "edited": int, "unseen": int, "outcome": str}
_SERIES: dict[str, type] = {"first_seen": str, "persists": int}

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
            **_text(*REVIEW_FIELDS["tiles"], *STAMP_FIELDS, "outcome", "summary"),
            "site_id": int,
            "first_seen": str,
            "cloud_m2": float,
        },
    ),
    "changes": Layer(
        "MultiPolygon",
        {
            "change_id": int,
            "tile_id": int,
            "kind": str,
            **_MEASURED,
            **_text("caption", *REVIEW_FIELDS["changes"], *STAMP_FIELDS),
            "site_id": int,
            **_PROVENANCE,
            **_SERIES,
        },
    ),
    "ground": Layer(
        "MultiPolygon",
        {
            "ground_id": int,
            "tile_id": int,
            **_MEASURED,
            **_text("caption", *REVIEW_FIELDS["ground"], *STAMP_FIELDS),
            "site_id": int,
            **_PROVENANCE,
            **_SERIES,
        },
    ),
    "buildings": Layer(
        "MultiPolygon",
        {
            "building_id": int,
            "tile_id": int,
            **_MEASURED,
            **_text(*REVIEW_FIELDS["buildings"], *STAMP_FIELDS),
            **_PROVENANCE,
        },
    ),
    "sites": Layer(
        "Polygon",
        {
            "site_id": int,
            "summary": str,
            "caption": str,
            "score": float,
            "outcome": str,
            "footprints": int,
            "changed_m2": float,
            "ground_m2": float,
        },
    ),
    "attention": Layer("MultiPolygon", {"tile_id": int, "level": float, "caption": str}),
    "model_outlines": Layer(
        "MultiPolygon",
        {"layer": str, "shape_id": int, "tile_id": int, **_MEASURED, **_text("kind", "caption")},
    ),
    "unmatched_reviews": Layer(
        "MultiPolygon",
        _text(
            *("layer", "status", "kind", "caption", *REVIEW_FIELDS["tiles"], *STAMP_FIELDS),
            *("own_fields", "source", "reason"),
        ),
    ),
    "review_history": Layer(
        None,
        {
            "layer": str,
            "row_id": int,
            **_text("replaced_by", "replaced_at", "decision", "fingerprint"),
        },
    ),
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
            "area_scale": list,
            "dates": list,
        },
    ),
}


def shape_layers(task: str) -> tuple[str, ...]:
    """The layers whose outlines are reviewed. In other results, `buildings` is a user's layer."""
    return ("buildings",) if task == "describe" else ("changes", "ground")


def heatmap_path(geopackage: Path) -> Path:
    return geopackage.with_suffix(".heatmap.tif")
