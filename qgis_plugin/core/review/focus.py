"""Everything about the one item under review, as it was when the reviewer saw it."""

from __future__ import annotations

from dataclasses import dataclass, field

from qgis.core import QgsGeometry, QgsRectangle

from ..result_format import Row, editing, schema
from .geometry import box_of, from_wkb
from .items import PARCELS, SHAPE_LAYERS, UNMATCHED, Key, parcel_members


@dataclass
class Shape:
    """A building or a patch of ground."""

    layer: str
    row: Row
    outline: QgsGeometry = field(init=False)

    def __post_init__(self) -> None:
        self.outline = from_wkb(self.row["wkb"])

    @property
    def key(self) -> Key:
        return self.layer, self.row["fid"]


def read_shape(file: editing.ResultFile, key: Key) -> Shape | None:
    rows = file.rows(key[0], "fid = ?", key[1], wkb=True)
    return Shape(key[0], rows[0]) if rows else None


def shapes_near(file: editing.ResultFile, extent: QgsRectangle) -> list[Shape]:
    box, layers = box_of(extent), schema.shape_layers(file.run["task"])
    return [Shape(layer, row) for layer in layers for row in file.near(layer, box, wkb=True)]


@dataclass
class Focus:
    layer: str
    row: Row  # the item's own
    outline: QgsGeometry
    shapes: list[Shape]
    tiles: list[Row]  # the first is the one whose caption is shown

    @property
    def tile(self) -> Row | None:
        return self.tiles[0] if self.tiles else None

    @property
    def extent(self) -> QgsRectangle:
        """What the pictures should show. A large parcel's change would be lost in all of it."""
        whole = self.outline.boundingBox()
        if self.layer != PARCELS or not self.shapes:
            return whole
        changes = QgsGeometry.collectGeometry([s.outline for s in self.shapes]).boundingBox()
        if whole.area() < 40 * changes.area():
            changes.combineExtentWith(whole)
        return changes

    @property
    def is_unchanged_tile(self) -> bool:
        return self.layer == "tiles" and self.row["status"] != schema.CHANGED


def _tiles_of(file: editing.ResultFile, shapes: list[Shape]) -> list[Row]:
    return file.rows("tiles", "tile_id = ?", shapes[0].row["tile_id"], wkb=True) if shapes else []


def _largest_first(shapes: list[Shape]) -> list[Shape]:
    return sorted(shapes, key=lambda shape: (shape.layer, -(shape.row["area_m2"] or 0)))


def read_focus(file: editing.ResultFile, key: Key, parcels: list[Row]) -> Focus | None:
    layer, number = key
    if layer == PARCELS:
        parcel = parcels[number]
        members = (read_shape(file, member) for member in parcel_members(parcel))
        shapes = _largest_first([shape for shape in members if shape])
        outline = QgsGeometry.fromWkt(parcel["wkt"])
        return Focus(layer, parcel, outline, shapes, _tiles_of(file, shapes))
    rows = file.rows(layer, "site_id = ?" if layer == "sites" else "fid = ?", number, wkb=True)
    if not rows:
        return None
    row, outline = rows[0], from_wkb(rows[0]["wkb"])
    if layer == UNMATCHED:
        return Focus(layer, row, outline, [], [])
    if layer in SHAPE_LAYERS:
        shapes = [Shape(layer, row)]
        return Focus(layer, row, outline, shapes, _tiles_of(file, shapes))
    near = _largest_first(shapes_near(file, outline.boundingBox()))
    if layer == "tiles":
        inside = [shape for shape in near if shape.outline.intersection(outline).area() > 0]
        return Focus(layer, row, outline, inside, rows)
    tiles = file.rows("tiles", "site_id = ?", number, wkb=True)
    tiles.sort(key=lambda tile: (tile["caption"] != row["caption"], -(tile["change_score"] or 0)))
    return Focus(layer, row, outline, [s for s in near if s.row["site_id"] == number], tiles)
