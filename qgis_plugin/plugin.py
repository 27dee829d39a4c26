"""Adds the panel and the Processing provider to QGIS, and takes them away again."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis import utils
from qgis.core import QgsApplication, QgsSettings
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, Qt, QTranslator

from .core.common import ROOT, icon, tr

if TYPE_CHECKING:
    from qgis.PyQt.QtWidgets import QAction

    from .algorithms.provider import Provider
    from .ui.panel import Panel


class ChangeCapPlugin:
    def __init__(self) -> None:
        self.provider: Provider | None = None
        self.action: QAction | None = None
        self.panel: Panel | None = None
        self._translator = QTranslator()
        language = QgsSettings().value("locale/userLocale", "", str)
        if self._translator.load(f"changecap_{language}", str(ROOT / "resources" / "i18n")):
            QCoreApplication.installTranslator(self._translator)

    def initProcessing(self) -> None:
        from .algorithms.provider import Provider  # its titles are translated as it loads

        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from .ui.panel import Panel

        self.initProcessing()
        self.panel = Panel()
        utils.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.action = self.panel.toggleViewAction()
        self.action.setIcon(icon())
        self.action.setToolTip(tr("ChangeCap: caption what changed between two images"))
        utils.iface.addToolBarIcon(self.action)
        utils.iface.addPluginToRasterMenu("ChangeCap", self.action)

    def unload(self) -> None:
        if self.panel is not None:
            utils.iface.removePluginRasterMenu("ChangeCap", self.action)
            utils.iface.removeToolBarIcon(self.action)
            self.panel.shut_down()
            utils.iface.removeDockWidget(self.panel)
            sip.delete(self.panel)
        if self.provider is not None and not sip.isdeleted(self.provider):
            QgsApplication.processingRegistry().removeProvider(self.provider)
        QCoreApplication.removeTranslator(self._translator)
        self.panel = self.action = self.provider = None
