"""The algorithms that read imagery: caption, describe, series and plan."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterExtent,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterLayer,
    QgsRasterLayer,
)

from ..core.common import UserError, tr
from ..core.engine.client import Engine, concluded
from ..core.engine.protocol import Verb
from ..core.inputs.areas import Area
from ..core.options import options_of
from ..core.requests import Request, date_label, year_in
from ..core.runs import RunController
from ..core.vector_sources import VectorSource
from .base import Algorithm, Given, Values


class _ReadingImagery(Algorithm):
    verb: Verb

    def add_images(self) -> None:
        self.add(
            QgsProcessingParameterRasterLayer("BEFORE", tr("Before")),
            QgsProcessingParameterRasterLayer("AFTER", tr("After")),
        )

    def images(self, given: Given) -> list[QgsRasterLayer | None]:
        return [given.raster(name) for name in ("BEFORE", "AFTER")]

    def register(self, given: Given) -> VectorSource | None:
        return None

    def initAlgorithm(self, config: object = None) -> None:
        self.add_images()
        self.add_options(self.verb, "bbox")
        label = options_of(self.verb)["bbox"].label
        self.add(QgsProcessingParameterExtent("EXTENT", label, optional=True))

    def request(self, given: Given) -> Request:
        area = given.area("AOI")
        extent = given.read(self.parameterAsExtent, "EXTENT")
        if area is None and not extent.isEmpty():
            area = Area.of_extent(extent, given.read(self.parameterAsExtentCrs, "EXTENT"))
        options = given.options_of(self.verb)
        exclude = given.area("EXCLUDE")
        return Request(self.images(given), area, options, exclude, self.register(given))


class WritingResult(_ReadingImagery):
    def initAlgorithm(self, config: object = None) -> None:
        super().initAlgorithm(config)
        self.add_result()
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

    def read_layers(self, given: Given) -> None:
        self._run = RunController(self.verb, self.request(given), given.output)
        self._run.prepare()

    def work(self, given: Given) -> Values:
        done = self._run.execute(given.relay, given.feedback.isCanceled)
        path = str(self._run.output)
        known = {"OUTPUT": path, "HEATMAP": done["heatmap"], "CHANGED_TILES": done["changed"]}
        names = [output.name() for output in self.outputDefinitions()]
        return {name: known.get(name, f"{path}|layername={name.lower()}") for name in names}


class Caption(WritingResult):
    verb = Verb.CAPTION
    title = tr("Caption changes")
    about = tr(
        "Cuts two aerial images into tiles and says in a sentence what changed in each. The "
        "result has sites, tiles, building outlines, attention bands and a heatmap.\n"
        "Each layer is read as QGIS shows it: with its CRS, its bands and its no-data values. "
        "The dates may differ in CRS, pixel size and bit depth. A layer that the engine "
        "cannot open, such as a web layer, is first copied to a file beside the result.\n"
        "A cancelled run carries on where it stopped when it is run again."
    )

    def request(self, given: Given) -> Request:
        request = super().request(given)
        before, after = (year_in(image.name) for image in request.images)
        if before and before <= after:
            request.options.setdefault("dates", [before, after])
        return request


class Describe(WritingResult):
    verb = Verb.DESCRIBE
    title = tr("Describe scenes")
    about = tr(
        "Cuts one aerial image into tiles and says in a sentence what each shows. A sentence "
        "that the model is unsure of ends in (uncertain), and one that is counted from the map of "
        "land cover ends in (measured)."
    )

    def add_images(self) -> None:
        self.add(QgsProcessingParameterRasterLayer("IMAGE", tr("Image")))

    def images(self, given: Given) -> list[QgsRasterLayer | None]:
        return [given.raster("IMAGE")]


class Series(WritingResult):
    verb = Verb.SERIES
    title = tr("Caption changes over several dates")
    about = tr(
        "Compares each image with the next, on one grid, into one result. Each building says "
        "when it was first seen, and whether the later dates confirm it."
    )

    def add_images(self) -> None:
        rasters = QgsProcessing.SourceType.TypeRaster
        self.add(
            QgsProcessingParameterMultipleLayers("IMAGES", tr("Images, earliest first"), rasters)
        )

    def images(self, given: Given) -> list[QgsRasterLayer | None]:
        layers = given.read(self.parameterAsLayerList, "IMAGES")
        if len(layers) < 2:
            raise UserError(tr("Choose at least two images."))
        return list(layers)

    def request(self, given: Given) -> Request:
        request = super().request(given)
        if request.copied:  # the engine would call a date by its copy's name
            request.options.setdefault("dates", [date_label(one.name) for one in request.images])
        return request


class Plan(_ReadingImagery):
    verb = Verb.PLAN
    title = tr("Plan a run")
    about = tr(
        "Gives the tiles, the area, the expected time and the warnings of a run. It writes and "
        "downloads nothing, so there is no time for a web layer."
    )

    def initAlgorithm(self, config: object = None) -> None:
        super().initAlgorithm(config)
        self.addOutput(QgsProcessingOutputNumber("TILES", tr("Number of tiles")))
        self.addOutput(QgsProcessingOutputNumber("AREA_KM2", tr("Area in km²")))
        self.addOutput(QgsProcessingOutputNumber("SECONDS", tr("Expected seconds")))

    def read_layers(self, given: Given) -> None:
        self._request = self.request(given)

    def work(self, given: Given) -> Values:
        relay, cancelled = given.relay, given.feedback.isCanceled
        with Engine() as engine:
            plan = self._request.send(engine, self.verb, relay, cancelled, {})
        concluded(plan, relay, cancelled)
        return {name.upper(): plan[name] for name in ("tiles", "area_km2", "seconds")}
