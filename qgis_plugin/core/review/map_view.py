"""Keeps a result's tint and captions off the roofs while they are under review.

The styles are made to depend on a variable of the canvas. It is never saved, so a project that is
saved in the middle of a review, or a print layout, looks as it always did.
"""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import (
    QgsMapLayer,
    QgsPalLayerSettings,
    QgsProperty,
    QgsRenderContext,
    QgsSimpleFillSymbolLayer,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas

_VARIABLE = "changecap_reviewing"
_CLOSE_UP = f"(coalesce(@{_VARIABLE}, false) AND @map_scale < 6000)"
_FILL = QgsSymbolLayer.Property.PropertyFillStyle
_SHOW = QgsPalLayerSettings.Property.Show


def _clear_fills(layer: QgsVectorLayer) -> None:
    symbols = layer.renderer().symbols(QgsRenderContext()) if layer.renderer() else []
    for fill in (part for symbol in symbols for part in symbol.symbolLayers()):
        plain = isinstance(fill, QgsSimpleFillSymbolLayer)
        if plain and not fill.dataDefinedProperties().isActive(_FILL):
            clear = QgsProperty.fromExpression(f"if({_CLOSE_UP}, 'no', NULL)")
            fill.setDataDefinedProperty(_FILL, clear)


def _clear_labels(layer: QgsVectorLayer) -> None:
    labeling = layer.labeling()
    for provider in labeling.subProviders() if labeling else ():
        settings = labeling.settings(provider)
        if not settings.dataDefinedProperties().isActive(_SHOW):
            shown = QgsProperty.fromExpression(f"NOT {_CLOSE_UP}")
            settings.dataDefinedProperties().setProperty(_SHOW, shown)
            labeling.setSettings(settings, provider)


def set_reviewing(canvas: QgsMapCanvas, layers: Iterable[QgsMapLayer], reviewing: bool) -> None:
    canvas.expressionContextScope().setVariable(_VARIABLE, reviewing)
    for layer in layers:
        if isinstance(layer, QgsVectorLayer):
            if reviewing:
                _clear_fills(layer)
                _clear_labels(layer)
            layer.triggerRepaint()
