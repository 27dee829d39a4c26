"""changecap:report."""

from __future__ import annotations

import os
import tempfile
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ..core.common import tr
from ..core.engine import Engine
from .base import DOUBLE, Algorithm, Values

FORMATS = "HTML (*.html);;PDF (*.pdf);;Excel (*.xlsx);;CSV (*.csv);;GeoJSON (*.geojson)"
_REPORT_OPTIONS = (
    "TITLE AUTHOR BEFORE_DATE AFTER_DATE MIN_SCORE ACCEPTED_ONLY SORT "
    "ZONE_FIELD PER_ZONE HIDE_KNOWN OVERWRITE"
).split()


class Report(Algorithm):
    def displayName(self) -> str:
        return tr("Write a report")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a result as an HTML or PDF report, or as a table. Rejected tiles and "
            "footprints are left out, and an edited caption replaces the model's.\n"
            "Zones, such as parcels or wards, get their own sums, and a layer beside the report. "
            "Known changes are permit points or polygons."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        polygons, shapes = (
            [QgsProcessing.SourceType.TypeVectorPolygon],
            [QgsProcessing.SourceType.TypeVectorAnyGeometry],
        )
        self.add(
            QgsProcessingParameterFile("INPUT", tr("Result"), extension="gpkg"),
            QgsProcessingParameterString("TITLE", tr("Title"), optional=True),
            QgsProcessingParameterString("AUTHOR", tr("Author"), optional=True),
            QgsProcessingParameterString(
                "BEFORE_DATE", tr("Date of the before image"), optional=True
            ),
            QgsProcessingParameterString(
                "AFTER_DATE", tr("Date of the after image"), optional=True
            ),
            QgsProcessingParameterBoolean("ACCEPTED_ONLY", tr("Accepted changes only"), False),
            QgsProcessingParameterBoolean("OVERWRITE", tr("Replace an existing report"), False),
        )
        self.add(
            QgsProcessingParameterNumber("MIN_SCORE", tr("Minimum score"), DOUBLE, 0, False, 0, 1),
            QgsProcessingParameterNumber(
                "MAX_CARDS", tr("At most this many cards"), defaultValue=500, minValue=0
            ),
            QgsProcessingParameterEnum("SORT", tr("Sort by"), ["score", "area", "zone"], False, 0),
            QgsProcessingParameterFeatureSource("ZONES", tr("Zones"), polygons, optional=True),
            QgsProcessingParameterField(
                "ZONE_FIELD", tr("Field that names a zone"), None, "ZONES", optional=True
            ),
            QgsProcessingParameterBoolean("PER_ZONE", tr("One card for each zone"), False),
            QgsProcessingParameterFeatureSource(
                "KNOWN", tr("Known changes"), shapes, optional=True
            ),
            QgsProcessingParameterBoolean("HIDE_KNOWN", tr("List only what is not known"), False),
            advanced=True,
        )
        self.add(QgsProcessingParameterFileDestination("OUTPUT", tr("Report"), FORMATS))

    def work(self, values: Values, context: Any, feedback: Any) -> Values:
        with tempfile.TemporaryDirectory() as scratch, Engine() as engine:
            arguments = {
                "result": os.path.abspath(
                    self.parameterAsFile(values, "INPUT", context).partition("|")[0]
                ),
                "output": os.path.abspath(self.parameterAsFileOutput(values, "OUTPUT", context)),
                "max_cards": self.parameterAsInt(values, "MAX_CARDS", context),
                **{
                    name.lower(): self.saved_features(name, values, context, scratch)
                    for name in ("ZONES", "KNOWN")
                },
                **self.options(values, context, *_REPORT_OPTIONS),
            }
            done = engine.call("report", arguments, cancelled=feedback.isCanceled)
        for warning in done["warnings"]:
            feedback.pushWarning(warning)
        feedback.pushInfo(done["headline"])
        return {"OUTPUT": done["output"]}
