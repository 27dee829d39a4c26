"""changecap:install, for machines that run qgis_process and never see the panel."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
)

from ..core.common import tr
from ..core.engine.installer import Installer
from .base import Algorithm, Given, Values


class Install(Algorithm):
    title = tr("Install the engine")
    about = tr(
        "Builds the engine's Python environment in the QGIS profile, as the Install button "
        "does. A folder of wheels makes it work without a network."
    )

    def initAlgorithm(self, config: Values | None = None) -> None:
        folder = QgsProcessingParameterFile.Behavior.Folder
        self.add(
            QgsProcessingParameterFile("PYTHON", tr("Python interpreter"), optional=True),
            QgsProcessingParameterFile("WHEELS", tr("Folder of wheels"), folder, optional=True),
            QgsProcessingParameterBoolean("GPU", tr("Use a GPU if there is one"), True),
        )
        self.addOutput(QgsProcessingOutputString("DEVICE", tr("Device")))

    def work(self, given: Given) -> Values:
        choices = given.options("PYTHON", "WHEELS", "GPU")
        return {"DEVICE": Installer(given.relay, given.feedback.isCanceled, **choices)()}
