"""A result as a group of styled layers in the project."""

from __future__ import annotations

from pathlib import Path

from qgis import utils
from qgis.core import (
    QgsExpressionContextUtils,
    QgsLayerTreeGroup,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QThreadPool

from .common import UserError, tr
from .files import file_of, same_file
from .result_format import Row, database, schema, units
from .styles import STYLES, keep_labels_whole, renew_styles
from .views import View, show_view

_ROLE, _IN_REVIEW = "changecap/role", "changecap/in_review"
_LONGEST_WAIT_MS = 3000
_UNUSED_BY_TASK = {
    "describe": ("changes", "ground", "sites", "attention"),
    "reconcile": ("attention",),
}


def open_layer(path: Path, name: str, title: str = "") -> QgsVectorLayer:
    return QgsVectorLayer(f"{path}|layername={name}", title or name, "ogr")


def open_heatmap(path: Path) -> QgsRasterLayer | None:
    if not schema.heatmap_path(path).exists():
        return None
    layer = QgsRasterLayer(str(schema.heatmap_path(path)), tr("Heatmap"))
    layer.loadNamedStyle(str(STYLES / "heatmap.qml"))
    return layer


def read_run(path: Path) -> Row:
    try:
        return database.read_run(path)
    except database.FileError as error:
        raise UserError(str(error)) from error


def is_partial(path: Path) -> bool:
    try:
        return path.exists() and bool(read_run(path)["partial"])
    except UserError:
        return False


def loaded_layers(path: Path) -> dict[str, QgsMapLayer]:
    """The project's layers of one result, by role."""
    return {
        role: layer
        for layer in QgsProject.instance().mapLayers().values()
        if (role := layer.customProperty(_ROLE))
        and same_file(file_of(layer), schema.heatmap_path(path) if role == "heatmap" else path)
    }


def loaded_results() -> list[Path]:
    """Those with something to review."""
    layers = QgsProject.instance().mapLayers().values()
    found = [
        file_of(layer)
        for layer in layers
        if layer.customProperty(_ROLE) in ("changes", "buildings") and layer.isValid()
    ]
    return [Path(path) for path in sorted(set(found))]


def mark_in_review(path: Path) -> None:
    """On its layers, so that a saved project reopens on the same result wherever it is moved."""
    own = loaded_layers(path).values()
    for layer in QgsProject.instance().mapLayers().values():
        if layer in own:
            layer.setCustomProperty(_IN_REVIEW, "yes")
        else:
            layer.removeCustomProperty(_IN_REVIEW)


def result_in_review() -> Path | None:
    for layer in QgsProject.instance().mapLayers().values():
        if layer.customProperty(_IN_REVIEW) and isinstance(layer, QgsVectorLayer):
            return Path(file_of(layer))
    return None


def _titles() -> dict[str, str]:
    """From the top of the group down."""
    return {
        "unmatched_reviews": tr("Unmatched reviews"),
        "changes": tr("Outlines"),
        "buildings": tr("Buildings"),
        "register": tr("Register"),
        "ground": tr("Ground"),
        "sites": tr("Sites"),
        "tiles": tr("Tiles"),
        "attention": tr("Attention"),
        "cover": tr("Land cover"),
    }


def _stored_layers(path: Path, run: Row) -> dict[str, QgsMapLayer]:
    """Those that its task fills, as far as its format has them."""
    unused = _UNUSED_BY_TASK.get(run["task"], ())
    with database.opened(path) as file:
        roles = [role for role in _titles() if file.has_layer(role) and role not in unused]
    layers = {role: open_layer(path, role, _titles()[role]) for role in roles}
    renew_styles(path, run, layers)
    if run["task"] != "describe" and (heatmap := open_heatmap(path)):
        layers["heatmap"] = heatmap
    return layers


def _add(layers: dict[str, QgsMapLayer], group: QgsLayerTreeGroup, position: int) -> None:
    for role, layer in layers.items():
        layer.setCustomProperty(_ROLE, role)
    QgsProject.instance().addMapLayers(list(layers.values()), False)
    for index, (role, layer) in enumerate(layers.items(), position):
        node = group.insertLayer(index, layer)
        node.setItemVisibilityChecked(role != "heatmap")
        node.setExpanded(role in ("changes", "buildings"))


def load_result(path: Path) -> None:
    run = read_run(path)
    if "tiles" not in loaded_layers(path):
        name = tr("{0} (partial)").format(path.stem) if run["partial"] else path.stem
        layers = _stored_layers(path, run)
        group = QgsProject.instance().layerTreeRoot().insertGroup(0, name)
        _add(layers, group, 0)
        group.setExpanded(False)  # the Layers panel follows only a change
        group.setExpanded(True)
        # Beside a register, a caption is of the scene and not of what differs.
        show_view(View.OUTLINES if "register" in layers else View.CAPTIONS, layers, run)
        keep_labels_whole()


def add_new_layers(path: Path) -> None:
    """Those that a format 1 result has gained by its migration, above its tiles."""
    loaded = loaded_layers(path)
    root = QgsProject.instance().layerTreeRoot()
    tiles = root.findLayer(loaded["tiles"]) if "tiles" in loaded else None
    if tiles is not None:
        new = {role: open_layer(path, role, _titles()[role]) for role in ("ground", "sites")}
        valid = {role: one for role, one in new.items() if one.isValid() and role not in loaded}
        _add(valid, tiles.parent(), tiles.parent().children().index(tiles))


def refresh(path: Path, fields: bool = False) -> None:
    """Has the project's layers show what was just written; with `fields`, new columns too."""
    for layer in loaded_layers(path).values():
        if isinstance(layer, QgsVectorLayer):
            if fields and not layer.isEditable():
                layer.reload()
            layer.triggerRepaint()


def label_in(path: Path, chosen: units.Units) -> None:
    """The sites' style reads this variable."""
    if sites := loaded_layers(path).get("sites"):
        name = next(name for name, one in units.UNITS.items() if one == chosen)
        QgsExpressionContextUtils.setLayerVariable(sites, "changecap_units", name)
        sites.triggerRepaint()


def _stop_drawing() -> None:
    """QGIS can crash where a layer goes while another thread is still drawing it."""
    if utils.iface is not None:
        utils.iface.mapCanvas().stopRendering()
        QThreadPool.globalInstance().waitForDone(_LONGEST_WAIT_MS)


def release(path: Path) -> None:
    """Takes a result out of the project: Windows cannot replace a file that is open."""
    project = QgsProject.instance()
    layers = [
        layer
        for layer in project.mapLayers().values()
        if any(same_file(file_of(layer), own) for own in (path, schema.heatmap_path(path)))
    ]
    if any(layer.isEditable() for layer in layers):
        raise UserError(tr("{0} is being edited. Save or stop the edits first.").format(path.name))
    nodes = [
        project.layerTreeRoot().findLayer(layer) for layer in layers if layer.customProperty(_ROLE)
    ]
    groups = {node.parent() for node in nodes if node is not None}
    if layers:
        _stop_drawing()
    project.removeMapLayers([layer.id() for layer in layers])
    for group in groups:
        if group.parent() is not None and not group.children():
            group.parent().removeChildNode(group)
