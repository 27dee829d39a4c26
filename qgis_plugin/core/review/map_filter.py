"""Has the result's layers on the map show only what the search found."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from qgis.core import QgsVectorLayer

from ..layers import loaded_layers
from .search import Fields

_ROLES = ("changes", "ground", "buildings", "tiles", "sites", "attention")
_OURS = "changecap/filter"
# By these a filter is known as ours in a project that was saved before layers had that property.
_MARKS = ("status <> 'changed' OR change_score >=", "score IS NULL OR score >=", ") GLOB '*")


def _has_users_filter(layer: QgsVectorLayer) -> bool:
    subset = layer.subsetString()
    return subset not in ("", layer.customProperty(_OURS)) and not any(m in subset for m in _MARKS)


def filter_map(path: Path, condition: Callable[[str, Fields], str]) -> None:
    """A filter that the user wrote is left alone, and so is a layer that is being edited.

    `condition` is told the layers' fields, since an older result lacks some until it is written to.
    """
    layers = {role: layer for role, layer in loaded_layers(path).items() if role in _ROLES}
    if "tiles" not in layers:
        return
    fields = {role: layer.dataProvider().fields().names() for role, layer in layers.items()}
    for role, layer in layers.items():
        wanted = condition(role, fields)
        if wanted != layer.subsetString() and not (layer.isEditable() or _has_users_filter(layer)):
            layer.setSubsetString(wanted)
            layer.setCustomProperty(_OURS, wanted)
