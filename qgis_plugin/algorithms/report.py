"""changecap:report."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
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
from .base import Algorithm, Given, Values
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
    title = tr("Write a report")
    about = tr(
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
        return super().checkParameterValues(rest, context)

    def _file(self, name: str, given: Given, scratch: str) -> str | None:
        value = given.values.get(name)
        if isinstance(value, str) and is_for_the_engine(value):
            return os.path.abspath(value)
        source = given.features(name)
        if source is None:
            return None
        if not isinstance(value, QgsProcessingFeatureSourceDefinition):  # which may be a selection
            layer = given.read(self.parameterAsVectorLayer, name)
            if layer is not None and (path := file_behind(layer)):
                return os.path.abspath(path)
        Path(scratch, name).mkdir()
        return VectorInput(source).save(Path(scratch, name, copy_name(source.sourceName())))

    def work(self, given: Given) -> Values:
        arguments = given.options_of(Verb.REPORT)
        arguments["zone_columns"] = ",".join(given.read(self.parameterAsFields, "ZONE_COLUMNS"))
        for name, option in options_of(Verb.REPORT).items():
            if option.kind == "text" and isinstance(given.values.get(name.upper()), list):
                arguments[name] = given.values[name.upper()]
        if given.values.get("SAVE_CHOICES"):
            path = given.read(self.parameterAsFileOutput, "SAVE_CHOICES")
            arguments["save_choices"] = os.path.abspath(path)
        if not given.read(self.parameterAsString, "PAPER"):
            del arguments["paper"]
        for name in ("BEFORE", "AFTER"):
            if layer := given.raster(name):
                arguments[name.lower()] = os.path.abspath(file_of(layer))
        arguments["result"] = given.result()
        arguments["output"] = str(given.output)
        with tempfile.TemporaryDirectory() as scratch:
            for name in _VECTORS:
                arguments[name.lower()] = self._file(name, given, scratch)
            done = given.call(Verb.REPORT, arguments)
        for label, text in done["input_facts"]:
            given.feedback.pushInfo(f"{label}: {text}")
        given.feedback.pushInfo(done["headline"])
        return {"OUTPUT": done["output"], "SAVE_CHOICES": arguments.get("save_choices")}
