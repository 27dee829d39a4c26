"""The algorithms that read imagery: caption, describe, series and plan."""

from __future__ import annotations

from qgis import utils
from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterLayer,
    QgsRasterLayer,
)

from ..core.common import Stopped, UserError, tr
from ..core.engine.client import Engine
from ..core.engine.protocol import Verb, warning
from ..core.inputs.areas import Area
from ..core.layers import load_result
from ..core.options import options_of
from ..core.requests import Request, date_label, year_in
from ..core.runs import RunController
from ..core.vector_sources import VectorSource
from .base import Algorithm, Values, processing_errors, relay_to


class _ReadingImagery(Algorithm):
    verb: Verb

    def add_images(self) -> None:
        self.add(
            QgsProcessingParameterRasterLayer("BEFORE", tr("Before")),
            QgsProcessingParameterRasterLayer("AFTER", tr("After")),
        )

    def images(self, values: Values, context: QgsProcessingContext) -> list[QgsRasterLayer | None]:
        return [self.parameterAsRasterLayer(values, name, context) for name in ("BEFORE", "AFTER")]

    def register(self, values: Values, context: QgsProcessingContext) -> VectorSource | None:
        return None

    def initAlgorithm(self, config: object = None) -> None:
        self.add_images()
        self.add_options(self.verb, "bbox")
        label = options_of(self.verb)["bbox"].label
        self.add(QgsProcessingParameterExtent("EXTENT", label, optional=True))

    def request(self, values: Values, context: QgsProcessingContext) -> Request:
        """On the main thread, where layers may be read."""
        area = self.area("AOI", values, context)
        extent = self.parameterAsExtent(values, "EXTENT", context)
        if area is None and not extent.isEmpty():
            area = Area.of_extent(extent, self.parameterAsExtentCrs(values, "EXTENT", context))
        options = self.options_of(self.verb, values, context)
        exclude = self.area("EXCLUDE", values, context)
        return Request(
            self.images(values, context), area, options, exclude, self.register(values, context)
        )


class WritingResult(_ReadingImagery):
    def initAlgorithm(self, config: object = None) -> None:
        super().initAlgorithm(config)
        self.add(
            QgsProcessingParameterBoolean("LOAD", tr("Add the styled layers to the project"), True),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Result"), "GeoPackage (*.gpkg)"),
        )
        self.addOutput(QgsProcessingOutputVectorLayer("TILES", tr("Tiles")))
        if self.verb == Verb.DESCRIBE:
            self.addOutput(QgsProcessingOutputVectorLayer("BUILDINGS", tr("Buildings")))
            return
        titles = {
            "CHANGES": tr("Outlines"),
            "GROUND": tr("Changed ground"),
            "SITES": tr("Sites"),
            "ATTENTION": tr("Attention"),
        }
        for name, title in titles.items():
            self.addOutput(QgsProcessingOutputVectorLayer(name, title))
        self.addOutput(QgsProcessingOutputRasterLayer("HEATMAP", tr("Heatmap")))
        self.addOutput(QgsProcessingOutputNumber("CHANGED_TILES", tr("Number of changed tiles")))

    def prepareAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        with processing_errors():
            output = self.output_path(values, context)
            self._run = RunController(self.verb, self.request(values, context), output)
            self._loads = utils.iface is not None and self.parameterAsBool(values, "LOAD", context)
            self._run.prepare()
        return True

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        done = self._run.execute(relay_to(feedback), feedback.isCanceled)
        path = str(self._run.output)
        known = {"OUTPUT": path, "HEATMAP": done["heatmap"], "CHANGED_TILES": done["changed"]}
        names = [output.name() for output in self.outputDefinitions()]
        return {name: known.get(name, f"{path}|layername={name.lower()}") for name in names}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        if self._loads:
            with processing_errors():
                load_result(self._run.output)
        return {}


class Caption(WritingResult):
    verb = Verb.CAPTION

    def displayName(self) -> str:
        return tr("Caption changes")

    def shortHelpString(self) -> str:
        return tr(
            "Cuts two aerial images into tiles and says in a sentence what changed in each. The "
            "result has sites, tiles, building outlines, attention bands and a heatmap.\n"
            "Each layer is read as QGIS shows it: with its CRS, its bands and its no-data values. "
            "The dates may differ in CRS, pixel size and bit depth. A layer that the engine "
            "cannot open, such as a web layer, is first copied to a file beside the result.\n"
            "A cancelled run carries on where it stopped when it is run again."
        )

    def request(self, values: Values, context: QgsProcessingContext) -> Request:
        request = super().request(values, context)
        before, after = (year_in(image.name) for image in request.images)
        if before and before <= after:
            request.options.setdefault("dates", [before, after])
        return request


class Describe(WritingResult):
    verb = Verb.DESCRIBE

    def displayName(self) -> str:
        return tr("Describe scenes")

    def shortHelpString(self) -> str:
        return tr(
            "Cuts one aerial image into tiles and says in a sentence what each shows. A sentence "
            "that the model is unsure of ends in (uncertain)."
        )

    def add_images(self) -> None:
        self.add(QgsProcessingParameterRasterLayer("IMAGE", tr("Image")))

    def images(self, values: Values, context: QgsProcessingContext) -> list[QgsRasterLayer | None]:
        return [self.parameterAsRasterLayer(values, "IMAGE", context)]


class Series(WritingResult):
    verb = Verb.SERIES

    def displayName(self) -> str:
        return tr("Caption changes over several dates")

    def shortHelpString(self) -> str:
        return tr(
            "Compares each image with the next, on one grid, into one result. Each building says "
            "when it was first seen, and whether the later dates confirm it."
        )

    def add_images(self) -> None:
        rasters = QgsProcessing.SourceType.TypeRaster
        self.add(
            QgsProcessingParameterMultipleLayers("IMAGES", tr("Images, earliest first"), rasters)
        )

    def images(self, values: Values, context: QgsProcessingContext) -> list[QgsRasterLayer | None]:
        layers = self.parameterAsLayerList(values, "IMAGES", context)
        if len(layers) < 2:
            raise UserError(tr("Choose at least two images."))
        return list(layers)

    def request(self, values: Values, context: QgsProcessingContext) -> Request:
        request = super().request(values, context)
        if request.copied:  # the engine would call a date by its copy's name
            request.options.setdefault("dates", [date_label(one.name) for one in request.images])
        return request


class Plan(_ReadingImagery):
    verb = Verb.PLAN

    def displayName(self) -> str:
        return tr("Plan a run")

    def shortHelpString(self) -> str:
        return tr(
            "Gives the tiles, the area, the expected time and the warnings of a run. It writes and "
            "downloads nothing, so there is no time for a web layer."
        )

    def initAlgorithm(self, config: object = None) -> None:
        super().initAlgorithm(config)
        self.addOutput(QgsProcessingOutputNumber("TILES", tr("Number of tiles")))
        self.addOutput(QgsProcessingOutputNumber("AREA_KM2", tr("Area in km²")))
        self.addOutput(QgsProcessingOutputNumber("SECONDS", tr("Expected seconds")))

    def prepareAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        with processing_errors():
            self._request = self.request(values, context)
        return True

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        relay = relay_to(feedback)
        with Engine() as engine:
            plan = self._request.send(engine, self.verb, relay, feedback.isCanceled, {})
        if feedback.isCanceled():
            raise Stopped
        for message in plan["warnings"]:
            relay(warning(message))
        return {name.upper(): plan[name] for name in ("tiles", "area_km2", "seconds")}
