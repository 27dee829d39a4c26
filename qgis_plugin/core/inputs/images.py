"""One date's imagery as QGIS shows it: the file or a copy, with its CRS, bands and no-data."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsProviderRegistry, QgsRasterLayer, QgsRectangle

from ..common import UserError, tr
from ..files import same_file, short_hash
from .areas import Area, crs_text, transformed_extent
from .layer_reader import LayerReader, metres_per_unit
from .times import shown_time, time_text

_COPY_RESOLUTION_M = 0.5
_MARGIN_PIXELS = 300  # a tile that only enters the area, and the shift between the dates


def _engine_path(layer: QgsRasterLayer) -> str:
    """Empty where only QGIS can open it: another provider, a stored login or open options."""
    if layer.providerType() != "gdal":
        return ""
    parts = QgsProviderRegistry.instance().decodeUri("gdal", layer.source())
    if any(parts.get(name) for name in ("authcfg", "openOptions", "credentialOptions")):
        return ""
    source = layer.source().partition("|")[0]
    return os.path.abspath(source) if os.path.exists(source) else str(source)


def _shown_bands(layer: QgsRasterLayer) -> list[int] | None:
    """None for 1, 2, 3: QGIS shows those unasked, and the engine may know better by the tags."""
    renderer = layer.renderer()
    if renderer.type() == "multibandcolor":
        bands = [renderer.redBand(), renderer.greenBand(), renderer.blueBand()]
        return bands if bands != [1, 2, 3] and min(bands) > 0 else None
    if renderer.type() == "singlebandgray" and layer.bandCount() > 2:
        return list(renderer.usesBands())
    return None


def _no_data(layer: QgsRasterLayer) -> str | None:
    """The Transparency page in the engine's words, or None if it has a range of values."""
    provider, renderer = layer.dataProvider(), layer.renderer()
    bands = [band for band in renderer.usesBands() if band > 0] or [1]
    ranges = [(one.min(), one.max()) for band in bands for one in provider.userNoDataValues(band)]
    colours = []
    table = renderer.rasterTransparency()
    if table and renderer.type() in ("multibandcolor", "singlebandcolordata"):
        entries = table.transparentThreeValuePixelList()
        colours = [(e.red, e.green, e.blue) for e in entries if e.percentTransparent >= 100]
    elif table:
        entries = table.transparentSingleValuePixelList()
        ranges += [(e.min, e.max) for e in entries if e.percentTransparent >= 100]
    if any(low < high for low, high in ranges):
        return None
    ignored = provider.sourceHasNoDataValue(bands[0]) and not provider.useSourceNoDataValue(
        bands[0]
    )
    words = ["none"] if ignored else []
    words += [repr(low) for low, _ in ranges] + ["/".join(map(repr, one)) for one in colours]
    return ",".join(dict.fromkeys(words))


def _needed_extent(
    layer: QgsRasterLayer, others: Sequence[QgsRasterLayer], area: Area | None, resolution: float
) -> QgsRectangle:
    extent = layer.extent()
    for other in others:
        if other.providerType() == "gdal":  # a service's world-wide box may fit no local CRS
            extent = extent.intersect(transformed_extent(other.extent(), other.crs(), layer.crs()))
    if area:
        chosen = transformed_extent(area.extent, area.crs, layer.crs())
        margin = _MARGIN_PIXELS * resolution / metres_per_unit(layer.crs(), chosen.center())
        extent = extent.intersect(chosen.buffered(margin))
    return extent


class Image:
    """Made on the main thread, and then used on any. It holds nothing of the layer."""

    def __init__(
        self,
        layer: QgsRasterLayer,
        others: Sequence[QgsRasterLayer],
        area: Area | None,
        resolution: float | None,
    ) -> None:
        self.name, self.crs = layer.name(), layer.crs()
        no_data, resolution = _no_data(layer), resolution or _COPY_RESOLUTION_M
        self.path = "" if no_data is None else _engine_path(layer)
        self._source_id = short_hash(layer.source() + time_text(shown_time(layer)))
        self.shown_bands = _shown_bands(layer)
        self._shown = {"crs": crs_text(self.crs), "bands": self.shown_bands, "nodata": no_data}
        # A file gets a reader too, since only the engine can tell that it lacks the driver.
        self._reader: LayerReader | None = None
        extent = _needed_extent(layer, others, area, resolution)
        if not extent.isEmpty():
            as_drawn = no_data is None or layer.renderer().type() == "paletted"
            self._reader = LayerReader(layer, extent, resolution, as_drawn)
        elif not self.path:
            raise self._not_covering()

    def _not_covering(self) -> UserError:
        message = tr("{0} does not cover the area. Choose another layer or area.")
        return UserError(message.format(self.name))

    @property
    def reader(self) -> LayerReader:
        if self._reader is None:
            raise self._not_covering()
        return self._reader

    def settings(self) -> dict[str, object]:
        """`crs`, `bands` and `nodata`, where QGIS has something to say of them."""
        if not self.path and self.reader.as_drawn:
            return {"bands": [1, 2, 3]}
        return {name: value for name, value in self._shown.items() if value}

    def copy_beside(self, output: Path) -> Path:
        return output.with_name(f"{output.stem}.{self._source_id}-{self.reader.key}.tif")

    def was_read_from(self, path: str) -> bool:
        """Whether a source that a result records is this layer, or a copy of it."""
        return f".{self._source_id}-" in path or bool(self.path and same_file(self.path, path))
