"""A Processing parameter for each of the engine's options. Its id is the keyword in upper case."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..core.options import Option, in_control_words

DOUBLE = QgsProcessingParameterNumber.Type.Double
INTEGER = QgsProcessingParameterNumber.Type.Integer
FOLDER = QgsProcessingParameterFile.Behavior.Folder
POLYGONS = [QgsProcessing.SourceType.TypeVectorPolygon]


def _number(name: str, option: Option) -> QgsProcessingParameterNumber:
    kind = INTEGER if option.kind == "integer" else DOUBLE
    parameter = QgsProcessingParameterNumber(name, option.label, kind, option.default, True)
    if option.positive or option.minimum is not None:
        parameter.setMinimum(option.minimum or 0)
    if option.maximum is not None:
        parameter.setMaximum(option.maximum)
    return parameter


def _by_kind(name: str, option: Option) -> QgsProcessingParameterDefinition:
    label = option.label
    if option.kind == "flag":
        return QgsProcessingParameterBoolean(name, label, bool(option.default))
    if option.kind in ("number", "integer"):
        return _number(name, option)
    if option.kind == "choice":
        default = option.choices.index(str(option.default))
        return QgsProcessingParameterEnum(name, label, list(option.choices), False, default)
    if option.kind == "shapes":
        return QgsProcessingParameterFeatureSource(name, label, POLYGONS, optional=True)
    if option.kind == "raster":
        return QgsProcessingParameterRasterLayer(name, label, optional=True)
    if option.kind == "model" or option.metavar == "FOLDER":
        return QgsProcessingParameterFile(name, label, FOLDER, optional=True)
    if option.kind in ("file", "files"):
        return QgsProcessingParameterFile(name, label, optional=True)
    if option.kind == "crs":
        return QgsProcessingParameterCrs(name, label, optional=True)
    return QgsProcessingParameterString(name, label, option.default or None, optional=True)


def parameter_for(keyword: str, option: Option) -> QgsProcessingParameterDefinition:
    parameter = _by_kind(keyword.upper(), option)
    parameter.setHelp(in_control_words(option.help))
    return parameter
