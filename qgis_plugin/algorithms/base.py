"""What the algorithms share: engine events as feedback, and errors as Processing's own."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
)
from qgis.PyQt.QtGui import QIcon

from ..core.common import Stopped, UserError, icon, tr
from ..core.engine.client import Engine
from ..core.engine.protocol import Event, EventKind, Listener, Verb, percent_done, warning
from ..core.inputs.areas import Area, VectorInput, crs_text
from ..core.models import terms_of
from ..core.options import options_of
from .parameters import DOUBLE, parameter_for

Values = dict[str, Any]


@contextmanager
def processing_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise QgsProcessingException(str(error)) from None
    except Stopped:
        raise QgsProcessingException(tr("Cancelled.")) from None


def relay_to(feedback: QgsProcessingFeedback) -> Listener:
    warned = set()

    def relay(event: Event) -> None:
        if (percent := percent_done(event)) is not None:
            feedback.setProgress(percent)
        elif event["event"] == EventKind.WARNING and event["message"] not in warned:
            warned.add(event["message"])
            feedback.pushWarning(event["message"])
        elif event["event"] == EventKind.PLAN:
            feedback.pushInfo(
                tr("{tiles:,} tiles, {area_km2:,.2f} km², on {device}").format(**event)
            )
            feedback.pushInfo(terms_of(event["models"]))

    return relay


class Algorithm(QgsProcessingAlgorithm):
    def name(self) -> str:
        return type(self).__name__.lower()

    def createInstance(self) -> Algorithm:
        return type(self)()

    def icon(self) -> QIcon:
        return icon()

    def add(self, *parameters: QgsProcessingParameterDefinition, advanced: bool = False) -> None:
        for parameter in parameters:
            if advanced:
                parameter.setFlags(
                    parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced
                )
            self.addParameter(parameter)

    def add_options(self, verb: Verb, *skipped: str) -> None:
        """A parameter for each of the verb's options, but for those `skipped`."""
        for keyword, option in options_of(verb).items():
            if keyword not in skipped:
                self.add(parameter_for(keyword, option), advanced=option.advanced)

    def _value(self, name: str, values: Values, context: QgsProcessingContext) -> object:
        definition = self.parameterDefinition(name)
        if definition.type() == "boolean":
            return self.parameterAsBool(values, name, context)
        if definition.type() == "enum":
            return definition.options()[self.parameterAsEnum(values, name, context)]
        if definition.type() == "crs":
            return crs_text(self.parameterAsCrs(values, name, context))
        if definition.type() == "file":
            path = self.parameterAsFile(values, name, context)
            return os.path.abspath(path) if os.path.exists(path) else path  # or a model's name
        text = self.parameterAsString(values, name, context)
        if definition.type() == "number" and text:
            read = (
                self.parameterAsDouble if definition.dataType() == DOUBLE else self.parameterAsInt
            )
            return read(values, name, context)
        return text

    def options(self, values: Values, context: QgsProcessingContext, *names: str) -> Values:
        """The named parameters that have a value, as keywords: the same names in lower case."""
        found = {name.lower(): self._value(name, values, context) for name in names}
        return {keyword: value for keyword, value in found.items() if value != ""}

    def options_of(self, verb: Verb, values: Values, context: QgsProcessingContext) -> Values:
        """What was given for the parameters of `add_options`, but for layers."""
        table = options_of(verb)
        names = [
            keyword.upper()
            for keyword, option in table.items()
            if option.kind not in ("shapes", "raster") and self.parameterDefinition(keyword.upper())
        ]
        given = self.options(values, context, *names)
        # An empty number box of Processing's gives 0.
        return {name: one for name, one in given.items() if one or not table[name].positive}

    def paths(self, name: str, values: Values, context: QgsProcessingContext) -> list[str]:
        """Of a parameter for several files, each of which may be given as one of its layers."""
        listed = self.parameterAsFileList(values, name, context) if values.get(name) else []
        return [os.path.abspath(path.partition("|")[0]) for path in listed if path]

    def output_path(self, values: Values, context: QgsProcessingContext) -> Path:
        """Absolute, since the engine has another working folder."""
        return Path(self.parameterAsFileOutput(values, "OUTPUT", context)).absolute()

    def area(self, name: str, values: Values, context: QgsProcessingContext) -> Area | None:
        source = self.features(name, values, context)
        return None if source is None else Area.of_source(source)

    def features(
        self, name: str, values: Values, context: QgsProcessingContext
    ) -> QgsProcessingFeatureSource | None:
        """None only where the parameter was left empty."""
        source = self.parameterAsSource(values, name, context)
        if source is None and values.get(name):
            raise UserError(self.invalidSourceError(values, name))
        return source

    def saved_features(
        self, name: str, values: Values, context: QgsProcessingContext, folder: str
    ) -> str | None:
        """Any provider's features, or their selection, as a file in `folder`."""
        source = self.features(name, values, context)
        if source is None:
            return None
        return VectorInput(source).save(Path(folder, f"{name.lower()}.gpkg"))

    def call(self, verb: Verb, arguments: Values, feedback: QgsProcessingFeedback) -> Event:
        """One request to an engine of its own."""
        relay = relay_to(feedback)
        with Engine() as engine:
            done = engine.call(verb, arguments, relay, feedback.isCanceled)
        if feedback.isCanceled():
            raise Stopped
        for message in done.get("warnings", ()):
            relay(warning(message))
        return done

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        with processing_errors():
            return self.work(values, context, feedback)

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        raise NotImplementedError
