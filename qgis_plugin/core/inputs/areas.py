"""Shapes that the user chose in QGIS, written as files for the engine."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSource,
    QgsGeometry,
    QgsProject,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)

from ..common import UserError, tr


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    """As the engine reads it; "" for none. A CRS that the user defined has no code outside QGIS."""
    return str(crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED))


def transformed_extent(
    extent: QgsRectangle, source: QgsCoordinateReferenceSystem, target: QgsCoordinateReferenceSystem
) -> QgsRectangle:
    transform = QgsCoordinateTransform(source, target, QgsProject.instance())
    try:
        return transform.transformBoundingBox(extent)
    except QgsCsException as error:
        raise UserError(
            tr("The area lies outside the imagery's CRS. Choose one on the imagery.")
        ) from error


@dataclass(frozen=True)
class Area:
    """Polygons to examine, or to leave out. A county's parcels are not read on the main thread."""

    shapes: Callable[[], Iterable[QgsGeometry]]
    extent: QgsRectangle
    crs: QgsCoordinateReferenceSystem

    @classmethod
    def of_extent(cls, extent: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> Area:
        own = QgsRectangle(extent)
        return cls(lambda: [QgsGeometry.fromRect(own)], own, crs)

    @classmethod
    def of_source(cls, source: QgsFeatureSource) -> Area:
        return cls(lambda: _shapes(source.getFeatures()), source.sourceExtent(), source.sourceCrs())

    @classmethod
    def of_layer(cls, layer: QgsVectorLayer, selected_only: bool = False) -> Area:
        features, request = QgsVectorLayerFeatureSource(layer), QgsFeatureRequest()
        extent = layer.boundingBoxOfSelected() if selected_only else layer.extent()
        if selected_only:
            request.setFilterFids(layer.selectedFeatureIds())
        if extent.isNull() or (selected_only and not layer.selectedFeatureCount()):
            raise _no_polygons()
        return cls(lambda: _shapes(features.getFeatures(request)), extent, layer.crs())

    def as_geojson(self, fallback_crs: QgsCoordinateReferenceSystem) -> str:
        """Shapes without a CRS are taken to be in the imagery's."""
        features = ",".join(
            f'{{"type": "Feature", "properties": {{}}, "geometry": {shape.asJson()}}}'
            for shape in self.shapes()
        )
        if not features:
            raise _no_polygons()
        crs = self.crs if self.crs.isValid() else fallback_crs
        named = json.dumps({"type": "name", "properties": {"name": crs_text(crs)}})
        placed = f'"crs": {named}, ' if crs.isValid() else ""
        return f'{{"type": "FeatureCollection", {placed}"features": [{features}]}}'


def _shapes(features: Iterable[QgsFeature]) -> Iterator[QgsGeometry]:
    for feature in features:
        if feature.hasGeometry():
            shape = feature.geometry()
            shape.convertToStraightSegment()  # GeoJSON has no arcs, and parcels often do
            yield shape


def _no_polygons() -> UserError:
    return UserError(tr("The area has no polygons. Select some, or choose another layer."))


class VectorInput:
    """Any provider's features, with the CRS, filter and unsaved edits that QGIS shows.

    It is made on the main thread; `save` may then run on any.
    """

    def __init__(self, source: QgsFeatureSource) -> None:
        self.name = source.sourceName()
        self._fields, self._type, self._crs = source.fields(), source.wkbType(), source.sourceCrs()
        self._context = QgsProject.instance().transformContext()
        is_layer = isinstance(source, QgsVectorLayer)
        self._features = QgsVectorLayerFeatureSource(source) if is_layer else source

    def save(self, path: Path) -> str:
        """As a GeoPackage."""
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.layerOptions = ["FID=changecap_fid"]  # the layer's own `fid` need not be unique
        writer = QgsVectorFileWriter.create(
            str(path), self._fields, self._type, self._crs, self._context, options
        )
        if not writer.addFeatures(self._features.getFeatures(QgsFeatureRequest())):
            message = tr("{0} could not be copied: {1}")
            raise UserError(message.format(self.name, writer.errorMessage()))
        return str(path)
