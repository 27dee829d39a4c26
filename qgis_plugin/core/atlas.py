"""A print layout with a page for each site or parcel, from the bundled atlas template."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsExpressionContextUtils,
    QgsFillSymbol,
    QgsLayoutItemPage,
    QgsMapLayer,
    QgsPrintLayout,
    QgsProject,
    QgsReadWriteContext,
    QgsRuleBasedRenderer,
    QgsUnitTypes,
)
from qgis.PyQt.QtXml import QDomDocument

from .common import ROOT, tr
from .engine.protocol import Event
from .files import same_file
from .layers import open_layer, read_run
from .result_format import colours
from .source_layers import imagery_layer

_TEMPLATE = ROOT / "resources" / "layouts" / "atlas.qpt"
_ATLAS_OF = "changecap/atlas"
_IN_ITS_FILE = ("pages", "changes", "ground", "register")
_ON_THIS_PAGE = "site = attribute(@atlas_feature, 'site')"


def atlas_path(result: Path) -> Path:
    return result.with_suffix(".atlas.gpkg")


def _own_layers(result: Path) -> dict[str, QgsMapLayer]:
    """By role. They are kept, so that a layout that the user has restyled follows new reviews."""
    return {
        layer.customProperty(f"{_ATLAS_OF}_role"): layer
        for layer in QgsProject.instance().mapLayers().values()
        if (owner := layer.customProperty(_ATLAS_OF)) and same_file(owner, result)
    }


def detach_atlas(result: Path) -> None:
    """Lets go of the atlas's file, since Windows cannot replace one that is open."""
    for role, layer in _own_layers(result).items():
        if role in _IN_ITS_FILE:
            layer.setDataSource("MultiPolygon", layer.name(), "memory")


def attach_atlas(result: Path) -> None:
    for role, layer in _own_layers(result).items():
        if role in _IN_ITS_FILE:
            layer.setDataSource(f"{atlas_path(result)}|layername={role}", layer.name(), "ogr")


def _renderer(role: str) -> QgsRuleBasedRenderer:
    """In the report's colours. A page shows its own outlines only."""
    root = QgsRuleBasedRenderer.Rule(None)

    def rule(label: str, where: str, colour: str, **more: str) -> None:
        line = {"style": "no", "outline_color": colour, "outline_width": "0.5"}
        symbol = QgsFillSymbol.createSimple(line | more)
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, filterExp=where, label=label))

    if role == "pages":
        rule(tr("This page"), "$id = @atlas_featureid AND dashed", "white", outline_style="dash")
    elif role == "register":
        rule(tr("Recorded"), "", "#566270", style="solid", color="#b4bcc5")
    elif role == "changes":
        for kind, colour in colours.KINDS.items():
            rule(kind, f"kind = '{kind}' AND {_ON_THIS_PAGE}", colour)
    else:
        for cover, colour in colours.COVER.items():
            rule(cover, f"cover_after = '{cover}' AND {_ON_THIS_PAGE}", colour)
        usual = ", ".join(f"'{cover}'" for cover in colours.COVER)
        others = f"coalesce(cover_after, '') NOT IN ({usual}) AND {_ON_THIS_PAGE}"
        rule(tr("Other"), others, colours.OTHER_COVER)
    return QgsRuleBasedRenderer(root)


def _add_layers(result: Path, done: Event) -> dict[str, QgsMapLayer]:
    project, layers, sources = (
        QgsProject.instance(),
        _own_layers(result),
        read_run(result)["sources"],
    )
    new = {}
    titles = {"changes": tr("Buildings"), "ground": tr("Ground"), "pages": tr("Pages")}
    if done["has_register"]:
        titles["register"] = tr("Register")
    for role, title in titles.items():
        if role not in layers:
            new[role] = open_layer(atlas_path(result), role, title)
            new[role].setRenderer(_renderer(role))
    for role, date in (("after", -1), ("before", 0)):
        if role not in layers and done["images"][date]:
            new[role] = imagery_layer(result, sources[date])
    name = tr("{0} print layout").format(result.stem)
    group = project.layerTreeRoot().findGroup(name) or project.layerTreeRoot().addGroup(name)
    group.setItemVisibilityChecked(False)
    group.setExpanded(False)
    for role, layer in new.items():
        layer.setCustomProperty(_ATLAS_OF, str(result))
        layer.setCustomProperty(f"{_ATLAS_OF}_role", role)
        group.addLayer(project.addMapLayer(layer, False))
    return {**layers, **new}


def _from_template(name: str, done: Event) -> QgsPrintLayout:
    project, template = QgsProject.instance(), QDomDocument()
    template.setContent(_TEMPLATE.read_text("utf-8"))
    layout = QgsPrintLayout(project)
    layout.loadFromTemplate(template, QgsReadWriteContext())
    layout.setName(name)
    page = layout.pageCollection().page(0)
    page.setPageSize(done["paper"].capitalize(), QgsLayoutItemPage.Orientation.Landscape)
    if done["units"] == "us":
        layout.itemById("scale").setUnits(QgsUnitTypes.DistanceUnit.DistanceFeet)
        layout.itemById("scale").setUnitLabel("ft")
    project.layoutManager().addLayout(layout)
    return layout


def print_layout(result: Path, done: Event) -> QgsPrintLayout:
    """The result's layout, made or brought up to date. `done` is the engine's answer to `atlas`."""
    layers, name = _add_layers(result, done), f"ChangeCap {result.stem}"
    layout = QgsProject.instance().layoutManager().layoutByName(name) or _from_template(name, done)
    words = {"title": done["title"], "footer": done["footer"]}
    words |= {"before": done["dates"][0], "after": done["dates"][-1]}
    for key, text in words.items():
        QgsExpressionContextUtils.setLayoutVariable(layout, f"report_{key}", text)
    for date, roles in (
        ("before", ["pages", "register"]),
        ("after", ["changes", "ground", "pages"]),
    ):
        if (frame := layout.itemById(date)) is not None:  # the user may have deleted it
            frame.setCrs(layers["pages"].crs())
            frame.setLayers([layers[role] for role in (*roles, date) if role in layers])
            frame.setKeepLayerSet(True)
    layout.atlas().setCoverageLayer(layers["pages"])
    layout.atlas().setEnabled(True)
    layout.atlas().updateFeatures()
    return layout
