"""Gives a result's layers the styles in resources/styles."""

from __future__ import annotations

from itertools import cycle
from pathlib import Path

from qgis.core import (
    QgsExpression,
    QgsLabelingEngineSettings,
    QgsProject,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtXml import QDomDocument

from .common import ROOT
from .result_format import Row, colours, cover_words, database, replacing
from .review.wording import kind_titles

STYLES = ROOT / "resources" / "styles"
_BY_CLASS = ("ground", "cover", "cover_change")  # their first rules are the usual classes, in order
_OWN_CLASS_COLOURS = ("#f0e442", "#d55e00", "#cc79a7", "#7a5c2e", "#ffffff", "#000000")


def _add_own_classes(renderer: QgsRuleBasedRenderer, run: Row) -> None:
    """A rule for each class of the result's model that the style does not know."""
    root, usual = renderer.rootRule(), len(colours.COVER)
    first, other = root.children()[0], root.children()[usual]
    own = [name for name in cover_words.classes_of(run) if name not in colours.COVER]
    for position, (name, colour) in enumerate(zip(own, cycle(_OWN_CLASS_COLOURS)), usual):
        rule, quoted = first.clone(), QgsExpression.quotedString(name)
        rule.setLabel(name)
        rule.setFilterExpression(first.filterExpression().replace("= 'building'", f"= {quoted}"))
        fill, tint = rule.symbol().symbolLayers()[-1], QColor(colour)
        fill.setStrokeColor(tint)
        tint.setAlpha(fill.color().alpha())
        fill.setColor(tint)
        root.insertChild(position, rule)
        other.setFilterExpression(other.filterExpression().replace(" IN (", f" IN ({quoted}, ", 1))


def apply_style(layer: QgsVectorLayer, name: str, run: Row) -> None:
    style = QDomDocument()  # loadNamedStyle would prefer the GeoPackage's own default
    style.setContent((STYLES / f"{name}.qml").read_bytes())
    layer.importNamedStyle(style)
    if name in _BY_CLASS:
        _add_own_classes(layer.renderer(), run)
    if name == "changes":
        titles = kind_titles(run["task"])
        for rule in layer.renderer().rootRule().descendants():
            rule.setLabel(titles.get(rule.label().lower(), rule.label()))


def keep_labels_whole() -> None:
    """QGIS would let half a sentence run off the map. Only the project can forbid that."""
    settings = QgsProject.instance().labelingEngineSettings()
    settings.setFlag(QgsLabelingEngineSettings.Flag.UsePartialCandidates, False)
    QgsProject.instance().setLabelingEngineSettings(settings)


def renew_styles(path: Path, run: Row, layers: dict[str, QgsVectorLayer]) -> None:
    """A file holds the styles of the release that wrote it. A default of the user's own stays."""
    if run["format_version"] == 1:  # it lacks fields that the styles need
        return
    users_own: list[str] = []
    with database.opened(path) as file:
        if file.columns("layer_styles"):
            chosen = f"useAsDefault AND {replacing.USERS_STYLES}"
            users_own = file.values("f_table_name", "layer_styles", chosen)
    for role in layers.keys() - users_own:
        apply_style(layers[role], role, run)
