"""changecap:reconcile and changecap:updates, for the keeper of a building register."""

from __future__ import annotations

import os

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterVectorLayer,
)

from ..core.common import UserError, tr
from ..core.engine.protocol import Verb
from ..core.vector_sources import VectorSource, is_for_the_engine
from .base import Algorithm, Given, Values
from .captioning import Describe


class Reconcile(Describe):
    verb = Verb.RECONCILE
    title = tr("Compare an image with a building register")
    about = tr(
        "Finds the buildings on one image that your register lacks, its buildings that are "
        "gone, and extensions. The register is first aligned with the roofs. A building under "
        "trees or cloud is marked as one that the image cannot tell, and is not called gone.\n"
        "Review the result as any other, then export the updates for the register."
    )

    def add_images(self) -> None:
        super().add_images()
        polygons = [QgsProcessing.SourceType.TypeVectorPolygon]
        self.add(QgsProcessingParameterVectorLayer("FOOTPRINTS", tr("Building register"), polygons))

    def checkParameterValues(
        self, values: Values, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """QGIS would refuse some files that the engine reads."""
        if is_for_the_engine(values.get("FOOTPRINTS")):
            return True, ""
        return super().checkParameterValues(values, context)

    def register(self, given: Given) -> VectorSource:
        if is_for_the_engine(given.values.get("FOOTPRINTS")):
            return VectorSource(os.path.abspath(given.values["FOOTPRINTS"]))
        layer = given.read(self.parameterAsVectorLayer, "FOOTPRINTS")
        if layer is None:
            raise UserError(tr("Choose the layer that holds the register's buildings."))
        return VectorSource(layer)


class Updates(Algorithm):
    title = tr("Export updates for a building register")
    about = tr(
        "Writes the outlines that were accepted in a comparison with a register as two "
        "layers, additions and deletions, with the register's own ids."
    )

    def initAlgorithm(self, config: object = None) -> None:
        self.add(QgsProcessingParameterFile("INPUT", tr("Reviewed result"), extension="gpkg"))
        self.add_options(Verb.UPDATES)
        self.add(
            QgsProcessingParameterFileDestination("OUTPUT", tr("Updates"), "GeoPackage (*.gpkg)")
        )
        self.addOutput(QgsProcessingOutputVectorLayer("ADDITIONS", tr("Additions")))
        self.addOutput(QgsProcessingOutputVectorLayer("DELETIONS", tr("Deletions")))
        self.addOutput(QgsProcessingOutputNumber("UNREVIEWED", tr("Outlines without a verdict")))

    def work(self, given: Given) -> Values:
        files = {"result": given.result(), "output": str(given.output)}
        options = given.options_of(Verb.UPDATES)
        done = given.call(Verb.UPDATES, {**files, **options})
        return {
            "OUTPUT": done["output"],
            "ADDITIONS": f"{done['output']}|layername=additions",
            "DELETIONS": f"{done['output']}|layername=deletions",
            "UNREVIEWED": done["unreviewed"],
        }
