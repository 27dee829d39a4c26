"""changecap:merge, which joins colleagues' copies of a result."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingOutputNumber,
    QgsProcessingParameterMultipleLayers,
)

from ..core.common import tr
from ..core.engine.protocol import Verb
from ..core.layers import release
from .base import Algorithm, Given, Values


class Merge(Algorithm):
    title = tr("Merge reviewed copies")
    about = tr(
        "Joins the reviews and drawn outlines of several copies of a result. Where two "
        "reviewers disagree, the item is marked for a check and keeps both verdicts."
    )

    def initAlgorithm(self, config: object = None) -> None:
        files = QgsProcessing.SourceType.TypeFile
        self.add(QgsProcessingParameterMultipleLayers("INPUT", tr("Reviewed results"), files))
        self.add_options(Verb.MERGE)
        self.add_result()
        self.addOutput(QgsProcessingOutputNumber("REVIEWS", tr("Number of reviews")))
        self.addOutput(QgsProcessingOutputNumber("CONFLICTS", tr("Number of conflicts")))

    def read_layers(self, given: Given) -> None:
        self._output = given.output
        if given.read(self.parameterAsBool, "OVERWRITE"):
            release(self._output)

    def work(self, given: Given) -> Values:
        files = {"results": given.results(), "output": str(self._output)}
        options = given.options_of(Verb.MERGE)
        done = given.call(Verb.MERGE, {**files, **options})
        return {name.upper(): done[name] for name in ("output", "reviews", "conflicts")}
