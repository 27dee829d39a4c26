"""changecap:install, for machines that run qgis_process and never see the dock."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
)

from ..core.common import tr
from ..core.installer import Installer
from .base import Algorithm, Values, relay_to


class Install(Algorithm):
    def displayName(self) -> str:
        return tr("Install the engine")

    def shortHelpString(self) -> str:
        return tr(
            "Builds the engine's Python environment in the QGIS profile, as the Install button "
            "does. A folder of wheels makes it work without a network."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        folder = QgsProcessingParameterFile.Behavior.Folder
        self.add(
            QgsProcessingParameterFile("PYTHON", tr("Python interpreter"), optional=True),
            QgsProcessingParameterFile("WHEELS", tr("Folder of wheels"), folder, optional=True),
            QgsProcessingParameterBoolean("GPU", tr("Use an NVIDIA GPU if there is one"), True),
        )
        self.addOutput(QgsProcessingOutputString("DEVICE", tr("Device")))

    def work(self, values: Values, context: Any, feedback: Any) -> Values:
        choices = {"gpu": False, **self.options(values, context, "PYTHON", "WHEELS", "GPU")}
        return {"DEVICE": Installer(relay_to(feedback), feedback.isCanceled, **choices)()}
