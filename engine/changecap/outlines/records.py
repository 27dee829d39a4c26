"""What is known of one tile once the models have seen it. Shapes are in the grid's pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Piece(NamedTuple):
    """The part of an outline that lies in one tile."""

    wkb: bytes
    score: float
    appeared: float  # the share of it that is new rather than gone
    cover_before: str | None = None
    cover_after: str | None = None


class Band(NamedTuple):
    wkb: bytes
    level: float


@dataclass(frozen=True)
class TileResult:
    tile_id: int
    status: str
    skip_reason: str = ""
    change_score: float | None = None
    caption: str = ""
    confidence: float | None = None
    scene_before: str = ""
    scene_after: str = ""
    valid_m2: float = 0.0
    shift_x_px: float | None = None
    shift_y_px: float | None = None
    cloud_m2: float = 0.0
    unfamiliar: bool = False  # unlike the imagery that the model learnt from
    leaning: bool | None = None  # standing roofs lie far apart; None where that was not measured
    pieces: tuple[Piece, ...] = ()  # changed buildings; of a described tile, those that stand
    ground: tuple[Piece, ...] = ()  # change that is no building
    cover: tuple[Piece, ...] = ()  # fills a described tile; the class is in `cover_after`
    bands: tuple[Band, ...] = ()
    heat: bytes = b""  # see `heatmap.pack`
    maps: bytes = b""  # whatever else the job needs once all its tiles are done
