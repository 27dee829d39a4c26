"""Parcels, permits and registers as files that the engine can read."""

from __future__ import annotations

import os
import re
from pathlib import Path

from qgis.core import QgsProviderRegistry, QgsVectorLayer

from .common import home
from .files import short_hash
from .inputs.areas import VectorInput

# The engine finds a table under its title, and a Shapefile deep in a zip. QGIS does not, and it
# leaves a file beside GML.
_ENGINE_READS_BETTER = tuple(
    ".csv .tsv .txt .xlsx .xlsm .xls .ods .zip .gz .bz2 .dxf .gml .osm .pbf .parquet".split()
)
FILE_FILTER = (
    f"Layers and tables (*.gpkg *.shp *.geojson *.kml *{' *'.join(_ENGINE_READS_BETTER)});;"
    "All files (*)"
)


def is_for_the_engine(source: object) -> bool:
    """Whether it names a file that is best passed on unopened."""
    file = source.partition("|layername=")[0] if isinstance(source, str) else ""
    return file.lower().endswith(_ENGINE_READS_BETTER) and os.path.isfile(file)


def file_behind(layer: QgsVectorLayer) -> str:
    """The layer's own file, or "" where QGIS shows something other than what that holds."""
    provider = layer.providerType()
    parts = QgsProviderRegistry.instance().decodeUri(provider, layer.source())
    path = parts.get("path") or ""
    as_stored = (
        (provider == "ogr" or (provider == "delimitedtext" and not layer.isSpatial()))
        and os.path.isfile(path)
        and not (parts.get("vsiPrefix") or parts.get("layerId") or layer.subsetString())
        and not layer.isModified()
        and layer.crs() == layer.dataProvider().crs()
        and layer.fields().names() == layer.dataProvider().fields().names()
    )
    if not as_stored:
        return ""
    name = parts.get("layerName")
    return f"{path}|layername={name}" if name and not path.lower().endswith(".csv") else path


def copy_name(title: str) -> str:
    """Reports name their sources by file, so a copy is called as its layer is."""
    return re.sub(r"[^\w .-]+", "_", title).strip(" .")[:60] + ".gpkg"


class VectorSource:
    """Made on the main thread. `prepare` may run on any, and then `path` can be read."""

    def __init__(self, source: QgsVectorLayer | str) -> None:
        self._pending: VectorInput | None = None
        self.path = source if isinstance(source, str) else file_behind(source)
        if not self.path and not isinstance(source, str):
            folder = home() / "copies" / short_hash(source.id())
            self.path, self._pending = str(folder / copy_name(source.name())), VectorInput(source)

    def prepare(self) -> None:
        if self._pending is not None:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
            self._pending.save(Path(self.path))
            self._pending = None
