"""The algorithms that show whether and with what the engine works: demo, doctor and models."""

from __future__ import annotations

import json

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputString,
    QgsProcessingParameterFolderDestination,
)

from ..core.common import UserError, tr
from ..core.engine.protocol import Verb
from ..core.models import terms_of
from .base import Algorithm, Values


class Demo(Algorithm):
    def displayName(self) -> str:
        return tr("Run the demo")

    def shortHelpString(self) -> str:
        return tr("Draws a synthetic pair into a folder, captions it and writes a report.")

    def initAlgorithm(self, config: object = None) -> None:
        self.add(QgsProcessingParameterFolderDestination("OUTPUT", tr("Folder")))
        self.addOutput(QgsProcessingOutputFile("RESULT", tr("Result")))

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        folder = str(self.output_path(values, context))
        done = self.call(Verb.DEMO, {"folder": folder}, feedback)
        return {"OUTPUT": folder, "RESULT": done["output"]}


class Doctor(Algorithm):
    def displayName(self) -> str:
        return tr("Check the engine")

    def shortHelpString(self) -> str:
        return tr("Lists versions, and proves the device with a real inference.")

    def initAlgorithm(self, config: object = None) -> None:
        self.addOutput(QgsProcessingOutputString("DEVICE", tr("Device")))

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        facts = self.call(Verb.DOCTOR, {}, feedback)
        for name, value in facts.items():
            if name not in ("event", "problems"):
                feedback.pushInfo(f"{name}: {value}")
        if facts["problems"]:
            raise UserError(" ".join(facts["problems"]))
        return {"DEVICE": facts["device"]}


class Models(Algorithm):
    def displayName(self) -> str:
        return tr("List the models")

    def shortHelpString(self) -> str:
        return tr("Lists the bundled models and your own, with their terms.")

    def initAlgorithm(self, config: object = None) -> None:
        self.addOutput(QgsProcessingOutputString("MODELS", tr("The models, as JSON")))

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        models = self.call(Verb.MODELS, {}, feedback)["models"]
        feedback.pushInfo(terms_of(models))
        return {"MODELS": json.dumps(models, ensure_ascii=False)}
