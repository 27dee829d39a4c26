"""A result as a group of styled layers in the project."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer

from .common import ROOT, UserError, tr
from .requests import file_of, same_file

FORMAT_VERSION = 2
_ROLE = "changecap/role"


def open_layer(path: Path, name: str, title: str = "") -> Any:
    return QgsVectorLayer(f"{path}|layername={name}", title or name, "ogr")


def heatmap_of(path: Path) -> Path:
    return path.with_suffix(".heatmap.tif")


def open_heatmap(path: Path) -> Any:
    if not heatmap_of(path).exists():
        return None
    layer = QgsRasterLayer(str(heatmap_of(path)), tr("Heatmap"))
    layer.loadNamedStyle(str(ROOT / "resources" / "styles" / "heatmap.qml"))
    return layer


def read_run(path: Path) -> dict[str, Any]:
    layer = open_layer(path, "run")
    feature = next(layer.getFeatures(), None) if layer.isValid() else None
    if feature is None or "format_version" not in layer.fields().names():
        raise UserError(
            tr("{0} is not a ChangeCap result. Choose a GeoPackage that it wrote.").format(path)
        )
    if feature["format_version"] > FORMAT_VERSION:
        raise UserError(tr("{0} is from a newer ChangeCap. Upgrade the plugin.").format(path))
    decoded = {name: json.loads(feature[name]) for name in ("sources", "grid", "warnings")}
    return {"task": feature["task"], "partial": bool(feature["partial"]), **decoded}


def is_partial(path: Path) -> bool:
    try:
        return path.exists() and read_run(path)["partial"]
    except UserError:
        return False


def loaded_layers(path: Path) -> dict[str, Any]:
    """The project's layers of one result, by role."""
    return {
        role: layer
        for layer in QgsProject.instance().mapLayers().values()
        if (role := layer.customProperty(_ROLE))
        and same_file(file_of(layer), heatmap_of(path) if role == "heatmap" else path)
    }


def loaded_results() -> list[Path]:
    """Those with changes to review."""
    layers = QgsProject.instance().mapLayers().values()
    found = [
        file_of(layer)
        for layer in layers
        if layer.customProperty(_ROLE) == "changes" and layer.isValid()
    ]
    return [Path(path) for path in sorted(set(found))]


def load_result(path: Path) -> None:
    run, project = read_run(path), QgsProject.instance()
    if "tiles" in loaded_layers(path):
        return
    layers = {"tiles": open_layer(path, "tiles", tr("Tiles"))}
    if run["task"] == "caption":
        layers = {
            "changes": open_layer(path, "changes", tr("Footprints")),
            **layers,
            "attention": open_layer(path, "attention", tr("Attention")),
        }
        if heatmap := open_heatmap(path):
            layers["heatmap"] = heatmap
    name = tr("{0} (partial)").format(path.stem) if run["partial"] else path.stem
    group = project.layerTreeRoot().insertGroup(0, name)
    for role, layer in layers.items():
        layer.setCustomProperty(_ROLE, role)
    project.addMapLayers(list(layers.values()), False)
    for role, layer in layers.items():
        node, shown = group.addLayer(layer), role in ("changes", "tiles")
        node.setItemVisibilityChecked(shown)
        node.setExpanded(shown)


def release(path: Path) -> None:
    """Takes a result out of the project: Windows cannot replace a file that is open."""
    project = QgsProject.instance()
    layers = [
        layer
        for layer in project.mapLayers().values()
        if any(same_file(file_of(layer), own) for own in (path, heatmap_of(path)))
    ]
    if any(layer.isEditable() for layer in layers):
        raise UserError(tr("{0} is being edited. Save or stop the edits first.").format(path.name))
    nodes = [
        project.layerTreeRoot().findLayer(layer) for layer in layers if layer.customProperty(_ROLE)
    ]
    groups = {node.parent() for node in nodes if node is not None}
    project.removeMapLayers([layer.id() for layer in layers])
    for group in groups:
        if group.parent() is not None and not group.children():
            group.parent().removeChildNode(group)


def imagery_layer(result: Path, source: dict[str, Any]) -> Any:
    """A copy of the project's layer, for its style; else the file, wherever it now lies."""
    places = [result.parent / source[key] for key in ("path", "relative_path", "name")]
    path = next((str(place) for place in places if os.path.exists(place)), source["path"])
    for layer in QgsProject.instance().mapLayers().values():
        if layer.providerType() == "gdal" and same_file(file_of(layer), path):
            return show_as_read(layer.clone(), source)
    return show_as_read(QgsRasterLayer(path, source["name"]), source)


def show_as_read(layer: Any, source: dict[str, Any]) -> Any:
    """QGIS would take NAIP's near-infrared for transparency."""
    if layer.isValid() and "holds imagery" in source["bands_reason"]:
        layer.renderer().setAlphaBand(-1)
    return layer
