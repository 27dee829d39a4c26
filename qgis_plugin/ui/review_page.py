"""The Review tab: it builds the workbench around a review session."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QFileDialog, QMessageBox, QVBoxLayout, QWidget

from ..core import layers
from ..core.common import UserError, tr
from ..core.engine.client import Engine
from ..core.files import same_file
from ..core.review.session import ReviewSession
from .report_button import ReportButton
from .review.about import AboutButton
from .review.details import Details
from .review.explanation import WHOLE_PICTURE, Explanation
from .review.filter_bar import FilterBar, tally
from .review.item_list import ItemList
from .review.main_map import MainMap
from .review.outline_tool import Mode, OutlineEditor, instructions
from .review.parcels import ParcelFetcher
from .review.pictures import Pictures
from .review.toolbar import Toolbar
from .review.updates_button import UpdatesButton
from .review.verdict_panel import VerdictPanel
from .review.workbench import Workbench
from .widgets import button, choice, column, label, message_box, row, show_error, show_warning


class ReviewPage(QWidget):
    def __init__(self, engine: Engine) -> None:
        super().__init__()
        session = self.session = ReviewSession(self._confirm, self)
        self.results = choice({})
        self.results.setMinimumContentsLength(6)
        self.report_button = ReportButton(lambda: self.path)
        self.filters, self.list = FilterBar(session), ItemList(session)
        self.tally, self.hint = label(), label()
        self.about = AboutButton(session)
        self.updates = UpdatesButton(session, engine)
        self.pictures = Pictures(session)
        self.explanation = Explanation(session, self.pictures, engine)
        self.details = Details(session, self.explanation)
        self.verdicts = VerdictPanel(session)
        self.editor = OutlineEditor(session, self.pictures)
        self.toolbar = Toolbar(self.editor)
        self.main_map = MainMap(session, self.pictures, self.toolbar.view)
        self.parcels = ParcelFetcher(session, engine)
        self._lay_out()
        self._connect()
        self._list_results()
        self._show_state()
        self._count()

    @property
    def path(self) -> Path | None:
        return self.session.path

    def _lay_out(self) -> None:
        opener = button("", self._browse, "mActionFileOpen", tr("Open a result"))
        controls = column(
            (row(self.results, opener, self.report_button, stretch=0), 0),
            (self.filters, 0),
            (self.list, 5),
            (row(self.tally, self.about, stretch=0), 0),
            (self.details, 4),
            (self.verdicts, 0),
            (self.updates, 0),
        )
        pictures = column(
            (self.toolbar, 0),
            (self.pictures, 1),
            (self.main_map.swipe_slider, 0),
            (self.hint, 0),
            (self.explanation.legend, 0),
        )
        self.hint.setFixedHeight(self.explanation.legend.minimumHeight())
        self.hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        bench = self.workbench = Workbench(controls, pictures, layout)
        self.return_button = button(tr("Bring the review back here"), bench.put_back)
        self.return_button.hide()
        layout.addWidget(self.return_button)
        add, view = self.toolbar.add, self.toolbar.view
        view.addSeparator()
        self.whole_picture = view.addAction(
            tr("What stands out in the later picture"),
            lambda: self.explanation.choose_word(WHOLE_PICTURE),
        )
        self.pop_out = add(view, tr("In a window of its own"), Qt.Key.Key_P, bench.toggle_window)
        add(view, tr("On the full screen"), Qt.Key.Key_F11, bench.toggle_full_screen)
        self.list.keys = (
            self.verdicts.keys() | self.toolbar.keys | {Qt.Key.Key_Escape: self._escape}
        )

    def _connect(self) -> None:
        session = self.session
        session.updated.connect(self._show_state)
        session.listed.connect(self._count)
        session.failed.connect(self._complain)
        session.noticed.connect(self._notify)
        session.hinted.connect(self._say)
        for signal in (self.verdicts.done, self.filters.done, self.editor.touched):
            signal.connect(self.list.setFocus)
        self.explanation.changed.connect(self._show_state)
        self.editor.mode_changed.connect(self._show_state)
        self.results.activated.connect(self._use_chosen)
        self.workbench.visibility_changed.connect(self._follow_visibility)
        self.workbench.placed.connect(self._follow_placing)
        self.filters.unit.activated.connect(self.parcels.choose_if_needed)
        self.parcels.wants_choice.connect(self.report_button.choose_parcels)
        self.report_button.parcels_chosen.connect(session.follow_units)
        self.report_button.parcels_chosen.connect(self.parcels.forget)
        QgsProject.instance().layersAdded.connect(self._list_results)
        QgsProject.instance().layersRemoved.connect(self._list_results)

    def _confirm(self, question: str) -> bool:
        buttons = QMessageBox.StandardButton
        box = message_box(self.workbench, QMessageBox.Icon.Question, question)
        box.setStandardButtons(buttons.Yes | buttons.No)
        box.setDefaultButton(buttons.No)
        return bool(box.exec() == buttons.Yes)

    def _complain(self, error: UserError) -> None:
        if self.workbench.isWindow():  # the message bar is out of sight
            message_box(self.workbench, QMessageBox.Icon.Warning, str(error)).open()
        show_error(error)

    def _notify(self, text: str) -> None:
        show_warning(text)
        QTimer.singleShot(0, lambda: self._say(text))

    def _escape(self) -> None:
        if self.editor.mode != Mode.CHOOSE:
            self.editor.cancel()
        elif self.explanation.word:
            self.explanation.choose_word("")
        elif self.session.subject:
            self.session.choose(None)
        elif self.workbench.isFullScreen():
            self.workbench.put_back()

    def _count(self) -> None:
        self.tally.setText(tally(self.session))

    def _say(self, text: str) -> None:
        """Under the pictures. With nothing to say, a heatmap's legend has the place."""
        self.hint.setText(text)
        legend = not text and bool(self.explanation.word)
        self.hint.setVisible(not legend)
        self.explanation.legend.setVisible(legend)

    def _advice(self) -> str:
        shape = self.session.shape
        if self.explanation.word:
            return ""
        if shape and shape.layer == "ground" and not shape.row["cover_after"]:
            return tr("Press W to say what this ground was, and B what it became.")
        if self.explanation.tile:
            return tr("Click a word of the caption to see where the model looked for it.")
        return ""

    def _show_state(self) -> None:
        self._say(instructions(self.editor.mode) or self._advice())
        self.whole_picture.setEnabled(self.explanation.tile is not None)
        self.report_button.setEnabled(self.path is not None)

    def _follow_visibility(self, visible: bool) -> None:
        self.session.leaving.emit()
        self.main_map.set_active(visible)
        if visible:
            self.list.setFocus()

    def _follow_placing(self) -> None:
        self.return_button.setVisible(self.workbench.isWindow())
        self.list.setFocus()

    def _browse(self) -> None:
        title = tr("Open a result")
        if path := QFileDialog.getOpenFileName(self.workbench, title, "", "GeoPackage (*.gpkg)")[0]:
            self.open(Path(path))

    def open(self, path: Path) -> None:
        try:
            layers.load_result(path)
        except UserError as error:
            self._complain(error)
            return
        for index in range(self.results.count()):
            if same_file(self.results.itemData(index), path):
                self.results.setCurrentIndex(index)
        self._use_chosen()

    def _list_results(self) -> None:
        paths = layers.loaded_results()
        self.results.clear()
        for path in paths:
            self.results.addItem(path.stem, str(path))
        wanted = layers.result_in_review() or self.path
        self.results.setCurrentIndex(paths.index(wanted) if wanted in paths else 0)
        self._show_result(paths[self.results.currentIndex()] if paths else None)

    def _use_chosen(self) -> None:
        if self.results.count():
            layers.mark_in_review(Path(self.results.currentData()))
            self._show_result(Path(self.results.currentData()))

    def _show_result(self, path: Path | None) -> None:
        if path != self.path:
            self.session.open(path)
            if self.workbench.isVisible():
                self._follow_visibility(True)
        self.session.own_edits.watch(layers.loaded_layers(self.path) if self.path else {})

    def shut_down(self) -> None:
        self.workbench.put_back()
        self.hide()
        QgsProject.instance().layersAdded.disconnect(self._list_results)
        QgsProject.instance().layersRemoved.disconnect(self._list_results)
        self.session.open(None)
        self.report_button.close_dialog()
        self.main_map.remove()
