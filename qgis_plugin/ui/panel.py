"""The ChangeCap panel: run, review, train, and the engine's set-up."""

from __future__ import annotations

from pathlib import Path

from qgis import utils
from qgis.gui import QgsDockWidget
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QDockWidget, QFrame, QScrollArea, QTabWidget

from ..core.common import tr
from ..core.engine import installer
from ..core.engine.client import Engine
from ..core.tasks import TaskRunner, delayed
from .engine_page import EnginePage
from .review_page import ReviewPage
from .run_page import RunPage
from .train_page import TrainPage
from .view_bar import ViewBar

RUN, REVIEW, TRAIN, ENGINE = range(4)
_REVIEWS_SHARE_OF_WINDOW = 0.47
_SIDES = {Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea}


class Panel(QgsDockWidget):
    def __init__(self) -> None:
        super().__init__("ChangeCap", utils.iface.mainWindow())
        self.setObjectName("ChangeCapDock")
        self.engine = Engine()  # for plans, clicks and word maps; each run has its own
        self.run_page = RunPage(self.engine)
        self.review_page = ReviewPage(self.engine)
        self.train_page = TrainPage(self.engine)
        self.engine_page = EnginePage(self.engine)
        self.view_bar = ViewBar(utils.iface.mapCanvas(), self.review_page.session)
        self.toggleViewAction().toggled.connect(self.view_bar.set_wanted)
        self.tabs = QTabWidget()
        pages = {
            tr("Run"): self.run_page,
            tr("Review"): self.review_page,
            tr("Train"): self.train_page,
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
        self.train_page.model_chosen.connect(self._use_model)
        self._has_review_width, self._other_width = False, 0
        self._fitting = delayed(self, self._fit_width)
        session = self.review_page.session
        for signal in (self.tabs.currentChanged, self.visibilityChanged, session.opened):
            signal.connect(self._fit_soon)
        self._follow_engine()

    def _fit_soon(self) -> None:
        self._fitting.start(0)  # after Qt has laid the window out

    def _fit_width(self) -> None:
        """A review starts wide. It and the other tabs each keep the width that they last had."""
        has_pictures = self._has_review_width or self.review_page.path is not None
        is_reviewing = self.tabs.currentIndex() == REVIEW and has_pictures
        if is_reviewing == self._has_review_width or self.isFloating() or not self.isVisible():
            return
        share = int(_REVIEWS_SHARE_OF_WINDOW * utils.iface.mainWindow().width())
        wanted = self._other_width or max(share, self.width())
        self._has_review_width, self._other_width = is_reviewing, self.width()
        self._set_width(wanted)

    def _set_width(self, width: int) -> None:
        """Qt would take the room from the panels across the map, unless they are named too."""
        window = utils.iface.mainWindow()
        across = _SIDES - {window.dockWidgetArea(self)}
        others = [
            other
            for other in window.findChildren(QDockWidget)
            if other.isVisible()
            and not other.isFloating()
            and window.dockWidgetArea(other) in across
        ]
        widths = [width, *(other.width() for other in others)]
        window.resizeDocks([self, *others], widths, Qt.Orientation.Horizontal)

    def _follow_engine(self) -> None:
        ready = installer.is_ready()
        self.tabs.setTabEnabled(RUN, ready)
        self.tabs.setTabEnabled(TRAIN, ready)
        self.tabs.setCurrentIndex(RUN if ready else ENGINE)

    def _review(self, path: Path, is_demo: bool) -> None:
        self.review_page.open(path)
        if not is_demo:  # Review zooms in, and a newcomer should first see the whole map
            self.tabs.setCurrentIndex(REVIEW)

    def _use_model(self, folder: Path) -> None:
        self.run_page.form.choose_model(folder)
        self.tabs.setCurrentIndex(RUN)

    def shut_down(self) -> None:
        sip.delete(self.view_bar)
        self.train_page.shut_down()
        self.run_page.shut_down()
        self.review_page.shut_down()
        for runner in self.findChildren(TaskRunner):
            runner.shut_down()
        self.engine.close()
