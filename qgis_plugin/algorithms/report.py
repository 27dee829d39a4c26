"""changecap:report."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
)

from ..core.common import tr
from ..core.engine.protocol import Verb
from ..core.files import file_of
from ..core.inputs.areas import VectorInput
from ..core.options import Option, options_of
from ..core.vector_sources import copy_name, file_behind, is_for_the_engine
from .base import Algorithm, Values
from .parameters import parameter_for

FORMATS = "HTML (*.html);;PDF (*.pdf);;Excel (*.xlsx);;CSV (*.csv);;GeoJSON (*.geojson)"
_IN_SIGHT = (
    "overwrite title author before_date after_date units accepted_only zones zone_field "
    "zone_columns per_zone known known_types known_statuses hide_known choices"
).split()
_VECTORS = ("ZONES", "KNOWN", "REGISTER")


def _parameter(keyword: str, option: Option) -> QgsProcessingParameterDefinition:
    name = keyword.upper()
    if name == "KNOWN":  # a table without geometry will do
        kinds = [QgsProcessing.SourceType.TypeVector]
        return QgsProcessingParameterFeatureSource(name, option.label, kinds, optional=True)
    if name in ("ZONE_FIELD", "ZONE_COLUMNS"):
        several = name == "ZONE_COLUMNS"
        return QgsProcessingParameterField(
            name, option.label, None, "ZONES", allowMultiple=several, optional=True
        )
    if name == "SAVE_CHOICES":
        return QgsProcessingParameterFileDestination(
            name, option.label, "JSON (*.json)", optional=True, createByDefault=False
        )
    if name == "PAPER":
        return QgsProcessingParameterEnum(name, option.label, list(option.choices), optional=True)
    return parameter_for(keyword, option)


class Report(Algorithm):
    def displayName(self) -> str:
        return tr("Write a report")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a result as an HTML or PDF report, or as a table. What reviewers rejected is "
            "left out, and what they drew is included.\n"
            "Parcels, or zones such as wards, get their own sums and a layer beside the report. "
            "Permits may be points, polygons, or a CSV or Excel table with coordinates or just "
            "parcel numbers or addresses. Separate the types or statuses that count with commas. "
            "The log says which column was taken for what, and what became of each row."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add(QgsProcessingParameterFile("INPUT", tr("Result"), extension="gpkg"))
        for keyword, option in options_of(Verb.REPORT).items():
            self.add(_parameter(keyword, option), advanced=keyword not in _IN_SIGHT)
        self.add(QgsProcessingParameterFileDestination("OUTPUT", tr("Report"), FORMATS))

    def checkParameterValues(
        self, values: Values, context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """QGIS would refuse some files that the engine reads."""
        rest = {
            name: value
            for name, value in values.items()
            if not (name in _VECTORS and is_for_the_engine(value))
        }
        accepted, message = super().checkParameterValues(rest, context)
        return accepted, message

    def _file(
        self, name: str, values: Values, context: QgsProcessingContext, scratch: str
    ) -> str | None:
        value = values.get(name)
        if isinstance(value, str) and is_for_the_engine(value):
            return os.path.abspath(value)
        source = self.features(name, values, context)
        if source is None:
            return None
        if not isinstance(value, QgsProcessingFeatureSourceDefinition):  # which may be a selection
            layer = self.parameterAsVectorLayer(values, name, context)
            if layer is not None and (path := file_behind(layer)):
                return os.path.abspath(path)
        Path(scratch, name).mkdir()
        return VectorInput(source).save(Path(scratch, name, copy_name(source.sourceName())))

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        arguments = self.options_of(Verb.REPORT, values, context)
        arguments["zone_columns"] = ",".join(
            self.parameterAsFields(values, "ZONE_COLUMNS", context)
        )
        for name, option in options_of(Verb.REPORT).items():
            if option.kind == "text" and isinstance(values.get(name.upper()), list):
                arguments[name] = values[name.upper()]
        if values.get("SAVE_CHOICES"):
            path = self.parameterAsFileOutput(values, "SAVE_CHOICES", context)
            arguments["save_choices"] = os.path.abspath(path)
        if not self.parameterAsString(values, "PAPER", context):
            del arguments["paper"]
        for name in ("BEFORE", "AFTER"):
            if layer := self.parameterAsRasterLayer(values, name, context):
                arguments[name.lower()] = os.path.abspath(file_of(layer))
        result = self.parameterAsFile(values, "INPUT", context).partition("|")[0]
        arguments["result"] = os.path.abspath(result)
        arguments["output"] = str(self.output_path(values, context))
        with tempfile.TemporaryDirectory() as scratch:
            for name in _VECTORS:
                arguments[name.lower()] = self._file(name, values, context, scratch)
            done = self.call(Verb.REPORT, arguments, feedback)
        for label, text in done["input_facts"]:
            feedback.pushInfo(f"{label}: {text}")
        feedback.pushInfo(done["headline"])
        return {"OUTPUT": done["output"], "SAVE_CHOICES": arguments.get("save_choices")}
