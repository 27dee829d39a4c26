"""What the algorithms share: engine events as feedback, and errors as Processing's own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFileDestination,
    QgsRasterLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..core.common import Stopped, UserError, icon, tr
from ..core.engine.client import Engine, concluded
from ..core.engine.protocol import Event, EventKind, Listener, Verb, percent_done
from ..core.inputs.areas import Area, crs_text
from ..core.layers import load_result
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


class Given:
    """What an algorithm was started with, read by the ids of its parameters."""

    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        values: Values,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        self.algorithm, self.values, self.context = algorithm, values, context
        self.feedback, self.relay = feedback, relay_to(feedback)

    def read(self, reader: Callable[..., Any], name: str) -> Any:
        """`reader` is one of the algorithm's `parameterAs…` methods."""
        return reader(self.values, name, self.context)

    def _value(self, name: str) -> object:
        algorithm, definition = self.algorithm, self.algorithm.parameterDefinition(name)
        if definition.type() == "boolean":
            return self.read(algorithm.parameterAsBool, name)
        if definition.type() == "enum":
            return definition.options()[self.read(algorithm.parameterAsEnum, name)]
        if definition.type() == "crs":
            return crs_text(self.read(algorithm.parameterAsCrs, name))
        if definition.type() == "file":
            path = self.read(algorithm.parameterAsFile, name)
            return os.path.abspath(path) if os.path.exists(path) else path  # or a model's name
        text = self.read(algorithm.parameterAsString, name)
        if definition.type() != "number" or not text:
            return text
        if definition.dataType() == DOUBLE:
            return self.read(algorithm.parameterAsDouble, name)
        return self.read(algorithm.parameterAsInt, name)

    def options(self, *names: str) -> Values:
        """The named parameters that have a value, as keywords: the same names in lower case."""
        found = {name.lower(): self._value(name) for name in names}
        return {keyword: value for keyword, value in found.items() if value != ""}

    def options_of(self, verb: Verb) -> Values:
        """What was given for the parameters of `add_options`, but for layers."""
        table, defined = options_of(verb), self.algorithm.parameterDefinition
        names = [
            keyword.upper()
            for keyword, option in table.items()
            if option.kind not in ("shapes", "raster") and defined(keyword.upper())
        ]
        given = self.options(*names)
        # An empty number box of Processing's gives 0.
        return {name: one for name, one in given.items() if one or not table[name].positive}

    def result(self) -> str:
        """The file of `INPUT`, which may be given as one of its layers."""
        return os.path.abspath(self.read(self.algorithm.parameterAsFile, "INPUT").partition("|")[0])

    def results(self) -> list[str]:
        """The same, where `INPUT` takes several."""
        if not self.values.get("INPUT"):
            return []
        listed = self.read(self.algorithm.parameterAsFileList, "INPUT")
        return [os.path.abspath(path.partition("|")[0]) for path in listed if path]

    @cached_property
    def output(self) -> Path:
        """Absolute, since the engine has another working folder. A temporary one is named once."""
        return Path(self.read(self.algorithm.parameterAsFileOutput, "OUTPUT")).absolute()

    def raster(self, name: str) -> QgsRasterLayer | None:
        return self.read(self.algorithm.parameterAsRasterLayer, name)

    def area(self, name: str) -> Area | None:
        source = self.features(name)
        return None if source is None else Area.of_source(source)

    def features(self, name: str) -> QgsProcessingFeatureSource | None:
        """None only where the parameter was left empty."""
        source = self.read(self.algorithm.parameterAsSource, name)
        if source is None and self.values.get(name):
            raise UserError(self.algorithm.invalidSourceError(self.values, name))
        return source

    def call(self, verb: Verb, arguments: Values) -> Event:
        """One request to an engine of its own."""
        with Engine() as engine:
            done = engine.call(verb, arguments, self.relay, self.feedback.isCanceled)
        return concluded(done, self.relay, self.feedback.isCanceled)


class Algorithm(QgsProcessingAlgorithm):
    """Each has a `title` and an `about`, and does its `work`, which may run on any thread."""

    title: str
    about: str
    _result_to_load: Path | None = None

    def name(self) -> str:
        return type(self).__name__.lower()

    def displayName(self) -> str:
        return self.title

    def shortHelpString(self) -> str:
        return self.about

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

    def add_result(self) -> None:
        self.add(
            QgsProcessingParameterBoolean("LOAD", tr("Add the styled layers to the project"), True),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Result"), "GeoPackage (*.gpkg)"),
        )

    def read_layers(self, given: Given) -> None:
        """Runs before `work` and on the main thread, where layers may be read."""

    def work(self, given: Given) -> Values:
        raise NotImplementedError

    def prepareAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        given = Given(self, values, context, feedback)
        can_load = utils.iface is not None and self.parameterDefinition("LOAD")
        if can_load and given.read(self.parameterAsBool, "LOAD"):
            self._result_to_load = given.output
        with processing_errors():
            self.read_layers(given)
        return True

    def processAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        with processing_errors():
            return self.work(Given(self, values, context, feedback))

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        if self._result_to_load:
            with processing_errors():
                load_result(self._result_to_load)
        return {}
