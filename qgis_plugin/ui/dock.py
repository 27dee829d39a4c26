"""The ChangeCap panel: run, review, and the engine's set-up."""

from __future__ import annotations

from pathlib import Path

from qgis import utils
from qgis.gui import QgsDockWidget
from qgis.PyQt.QtWidgets import QFrame, QScrollArea, QTabWidget

from ..core import installer
from ..core.common import tr
from ..core.engine import Engine
from ..core.tasks import Lane
from .engine_page import EnginePage
from .review_page import ReviewPage
from .run_page import RunPage

RUN, REVIEW, ENGINE = range(3)


class Dock(QgsDockWidget):
    def __init__(self) -> None:
        super().__init__("ChangeCap", utils.iface.mainWindow())
        self.setObjectName("ChangeCapDock")
        self.engine = Engine()  # for plans, clicks and word maps; each run has its own
        self.run_page = RunPage(self.engine)
        self.review_page = ReviewPage(self.engine)
        self.engine_page = EnginePage(self.engine)
        self.tabs = QTabWidget()
        pages = {
            tr("Run"): self.run_page,
            tr("Review"): self.review_page,
            tr("Engine"): self.engine_page,
        }
        for title, page in pages.items():
            scroller = QScrollArea()
            scroller.setWidgetResizable(True)
            scroller.setFrameShape(QFrame.Shape.NoFrame)
            scroller.setWidget(page)
            self.tabs.addTab(scroller, title)
        self.tabs.setMinimumWidth(380)
        self.setWidget(self.tabs)
        self.engine_page.changed.connect(self._follow_engine)
        self.run_page.finished.connect(self._review)
        self._follow_engine()

    def _follow_engine(self) -> None:
        ready = installer.is_ready()
        self.tabs.setTabEnabled(RUN, ready)
        self.tabs.setCurrentIndex(RUN if ready else ENGINE)

    def _review(self, path: Path) -> None:
        self.review_page.open(path)
        self.tabs.setCurrentIndex(REVIEW)

    def shut_down(self) -> None:
        self.run_page.shut_down()
        self.review_page.shut_down()
        for lane in self.findChildren(Lane):
            lane.shut_down()
        self.engine.close()
