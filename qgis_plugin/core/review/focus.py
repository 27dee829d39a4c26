"""Everything about the one item under review, as it was when the reviewer saw it."""

from __future__ import annotations

from dataclasses import dataclass, field

from qgis.core import QgsGeometry, QgsRectangle

from ..result_format import Row, editing, reviews, schema, summaries, units
from .geometry import box_of, from_wkb
from .items import PARCELS, SHAPE_LAYERS, UNMATCHED, Key
from .parcels import is_built, members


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

    def within(self, frame: QgsGeometry) -> Row:
        """Its row, with the area of the part in `frame`."""
        share = self.outline.intersection(frame).area() / self.outline.area()
        return self.row | {"area_m2": share * self.row["area_m2"]}


def read_shape(file: editing.ResultFile, key: Key) -> Shape | None:
    rows = file.rows(key[0], "fid = ?", key[1], wkb=True)
    return Shape(key[0], rows[0]) if rows else None


def shapes_near(file: editing.ResultFile, extent: QgsRectangle) -> list[Shape]:
    box, layers = box_of(extent), schema.shape_layers(file.run["task"])
    return [Shape(layer, row) for layer in layers for row in file.near(layer, box, wkb=True)]


def recorded_near(file: editing.ResultFile, extent: QgsRectangle) -> list[Shape]:
    """The register's own outlines, in a result that was compared with one."""
    rows = (
        file.near("register", box_of(extent), wkb=True) if file.run["task"] == "reconcile" else []
    )
    return [Shape("register", row) for row in rows]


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
        shown = [shape for shape in self.shapes if is_built(shape.layer, shape.row)] or self.shapes
        changes = QgsGeometry.collectGeometry([shape.outline for shape in shown]).boundingBox()
        if whole.area() < 40 * changes.area():
            changes.combineExtentWith(whole)
        return changes

    def summary(self, area_units: units.Units) -> str:
        """As a tile's stored one: a building counts where most of it is, and ground is shared."""
        kept = [shape for shape in self.shapes if reviews.counts(shape.row)]
        changes = [shape.row for shape in kept if shape.layer == "changes"]
        ground = [shape for shape in kept if shape.layer == "ground"]
        patches = [shape.row for shape in ground]
        if self.layer == "tiles":
            changes = [row for row in changes if row["tile_id"] == self.row["tile_id"]]
            patches = [shape.within(self.outline) for shape in ground]
        return summaries.summarize(changes, patches, units=area_units)

    @property
    def is_unchanged_tile(self) -> bool:
        return self.layer == "tiles" and self.row["status"] != schema.CHANGED


def _tiles_of(file: editing.ResultFile, shapes: list[Shape]) -> list[Row]:
    return file.rows("tiles", "tile_id = ?", shapes[0].row["tile_id"], wkb=True) if shapes else []


def _largest_first(shapes: list[Shape]) -> list[Shape]:
    """Buildings and new pools come before other ground."""
    return sorted(shapes, key=lambda s: (not is_built(s.layer, s.row), -(s.row["area_m2"] or 0)))


def read_focus(file: editing.ResultFile, key: Key, parcels: dict[int, Row]) -> Focus | None:
    layer, number = key
    if layer == PARCELS:
        if (parcel := parcels.get(number)) is None:
            return None
        shapes = _largest_first([s for key in members(parcel) if (s := read_shape(file, key))])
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
