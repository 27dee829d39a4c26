"""The demo's images and parcels, as layers."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from qgis.core import QgsFillSymbol, QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer

from .common import home, tr
from .engine.protocol import Event
from .files import file_of, same_file
from .parcel_choice import save_parcel_options


def result_path() -> Path:
    return home() / "demo" / "synthetic-changes.gpkg"


def next_steps() -> str:
    return tr(
        "This is a synthetic suburb. Try the views in the map's corner. Then open Review, and "
        "choose By parcel to find the new house that has no permit."
    )


def _parcel_lines(path: str, title: str) -> QgsVectorLayer:
    layer = QgsVectorLayer(path, title)
    look = {"style": "no", "outline_color": "255,240,200,90", "outline_width": "0.15"}
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(look))
    return layer


def _shown(path: str, title: str, make: Callable[[str, str], QgsMapLayer]) -> QgsMapLayer:
    project = QgsProject.instance()
    for layer in project.mapLayers().values():
        if same_file(file_of(layer), path):
            return layer
    layer = project.addMapLayer(make(path, title), False)
    project.layerTreeRoot().insertLayer(0, layer).setExpanded(False)
    return layer


def load(written: Event) -> list[QgsRasterLayer]:
    """From the engine's answer to `demo_images`. Returns the before and after layers."""
    titles = (tr("Synthetic 2018"), tr("Synthetic 2022"))
    images = [_shown(path, title, QgsRasterLayer) for path, title in zip(written["images"], titles)]
    _shown(written["parcels"]["zones"], tr("Synthetic parcels"), _parcel_lines)
    save_parcel_options(result_path(), written["parcels"])
    return images
