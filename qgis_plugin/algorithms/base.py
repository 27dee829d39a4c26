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
    QgsProcessingParameterNumber,
)
from qgis.PyQt.QtGui import QIcon

from ..core.areas import VectorInput
from ..core.common import Stopped, UserError, icon, tr
from ..core.engine import Engine
from ..core.protocol import Event, EventKind, Listener, Verb, percent_done

Values = dict[str, Any]
DOUBLE = QgsProcessingParameterNumber.Type.Double


@contextmanager
def processing_errors() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise QgsProcessingException(str(error)) from None
    except Stopped:
        raise QgsProcessingException(tr("Cancelled.")) from None


def relay_to(feedback: QgsProcessingFeedback) -> Listener:
    def relay(event: Event) -> None:
        if (percent := percent_done(event)) is not None:
            feedback.setProgress(percent)
        elif event["event"] == EventKind.WARNING:
            feedback.pushWarning(event["message"])
        elif event["event"] == EventKind.PLAN:
            feedback.pushInfo(
                tr("{tiles:,} tiles, {area_km2:,.2f} km², on {device}").format(**event)
            )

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

    def options(self, values: Values, context: QgsProcessingContext, *names: str) -> Values:
        """The named parameters as the engine's options, which have the same names in lower case."""
        readers: Values = {
            "boolean": self.parameterAsBool,
            "number": self.parameterAsDouble,
            "file": self.parameterAsFile,
        }
        options = {}
        for name in names:
            definition = self.parameterDefinition(name)
            if definition.type() == "enum":
                value = definition.options()[self.parameterAsEnum(values, name, context)]
            else:
                value = (readers.get(definition.type()) or self.parameterAsString)(
                    values, name, context
                )
            if definition.type() == "file" and os.path.exists(value):
                value = os.path.abspath(value)  # the engine has another working folder
            if value:
                options[name.lower()] = value
        return options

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
        """One request to an engine of its own. Each warning is shown once."""
        relay, shown = relay_to(feedback), set()

        def listen(event: Event) -> None:
            if event["event"] == EventKind.WARNING:
                shown.add(event["message"])
            relay(event)

        with Engine() as engine:
            done = engine.call(verb, arguments, listen, feedback.isCanceled)
        if feedback.isCanceled():
            raise Stopped
        for message in done.get("warnings", ()):
            if message not in shown:
                feedback.pushWarning(message)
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
