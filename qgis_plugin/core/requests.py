"""From QGIS layers and shapes to the files that the engine takes."""

from __future__ import annotations

import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any, Callable

from .areas import Area as Area
from .areas import transformed_extent
from .common import Event, UserError, tr
from .engine import Engine
from .files import file_of as file_of
from .files import same_file as same_file
from .web_layers import WebCopy

_WEB_RESOLUTION_M = 0.5


def has_store(output: Path) -> bool:
    """Whether an unfinished run waits at this output."""
    return Path(f"{output}.changecap-store").exists()


moved = transformed_extent


def _shown_bands(layer: Any) -> list[int] | None:
    """Of a many-band image, the three that the user chose to look at."""
    renderer = layer.renderer()
    if layer.bandCount() > 4 and renderer and renderer.type() == "multibandcolor":
        bands = [renderer.redBand(), renderer.greenBand(), renderer.blueBand()]
        return bands if bands != [1, 2, 3] and min(bands) > 0 else None
    return None


class Request:
    """Reads the layers on the main thread, so that `send` can run on any."""

    def __init__(
        self,
        layers: dict[str, Any],
        area: Area | None,
        options: dict[str, Any],
        exclude: Area | None = None,
    ) -> None:
        """`layers` has `before` and `after`, or `image`."""
        if not all(layer is not None and layer.isValid() for layer in layers.values()):
            raise UserError(tr("Choose a raster layer for each date."))
        self._area, self._exclude, self._crs = area, exclude, list(layers.values())[-1].crs()
        self.arguments = {name: value for name, value in options.items() if value not in (None, "")}
        self.copies: dict[str, WebCopy] = {}
        files = [layer for layer in layers.values() if layer.providerType() == "gdal"]
        for role, layer in layers.items():
            if layer in files:
                source = layer.source().partition("|")[0]
                self.arguments[role] = os.path.abspath(source) if os.path.exists(source) else source
                if "bands" not in self.arguments and (bands := _shown_bands(layer)):
                    self.arguments["bands" if role == "image" else f"{role}_bands"] = bands
                if layer.crs().isValid():  # QGIS may know a CRS that the file lacks
                    self.arguments.setdefault("crs", layer.crs().toWkt())
                continue
            extents = [moved(other.extent(), other.crs(), layer.crs()) for other in files]
            extent = layer.extent()
            for other in extents + ([area.extent_in(layer.crs())] if area else []):
                extent = extent.intersect(other)
            if extent.isEmpty():
                raise UserError(
                    tr("{0} does not cover the area. Choose another layer or area.").format(
                        layer.name()
                    )
                )
            self.copies[role] = WebCopy(
                layer, extent, options.get("resolution") or _WEB_RESOLUTION_M
            )

    def send(
        self,
        engine: Engine,
        verb: str,
        on_event: Callable[[Event], None],
        cancelled: Callable[[], bool],
        **more: Any,
    ) -> Event:
        """Copies of web layers stay beside the `output`, for its reviews and reports."""
        arguments = {**self.arguments, **more}
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(arguments.get("output") or Path(scratch, "copy.gpkg"))
            try:
                output.parent.mkdir(parents=True, exist_ok=True)
                if self._area:
                    arguments["aoi"] = self._area.write(Path(scratch, "area.geojson"), self._crs)
                if self._exclude:  # kept, because explaining and training read it again
                    digest = hashlib.sha256(
                        b"".join(bytes(s.asWkb()) for s in self._exclude.shapes)
                    )
                    mask = output.with_name(f"{output.stem}.mask-{digest.hexdigest()[:8]}.geojson")
                    arguments["exclude"] = (
                        str(mask) if mask.exists() else self._exclude.write(mask, self._crs)
                    )
            except OSError as error:
                raise UserError(
                    tr("{0} cannot be written to. Choose another folder.").format(output.parent)
                ) from error
            for role, copy in self.copies.items():
                path = output.with_name(f"{output.stem}.{role}-{copy.key}.tif")
                if verb == "plan":
                    copy.write_outline(path := path.with_suffix(".vrt"))
                    arguments["estimate"] = False
                elif not (path.exists() and has_store(output)):
                    copy.write(path, on_event, cancelled)
                arguments[role] = str(path)
            return engine.call(verb, arguments, on_event, cancelled)
