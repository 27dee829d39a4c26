"""The layers and fields of a result. docs/formats.md describes each.

A field is declared here alone. Writing, migrating, editing, carrying and merging go by its role.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Optional, TypedDict, get_args, get_type_hints

FORMAT_VERSION = 3
MIN_AREA_M2 = 20.0
CHANGED, UNCHANGED, SKIPPED, DESCRIBED = "changed", "unchanged", "skipped", "described"
ACCEPTED, REJECTED, MISSED, CHECK = "accepted", "rejected", "missed", "check"
VERDICTS = (ACCEPTED, REJECTED, MISSED, CHECK)
NO_CHANGE, PARTLY = "no change", "partly reviewed"  # outcomes that are no verdicts
KINDS = ("appeared", "removed", "altered")
MODEL, REVIEWER = "model", "reviewer"

Row = dict[str, Any]
AnyRow = Mapping[str, Any]  # a plain row, or one of the typed ones below
Box = tuple[float, float, float, float]  # west, south, east, north


class Role(Enum):
    ID = auto()
    MODEL = auto()  # the run writes it, and another run writes its own
    LABEL = auto()  # the model's, which a reviewer may correct; `model_outlines` keeps the original
    CARRIED = auto()  # the run's, but it goes with an outline that is split or carried over
    REVIEW = auto()  # the reviewer's
    STAMP = auto()  # who reviewed it and when, and with whom they disagree
    DERIVED = auto()  # computed afresh from the outlines and reviews


@dataclass(frozen=True)
class Field:
    role: Role = Role.MODEL
    since: int = 1  # the format that added it
    only: tuple[str, ...] = ()  # the layers that have it, if not all of its row type's do


@dataclass(frozen=True)
class Layer:
    geometry: Optional[str]
    fields: dict[str, type]  # dict and list are stored as JSON
    declared: dict[str, Field] = field(default_factory=dict)
    nullable: frozenset[str] = frozenset()  # other text is empty, and never NULL
    since: int = 1
    task: str = ""  # in the results of any other task, a layer of this name is a user's

    def blank(self) -> Row:
        return {
            name: "" if kind is str and name not in self.nullable else None
            for name, kind in self.fields.items()
        }

    def named(self, *roles: Role) -> tuple[str, ...]:
        return tuple(
            name for role in roles for name in self.fields if self.declared[name].role is role
        )


_CHANGES, _DATED = ("changes",), ("changes", "ground")


class Stored(TypedDict):
    """A field without a `Field` is the model's, and as old as its layer."""

    fid: int
    wkb: bytes  # where it was asked for


class Tile(Stored):
    tile_id: Annotated[int, Field(Role.ID)]
    status: str
    skip_reason: str
    change_score: Optional[float]
    caption: str
    confidence: Optional[float]
    scene_before: str
    scene_after: str
    changed_m2: Annotated[float, Field(Role.DERIVED)]
    valid_m2: float
    shift_m: Optional[float]
    shift_x_px: Optional[float]
    shift_y_px: Optional[float]
    review: Annotated[str, Field(Role.REVIEW)]
    review_caption: Annotated[str, Field(Role.REVIEW)]
    review_note: Annotated[str, Field(Role.REVIEW)]
    reviewer: Annotated[str, Field(Role.STAMP, 2)]
    reviewed_at: Annotated[str, Field(Role.STAMP, 2)]
    conflict: Annotated[str, Field(Role.STAMP, 2)]
    outcome: Annotated[str, Field(Role.DERIVED, 2)]
    summary: Annotated[str, Field(Role.DERIVED, 2)]
    site_id: Annotated[Optional[int], Field(Role.DERIVED, 2)]
    first_seen: Annotated[str, Field(since=2)]
    cloud_m2: Annotated[Optional[float], Field(since=2)]


class Outline(Stored):
    """A row of `changes`, `ground` or `buildings`."""

    change_id: Annotated[int, Field(Role.ID, only=_CHANGES)]
    ground_id: Annotated[int, Field(Role.ID, only=("ground",))]
    building_id: Annotated[int, Field(Role.ID, only=("buildings",))]
    tile_id: Annotated[Optional[int], Field(Role.DERIVED)]
    kind: Annotated[str, Field(Role.LABEL, only=_CHANGES)]
    score: Optional[float]
    area_m2: Annotated[float, Field(Role.DERIVED)]
    caption: Annotated[str, Field(only=_DATED)]
    review: Annotated[str, Field(Role.REVIEW)]
    review_note: Annotated[str, Field(Role.REVIEW)]
    reviewer: Annotated[str, Field(Role.STAMP, 2)]
    reviewed_at: Annotated[str, Field(Role.STAMP, 2)]
    conflict: Annotated[str, Field(Role.STAMP, 2)]
    site_id: Annotated[Optional[int], Field(Role.DERIVED, 2, _DATED)]
    origin: Annotated[str, Field(Role.DERIVED, 2)]
    edited: Annotated[int, Field(Role.DERIVED, 2)]
    unseen: Annotated[Optional[int], Field(since=2)]
    outcome: Annotated[str, Field(Role.DERIVED, 2)]
    first_seen: Annotated[str, Field(Role.CARRIED, 2, _DATED)]
    persists: Annotated[Optional[int], Field(Role.CARRIED, 2, _DATED)]
    cover_before: Annotated[Optional[str], Field(Role.LABEL, 3, _DATED)]
    cover_after: Annotated[Optional[str], Field(Role.LABEL, 3, _DATED)]
    register_id: Annotated[str, Field(Role.CARRIED, 3, _CHANGES)]


class Site(Stored):
    site_id: Annotated[int, Field(Role.ID)]
    summary: Annotated[str, Field(Role.DERIVED)]
    caption: Annotated[str, Field(Role.DERIVED)]
    score: Annotated[Optional[float], Field(Role.DERIVED)]
    outcome: Annotated[str, Field(Role.DERIVED)]
    footprints: Annotated[int, Field(Role.DERIVED)]
    changed_m2: Annotated[float, Field(Role.DERIVED)]
    ground_m2: Annotated[float, Field(Role.DERIVED)]


class Attention(Stored):
    tile_id: int
    level: float
    caption: str


class Cover(Stored):
    cover: Optional[str]
    area_m2: float


class Registered(Stored):
    register_id: str
    tile_id: int
    status: str
    reason: str
    roof_share: Optional[float]
    shift_m: Optional[float]
    area_m2: float


class ModelOutline(Stored):
    """It also has an outline's labels."""

    layer: str
    shape_id: int
    tile_id: int
    score: float
    area_m2: float
    kind: str
    caption: str


class Unmatched(Stored):
    """It also has an outline's labels, and what is carried with one."""

    layer: str
    status: str
    kind: str
    caption: str
    review: str
    review_caption: str
    review_note: str
    reviewer: str
    reviewed_at: str
    conflict: str
    own_fields: str
    source: str
    reason: str
    corrected: Annotated[str, Field(since=3)]
    first_seen: Annotated[str, Field(since=3)]
    persists: Annotated[Optional[int], Field(since=3)]


class Replaced(Stored):
    layer: str
    row_id: int
    replaced_by: str
    replaced_at: str
    decision: str
    fingerprint: str


class Run(Stored):
    format_version: int
    changecap_version: str
    task: str
    created: str
    partial: int
    fingerprint: str
    device: str
    sources: list
    settings: dict
    stretch: list
    grid: dict
    models: list
    warnings: list
    timings: dict
    area_scale: Annotated[list, Field(since=2)]
    dates: Annotated[list, Field(since=2)]


def _declarations(row: type) -> dict[str, tuple[Any, Field]]:
    extras = get_type_hints(row, include_extras=True)
    return {
        name: (hint, getattr(extras[name], "__metadata__", [Field()])[0])
        for name, hint in get_type_hints(row).items()
        if name not in Stored.__annotations__
    }


def _layer(
    row: type, geometry: Optional[str], name: str = "", also: tuple[Role, ...] = (), **more: Any
) -> Layer:
    """It gets the fields of `row` that `name` has, and an outline's of the roles in `also`."""
    found = {
        key: (hint, declared)
        for key, (hint, declared) in _declarations(row).items()
        if not declared.only or name in declared.only
    }
    for key, (hint, declared) in _declarations(Outline).items():
        if declared.role in also:
            found.setdefault(key, (hint, declared))
    return Layer(
        geometry,
        {key: (get_args(hint) or [hint])[0] for key, (hint, _) in found.items()},
        {key: declared for key, (_, declared) in found.items()},
        frozenset(key for key, (hint, _) in found.items() if get_args(hint)),
        **more,
    )


LAYERS = {
    "tiles": _layer(Tile, "Polygon"),
    "changes": _layer(Outline, "MultiPolygon", "changes"),
    "ground": _layer(Outline, "MultiPolygon", "ground", since=2),
    "buildings": _layer(Outline, "MultiPolygon", "buildings", since=2, task="describe"),
    "sites": _layer(Site, "Polygon", since=2),
    "attention": _layer(Attention, "MultiPolygon"),
    "cover": _layer(Cover, "MultiPolygon", since=3, task="describe"),
    "register": _layer(Registered, "MultiPolygon", since=3, task="reconcile"),
    "model_outlines": _layer(ModelOutline, "MultiPolygon", also=(Role.LABEL,), since=2),
    "unmatched_reviews": _layer(
        Unmatched, "MultiPolygon", also=(Role.LABEL, Role.CARRIED), since=2
    ),
    "review_history": _layer(Replaced, None, since=2),
    "run": _layer(Run, None),
}
ID_FIELDS = {name: key for name, layer in LAYERS.items() for key in layer.named(Role.ID)}
REVIEW_FIELDS = {
    name: layer.named(Role.REVIEW) for name, layer in LAYERS.items() if layer.named(Role.REVIEW)
}
STAMP_FIELDS = LAYERS["tiles"].named(Role.STAMP)


def shape_layers(task: str) -> tuple[str, ...]:
    """The layers whose outlines are reviewed."""
    return ("buildings",) if task == "describe" else ("changes", "ground")


def corrections(layer: str, row: AnyRow, original: Optional[AnyRow]) -> Row:
    """The labels that a person changed in `row`, with the values that the model gave them."""
    if original is None:
        return {}
    labels = LAYERS[layer].named(Role.LABEL)
    return {name: original[name] for name in labels if original[name] != row[name]}


def heatmap_path(geopackage: Path) -> Path:
    return geopackage.with_suffix(".heatmap.tif")
