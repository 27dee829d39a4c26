"""changecap:caption and changecap:describe."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import (
    QgsProcessing,
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..core.common import Stopped, UserError, tr
from ..core.engine import Engine
from ..core.layers import is_partial, load_result, loaded_layers, release
from ..core.requests import Area, Request
from .base import DOUBLE, Algorithm, Values, processing_errors, relay_to

_POLYGONS = [QgsProcessing.SourceType.TypeVectorPolygon]
_SHARED = ("BANDS", "RESOLUTION", "MODEL", "DEVICE", "OVERWRITE", "DISCARD_REVIEWS")


class _Captioning(Algorithm):
    images: tuple[str, ...] = ()
    own_options: tuple[str, ...] = ()

    def add_shared(self) -> None:
        folder = QgsProcessingParameterFile.Behavior.Folder
        self.add(
            QgsProcessingParameterFeatureSource(
                "AOI", tr("Area of interest"), _POLYGONS, optional=True
            ),
            QgsProcessingParameterExtent("EXTENT", tr("Or an extent"), optional=True),
            QgsProcessingParameterBoolean("OVERWRITE", tr("Replace an existing result"), False),
            QgsProcessingParameterBoolean("LOAD", tr("Add the styled layers to the project"), True),
        )
        self.add(
            QgsProcessingParameterFeatureSource(
                "EXCLUDE", tr("Ground to leave out"), _POLYGONS, optional=True
            ),
            QgsProcessingParameterString(
                "BANDS", tr("Red, green and blue bands, as 4,3,2"), optional=True
            ),
            QgsProcessingParameterNumber(
                "RESOLUTION", tr("Pixel size in metres"), DOUBLE, None, True, 0
            ),
            QgsProcessingParameterFile("MODEL", tr("Model folder"), folder, optional=True),
            QgsProcessingParameterEnum("DEVICE", tr("Device"), ["auto", "cpu", "cuda"], False, 0),
            QgsProcessingParameterBoolean(
                "DISCARD_REVIEWS", tr("Replace it even if it holds reviews"), False
            ),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterFileDestination("OUTPUT", tr("Result"), "GeoPackage (*.gpkg)")
        )
        self.addOutput(QgsProcessingOutputVectorLayer("TILES", tr("Tiles")))

    def _area(self, name: str, values: Values, context: Any) -> Area | None:
        source = self.parameterAsSource(values, name, context)
        if source is None and values.get(name):
            raise UserError(self.invalidSourceError(values, name))
        return (
            None if source is None else Area.of_features(source.getFeatures(), source.sourceCrs())
        )

    def prepareAlgorithm(self, values: Values, context: Any, feedback: Any) -> bool:
        """Runs on the main thread, where layers may be read."""
        with processing_errors():
            area, extent = (
                self._area("AOI", values, context),
                self.parameterAsExtent(values, "EXTENT", context),
            )
            if area is None and not extent.isEmpty():
                area = Area.of_extent(extent, self.parameterAsExtentCrs(values, "EXTENT", context))
            layers = {
                name.lower(): self.parameterAsRasterLayer(values, name, context)
                for name in self.images
            }
            options = self.options(values, context, *_SHARED, *self.own_options)
            self.request = Request(layers, area, options, self._area("EXCLUDE", values, context))
            self.output = Path(self.parameterAsFileOutput(values, "OUTPUT", context)).absolute()
            self.loads = utils.iface is not None and self.parameterAsBool(values, "LOAD", context)
            if loaded_layers(self.output) and (options.get("overwrite") or is_partial(self.output)):
                release(self.output)
        return True

    def work(self, values: Values, context: Any, feedback: Any) -> Values:
        with Engine() as engine:
            done = self.request.send(
                engine,
                self.name(),
                relay_to(feedback),
                feedback.isCanceled,
                output=str(self.output),
            )
        if not done.get("output"):
            raise Stopped
        layers = {
            name.upper(): f"{self.output}|layername={name}"
            for name in ("tiles", "changes", "attention")
        }
        outputs = {
            "OUTPUT": str(self.output),
            "HEATMAP": done["heatmap"],
            "CHANGED_TILES": done["changed"],
            **layers,
        }
        return {output.name(): outputs[output.name()] for output in self.outputDefinitions()}

    def postProcessAlgorithm(self, context: Any, feedback: Any) -> Values:
        if self.loads:
            with processing_errors():
                load_result(self.output)
        return {}


class Caption(_Captioning):
    images, own_options = ("BEFORE", "AFTER"), ("THRESHOLD", "SCENES")

    def displayName(self) -> str:
        return tr("Caption changes")

    def shortHelpString(self) -> str:
        return tr(
            "Cuts two aerial images into tiles and says in a sentence what changed in each. The "
            "result has tiles, building footprints, attention bands and a heatmap.\n"
            "The model works best on colour imagery of 0.35 to 0.75 m. The dates may differ in "
            "CRS, pixel size and bit depth. XYZ, WMS and WMTS layers need an area.\n"
            "A cancelled run carries on where it stopped when it is run again."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        threshold = tr("Threshold: thorough, balanced, strict, or 0 to 1")
        self.add(
            QgsProcessingParameterRasterLayer("BEFORE", tr("Before")),
            QgsProcessingParameterRasterLayer("AFTER", tr("After")),
            QgsProcessingParameterString("THRESHOLD", threshold, "balanced"),
            QgsProcessingParameterEnum(
                "SCENES", tr("Tiles that get scene captions"), ["changed", "all", "none"], False, 0
            ),
        )
        self.add_shared()
        self.addOutput(QgsProcessingOutputVectorLayer("CHANGES", tr("Footprints")))
        self.addOutput(QgsProcessingOutputVectorLayer("ATTENTION", tr("Attention")))
        self.addOutput(QgsProcessingOutputRasterLayer("HEATMAP", tr("Heatmap")))
        self.addOutput(QgsProcessingOutputNumber("CHANGED_TILES", tr("Number of changed tiles")))


class Describe(_Captioning):
    images = ("IMAGE",)

    def displayName(self) -> str:
        return tr("Describe scenes")

    def shortHelpString(self) -> str:
        return tr(
            "Cuts one aerial image into tiles and says in a sentence what each shows. A sentence "
            "that the model is unsure of ends in (uncertain)."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        self.add(QgsProcessingParameterRasterLayer("IMAGE", tr("Image")))
        self.add_shared()
