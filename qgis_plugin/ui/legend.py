"""A legend of only what the map shows at present."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from qgis.core import (
    QgsExpressionContextUtils,
    QgsFeatureRequest,
    QgsLegendSymbolItem,
    QgsMapSettings,
    QgsRenderContext,
    QgsSymbol,
    QgsSymbolLayerUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QBuffer, QSize

_MOST_FEATURES = 1500  # of a layer; beyond them, all of its entries are listed


def _entries(layer: QgsVectorLayer, settings: QgsMapSettings) -> list[QgsLegendSymbolItem]:
    renderer = layer.renderer().clone()
    items = [item for item in renderer.legendSymbolItems() if item.isScaleOK(settings.scale())]
    items = [item for item in items if item.symbol() and item.label()]
    if not items:
        return []
    request = QgsFeatureRequest(settings.mapToLayerCoordinates(layer, settings.visibleExtent()))
    request.setFlags(QgsFeatureRequest.Flag.NoGeometry).setLimit(_MOST_FEATURES)
    features = list(layer.getFeatures(request))
    if len(features) == _MOST_FEATURES:
        return items
    context, drawn = QgsRenderContext.fromMapSettings(settings), set()
    context.expressionContext().appendScope(QgsExpressionContextUtils.layerScope(layer))
    renderer.startRender(context, layer.fields())
    for feature in features:
        context.expressionContext().setFeature(feature)
        drawn.update(renderer.legendKeysForFeature(feature, context))
    renderer.stopRender(context)
    return [item for item in items if item.ruleKey() in drawn]


def _swatch(symbol: QgsSymbol, settings: QgsMapSettings) -> str:
    png, at_this_scale = QBuffer(), settings.expressionContext()
    picture = QgsSymbolLayerUtils.symbolPreviewPixmap(
        symbol, QSize(16, 16), 1, None, False, at_this_scale
    )
    picture.save(png, "PNG")
    return f'<img align="top" src="data:image/png;base64,{bytes(png.data().toBase64()).decode()}">'


def legend_html(layers: Iterable[QgsVectorLayer], settings: QgsMapSettings) -> str:
    symbols: dict[str, str] = {}
    for layer in layers:
        if layer.renderer() and layer in settings.layers():
            for item in _entries(layer, settings):
                symbols.setdefault(item.label(), _swatch(item.symbol(), settings))
    cells = [f"<td>{swatch} {escape(label)}&nbsp;&nbsp;</td>" for label, swatch in symbols.items()]
    rows = ["".join(cells[start : start + 2]) for start in range(0, len(cells), 2)]
    return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>" if rows else ""
