"""What the algorithms share: engine events as feedback, and errors as Processing's own."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterNumber,
)

from ..core.common import Event, Stopped, UserError, icon, tr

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


def relay_to(feedback: Any) -> Callable[[Event], None]:
    def relay(event: Event) -> None:
        if event["event"] == "progress" and event["stage"] != "writing":
            feedback.setProgress(100 * event["done"] / event["total"])
        elif event["event"] == "warning":
            feedback.pushWarning(event["message"])
        elif event["event"] == "plan":
            feedback.pushInfo(
                tr("{tiles:,} tiles, {area_km2:,.2f} km², on {device}").format(**event)
            )

    return relay


class Algorithm(QgsProcessingAlgorithm):
    def name(self) -> str:
        return type(self).__name__.lower()

    def createInstance(self) -> Algorithm:
        return type(self)()

    def icon(self) -> Any:
        return icon()

    def add(self, *parameters: Any, advanced: bool = False) -> None:
        for parameter in parameters:
            if advanced:
                parameter.setFlags(
                    parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced
                )
            self.addParameter(parameter)

    def options(self, values: Values, context: Any, *names: str) -> Values:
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

    def processAlgorithm(self, values: Values, context: Any, feedback: Any) -> Values:
        with processing_errors():
            return self.work(values, context, feedback)

    def work(self, values: Values, context: Any, feedback: Any) -> Values:
        raise NotImplementedError
