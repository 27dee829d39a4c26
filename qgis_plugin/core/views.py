"""The views of a result on the map: which of its layers show, and how."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from qgis.core import QgsMapLayer, QgsProject, QgsVectorLayer

from .result_format import Row
from .styles import apply_style

Layers = Mapping[str, QgsMapLayer]  # of one result, by role
_VIEW, _COVER_STYLE = "changecap/view", "Land cover"


class View(str, Enum):
    CAPTIONS = "captions"
    OUTLINES = "outlines"
    ATTENTION = "attention"
    COVER = "cover"


_OUTLINED = {"changes", "ground", "buildings", "register", "sites", "tiles"}
_SHOWN = {
    View.CAPTIONS: _OUTLINED,
    View.OUTLINES: _OUTLINED,
    View.ATTENTION: {"attention", "sites", "tiles"},
    View.COVER: {"cover", "changes", "ground", "tiles"},
}
_SWITCHED = set().union(*_SHOWN.values())


def _has_classes(layer: QgsMapLayer | None) -> bool:
    return layer is not None and "cover_after" in layer.fields().names()


def views_of(layers: Layers) -> list[View]:
    views = [View.CAPTIONS, View.OUTLINES]
    if "attention" in layers:
        views.append(View.ATTENTION)
    if "cover" in layers or (_has_classes(layers.get("ground")) and "register" not in layers):
        views.append(View.COVER)
    return views


def current_view(layers: Layers) -> View:
    """It is saved with the project."""
    return View(layers["tiles"].customProperty(_VIEW, View.CAPTIONS.value))


def _fill_by_class(layer: QgsVectorLayer, filled: bool, run: Row) -> None:
    """As a second style of the layer, so that the user's changes to either one are kept."""
    styles = layer.styleManager()
    if filled == (styles.currentStyle() == _COVER_STYLE):
        return
    properties = {key: layer.customProperty(key) for key in layer.customPropertyKeys()}
    if filled:
        is_new = styles.addStyleFromLayer(_COVER_STYLE)
        styles.setCurrentStyle(_COVER_STYLE)
        if is_new:
            apply_style(layer, "cover_change", run)
    else:
        styles.setCurrentStyle(next((s for s in styles.styles() if s != _COVER_STYLE), ""))
    for key in layer.customPropertyKeys():  # a style holds them as they were when it was left
        layer.removeCustomProperty(key)
    for key, value in properties.items():
        layer.setCustomProperty(key, value)


def show_view(view: View, layers: Layers, run: Row) -> None:
    root = QgsProject.instance().layerTreeRoot()
    for role in _SWITCHED & layers.keys():
        layer = layers[role]
        if node := root.findLayer(layer):
            node.setItemVisibilityChecked(role in _SHOWN[view])
        if role in ("tiles", "sites"):
            layer.setCustomProperty(_VIEW, view.value)
            layer.setLabelsEnabled(view in (View.CAPTIONS, View.ATTENTION))
        elif _has_classes(layer):
            _fill_by_class(layer, view == View.COVER, run)
        layer.triggerRepaint()
