"""Shapes that the user chose in QGIS, written as files for the engine."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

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

from .common import UserError, tr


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


@dataclass
class Area:
    """Polygons to examine, or to leave out."""

    shapes: list[QgsGeometry]
    crs: QgsCoordinateReferenceSystem

    @classmethod
    def of_features(cls, features: Iterable[QgsFeature], crs: QgsCoordinateReferenceSystem) -> Area:
        shapes = [QgsGeometry(feature.geometry()) for feature in features if feature.hasGeometry()]
        if not shapes:
            raise UserError(tr("The area has no polygons. Select some, or choose another layer."))
        for shape in shapes:
            shape.convertToStraightSegment()  # GeoJSON has no arcs, and parcels often do
        return cls(shapes, crs)

    @classmethod
    def of_extent(cls, extent: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> Area:
        return cls([QgsGeometry.fromRect(extent)], crs)

    def extent_in(self, crs: QgsCoordinateReferenceSystem) -> QgsRectangle:
        extent = QgsGeometry.collectGeometry(self.shapes).boundingBox()
        return transformed_extent(extent, self.crs, crs)

    def digest(self) -> str:
        digest = hashlib.sha256(self.crs.toWkt().encode())
        for shape in self.shapes:
            digest.update(bytes(shape.asWkb()))
        return digest.hexdigest()[:8]

    def write(self, path: Path, fallback_crs: QgsCoordinateReferenceSystem) -> str:
        """As GeoJSON. QGIS draws a layer without a CRS in the imagery's, so that is assumed."""
        crs = self.crs if self.crs.isValid() else fallback_crs
        collection: dict[str, object] = {"type": "FeatureCollection"}
        if crs.isValid():
            collection["crs"] = {"type": "name", "properties": {"name": crs.toWkt()}}
        collection["features"] = [
            {"type": "Feature", "properties": {}, "geometry": json.loads(shape.asJson())}
            for shape in self.shapes
        ]
        path.write_text(json.dumps(collection), "utf-8")
        return str(path)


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
