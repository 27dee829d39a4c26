"""changecap:merge, which joins colleagues' copies of a result."""

from __future__ import annotations

from qgis import utils
from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
)

from ..core.common import tr
from ..core.engine.protocol import Verb
from ..core.layers import load_result, release
from .base import Algorithm, Values, processing_errors


class Merge(Algorithm):
    def displayName(self) -> str:
        return tr("Merge reviewed copies")

    def shortHelpString(self) -> str:
        return tr(
            "Joins the reviews and drawn outlines of several copies of a result. Where two "
            "reviewers disagree, the item is marked for a check and keeps both verdicts."
        )

    def initAlgorithm(self, config: object = None) -> None:
        files = QgsProcessing.SourceType.TypeFile
        self.add(QgsProcessingParameterMultipleLayers("INPUT", tr("Reviewed results"), files))
        self.add_options(Verb.MERGE)
        self.add(
            QgsProcessingParameterBoolean("LOAD", tr("Add the styled layers to the project"), True),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Result"), "GeoPackage (*.gpkg)"),
        )
        self.addOutput(QgsProcessingOutputNumber("REVIEWS", tr("Number of reviews")))
        self.addOutput(QgsProcessingOutputNumber("CONFLICTS", tr("Number of conflicts")))

    def prepareAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._output = self.output_path(values, context)
        self._loads = utils.iface is not None and self.parameterAsBool(values, "LOAD", context)
        if self.parameterAsBool(values, "OVERWRITE", context):
            with processing_errors():
                release(self._output)
        return True

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        files = {"results": self.paths("INPUT", values, context), "output": str(self._output)}
        options = self.options_of(Verb.MERGE, values, context)
        done = self.call(Verb.MERGE, {**files, **options}, feedback)
        return {name.upper(): done[name] for name in ("output", "reviews", "conflicts")}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        if self._loads:
            with processing_errors():
                load_result(self._output)
        return {}
