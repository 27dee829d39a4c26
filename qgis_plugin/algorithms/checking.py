"""The algorithms that show whether and with what the engine works: demo, doctor and models."""

from __future__ import annotations

import json

from qgis.core import (
    QgsProcessingOutputFile,
    QgsProcessingOutputString,
    QgsProcessingParameterFolderDestination,
)

from ..core.common import UserError, tr
from ..core.engine.protocol import Verb
from ..core.models import terms_of
from .base import Algorithm, Given, Values


class Demo(Algorithm):
    title = tr("Run the demo")
    about = tr("Draws a synthetic pair into a folder, captions it and writes a report.")

    def initAlgorithm(self, config: object = None) -> None:
        self.add(QgsProcessingParameterFolderDestination("OUTPUT", tr("Folder")))
        self.addOutput(QgsProcessingOutputFile("RESULT", tr("Result")))

    def work(self, given: Given) -> Values:
        folder = str(given.output)
        done = given.call(Verb.DEMO, {"folder": folder})
        return {"OUTPUT": folder, "RESULT": done["output"]}


class Doctor(Algorithm):
    title = tr("Check the engine")
    about = tr("Lists versions, and proves the device with a real inference.")

    def initAlgorithm(self, config: object = None) -> None:
        self.addOutput(QgsProcessingOutputString("DEVICE", tr("Device")))

    def work(self, given: Given) -> Values:
        facts = given.call(Verb.DOCTOR, {})
        for name, value in facts.items():
            if name not in ("event", "problems"):
                given.feedback.pushInfo(f"{name}: {value}")
        if facts["problems"]:
            raise UserError(" ".join(facts["problems"]))
        return {"DEVICE": facts["device"]}


class Models(Algorithm):
    title = tr("List the models")
    about = tr("Lists the bundled models and your own, with their terms.")

    def initAlgorithm(self, config: object = None) -> None:
        self.addOutput(QgsProcessingOutputString("MODELS", tr("The models, as JSON")))

    def work(self, given: Given) -> Values:
        models = given.call(Verb.MODELS, {})["models"]
        given.feedback.pushInfo(terms_of(models))
        return {"MODELS": json.dumps(models, ensure_ascii=False)}
