"""Walks through a result's changed tiles, or audits its unchanged ones."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import QgsProject
from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QCheckBox, QFileDialog, QSlider, QVBoxLayout, QWidget

from ..core import layers
from ..core.common import UserError, tr
from ..core.engine import Engine
from ..core.requests import moved, same_file
from ..core.reviews import ReviewBook, Row, matches
from .overlays import BLUE, Comparison, Outline
from .report_button import ReportButton
from .tile_list import TileList
from .tile_viewer import TileViewer
from .verdict_panel import VerdictPanel
from .widgets import Messages, button, choice, label, row

_TYPING_MS = 200


def _slider(value: int, tip: str) -> Any:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setRange(0, 100)
    slider.setValue(value)
    slider.setToolTip(tip)
    return slider


class ReviewPage(QWidget):
    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.canvas, self.messages = utils.iface.mapCanvas(), Messages()
        self.book: ReviewBook | None = None
        self.outline, self.comparison = Outline(self.canvas, BLUE, 3), Comparison(self.canvas, self)
        self.results = choice({})
        self.report_button = ReportButton(
            self.messages, lambda: self.book.path if self.book else None
        )
        self.search, self.least_score = QgsFilterLineEdit(), _slider(0, tr("Minimum score"))
        self.search.setPlaceholderText(tr("Search captions"))
        self.search.setShowSearchIcon(True)
        self.score_text, self.audit, self.tally = label("≥ 0.00"), QCheckBox(tr("Audit")), label()
        self.score_text.setWordWrap(False)
        self.audit.setToolTip(
            tr("Deal out random unchanged tiles, to estimate how many changes were missed")
        )
        self.viewer = TileViewer(engine)
        self.verdicts = VerdictPanel(self.viewer)
        self.list = TileList(self.verdicts.keys())
        self.compare = choice(
            {
                "": tr("Map as it is"),
                "swipe": tr("Swipe the dates"),
                "flicker": tr("Flicker the dates"),
            }
        )
        self.swipe = _slider(50, tr("Before is on the left"))
        opener = button("", self._browse, "mActionFileOpen", tr("Open a result"))
        layout = QVBoxLayout(self)
        layout.addWidget(row(self.results, opener, self.report_button, stretch=0))
        layout.addWidget(row(self.search, self.least_score, self.score_text, self.audit, stretch=0))
        layout.addWidget(self.list, 2)
        layout.addWidget(self.tally)
        layout.addWidget(self.viewer, 3)
        layout.addWidget(self.verdicts)
        layout.addWidget(row(self.compare, self.swipe))
        self._typing = QTimer(self)
        self._typing.setSingleShot(True)
        self._connect()
        self._list_results()

    def _connect(self) -> None:
        self._typing.timeout.connect(self._filter)
        self.search.textChanged.connect(self._filter_soon)
        self.least_score.valueChanged.connect(self._filter_soon)
        self.audit.toggled.connect(self._restart)
        self.results.activated.connect(self._use_chosen)
        self.list.horizontalHeader().sortIndicatorChanged.connect(self._fill)
        self.list.selectionModel().currentRowChanged.connect(self._show_current)
        self.verdicts.saved.connect(self._after_decision)
        self.verdicts.wants_next.connect(self._next)
        self.verdicts.wants_tile.connect(self._go_to)
        self.verdicts.failed.connect(self.messages.error)
        for field in (self.verdicts.caption, self.verdicts.note, self.search):
            field.returnPressed.connect(self.list.setFocus)
        self.viewer.explaining.failed.connect(self.messages.warning)
        self.compare.currentIndexChanged.connect(self._compare)
        self.swipe.valueChanged.connect(lambda percent: self.comparison.set_share(percent / 100))
        QgsProject.instance().layersAdded.connect(self._list_results)
        QgsProject.instance().layersRemoved.connect(self._list_results)

    @property
    def path(self) -> Path | None:
        return self.book.path if self.book else None

    def _browse(self) -> None:
        if path := QFileDialog.getOpenFileName(
            self, tr("Open a result"), "", "GeoPackage (*.gpkg)"
        )[0]:
            self.open(Path(path))

    def open(self, path: Path) -> None:
        try:
            layers.load_result(path)
        except UserError as error:
            self.messages.error(error)
            return
        for index in range(self.results.count()):
            if same_file(self.results.itemData(index), path):
                self.results.setCurrentIndex(index)
        self._use_chosen()

    def _list_results(self) -> None:
        self.results.clear()
        for path in layers.loaded_results():
            self.results.addItem(path.stem, str(path))
        self.results.setCurrentIndex(
            max(0, self.results.findData(str(self.book.path) if self.book else ""))
        )
        self._use_chosen()

    def _use_chosen(self) -> None:
        path = self.results.currentData()
        if self.book and path == str(self.book.path):
            return
        self.verdicts.save_text()
        self.compare.setCurrentIndex(0)
        self.book = None
        try:
            self.book = ReviewBook(Path(path)) if path else None
        except UserError as error:
            self.messages.error(error)
        self.viewer.use(self.book)
        self.report_button.setEnabled(self.book is not None)
        self.swipe.setEnabled(False)
        self.list.tiles.show([])
        self._restart()
        if self.book:  # a saved project may hold the filter of its day
            self.book.filter_map(*self._terms(), only_own=True)

    def _terms(self) -> tuple[list[str], float]:
        return self.search.text().lower().split(), self.least_score.value() / 100

    def _filter_soon(self) -> None:
        self.score_text.setText(f"≥ {self._terms()[1]:.2f}")
        self._typing.start(_TYPING_MS)

    def _filter(self) -> None:
        self._fill()
        if self.book:
            self.book.filter_map(*self._terms())

    def _restart(self) -> None:
        self._fill()
        if self.audit.isChecked():
            self._next()

    def _fill(self) -> None:
        current, rows = self.list.current(), []
        if self.book and self.audit.isChecked():
            rows = self.book.audited[::-1]
        elif self.book:
            terms = self._terms()
            rows = self.list.in_order([tile for tile in self.book.changed if matches(tile, *terms)])
        self.list.tiles.show(rows)
        self.list.choose(current)
        if self.list.current() is None:
            self._show_current()
        self._count()

    def _count(self) -> None:
        if not self.book:
            self.tally.setText(tr("Run ChangeCap, or open a result."))
        elif self.audit.isChecked():
            self.tally.setText(self.book.audit_text())
        else:
            reviewed = sum(bool(tile["review"]) for tile in self.book.changed)
            text = tr("{0:,} of {1:,} changed tiles listed, {2:,} reviewed")
            self.tally.setText(
                text.format(len(self.list.tiles.rows), len(self.book.changed), reviewed)
            )
        self.tally.setToolTip("\n".join(self.book.run["warnings"]) if self.book else "")

    def _after_decision(self) -> None:
        self.list.viewport().update()
        self.list.setFocus()
        self._count()

    def _next(self) -> None:
        if self.book and self.audit.isChecked():
            if tile := self.book.deal():
                self._go_to(tile)
        else:
            self.list.selectRow(self.list.currentIndex().row() + 1)
        self.list.setFocus()

    def _go_to(self, tile: Row) -> None:
        self._fill()
        self.list.choose(tile)
        self._show_current()

    def _show_current(self) -> None:
        self.verdicts.save_text()
        tile = self.list.current()
        self.viewer.show_tile(tile)
        self.verdicts.show_tile()
        self.outline.clear()
        if self.book and tile:
            shape, crs = self.book.shape("tiles", tile), self.book.layers["tiles"].crs()
            self.outline.add(shape, crs)
            extent = moved(shape.boundingBox(), crs, self.canvas.mapSettings().destinationCrs())
            extent.scale(2.2)
            self.canvas.setExtent(extent)
            self.canvas.refresh()

    def _compare(self) -> None:
        mode = self.compare.currentData()
        self.swipe.setEnabled(mode == "swipe")
        self.comparison.set_share(self.swipe.value() / 100)
        stacks = (
            [[self.book.layers["changes"], date] for date in self.viewer.dates]
            if self.book and mode
            else []
        )
        self.comparison.show(stacks, mode == "flicker")

    def showEvent(self, event: Any) -> None:
        if self.list.current() is None and self.list.tiles.rows:
            self.list.selectRow(0)
        self.list.setFocus()

    def hideEvent(self, event: Any) -> None:
        self.verdicts.save_text()
        self.compare.setCurrentIndex(0)
        self.outline.clear()

    def shut_down(self) -> None:
        self.hide()
        QgsProject.instance().layersAdded.disconnect(self._list_results)
        QgsProject.instance().layersRemoved.disconnect(self._list_results)
        if self.book:
            self.book.filter_map([], 0, only_own=True)
        self.comparison.remove()
        self.outline.remove()
        self.book = None
        self.viewer.use(None)
