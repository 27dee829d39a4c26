"""Chooses parcels and permits for a result, and shows what they match before any report."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis import utils
from qgis.core import QgsGeometry
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QListWidget,
    QMessageBox,
    QPlainTextEdit,
    QScrollArea,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ..core.common import UserError, tr
from ..core.engine.client import Engine
from ..core.engine.protocol import Event, IsCancelled, Listener, Verb
from ..core.inputs.areas import transformed_extent
from ..core.layers import open_layer
from ..core.parcel_choice import (
    Options,
    cover_titles,
    export_choices,
    import_choices,
    save_parcel_options,
    suggested_options,
)
from ..core.tasks import TaskRunner, delayed
from .parcels_form import ParcelsForm
from .widgets import label

_MOST_ROWS = 2000
_CHOICES_FILTER = "ChangeCap choices (*.json)"
_NO_PERMITS = {"unmatched": [], "unmatched_count": 0, "conflicts": [], "conflict_count": 0}
_FIELDS_READ = "fields_read"  # an event of this dialog's own


class ParcelsDialog(QDialog):
    """Accepting it saves the choice. It is not modal, so that a click can show a parcel."""

    report_wanted = pyqtSignal()

    def __init__(self, parent: QWidget, result: Path, wards: bool = False) -> None:
        super().__init__(parent)
        title = tr("Land change by ward for {0}") if wards else tr("Parcels and permits for {0}")
        self.setWindowTitle(title.format(result.name))
        self._wards, self._covers = wards, cover_titles(result)
        self.path, self.engine, self.runner = result, Engine(), TaskRunner(self)
        self._tables: dict[tuple[str, str], Event] = {}
        self._parcels: Sequence[Event] = ()
        self._asked: Options = {}
        self._scroller = QScrollArea()
        self._set_form(suggested_options(result, wards))
        self.headline, self.facts = label(), label()
        font = self.headline.font()
        font.setBold(True)
        self.headline.setFont(font)
        self.parcels, self.unmatched, self.notes = QTreeWidget(), QListWidget(), QPlainTextEdit()
        self.conflicts, self.tabs = QListWidget(), QTabWidget()
        buttons = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(buttons.Ok | buttons.Cancel)
        self.ok_button = self.buttons.button(buttons.Ok)
        self.report_button = self.buttons.addButton(
            tr("Write the report…"), QDialogButtonBox.ButtonRole.ActionRole
        )
        role = QDialogButtonBox.ButtonRole.ResetRole  # on the far side from OK
        self.load_button = self.buttons.addButton(tr("Load choices…"), role)
        self.save_button = self.buttons.addButton(tr("Save choices…"), role)
        self.save_button.setToolTip(tr("For next year's export, a colleague, or the command"))
        self._lay_out()
        self._pause = delayed(self, self._preview)
        self.runner.happened.connect(self._offer_fields)
        self.runner.succeeded.connect(self._show)
        self.runner.failed.connect(self._show_error)
        self.parcels.currentItemChanged.connect(self._show_on_map)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.report_button.clicked.connect(self._accept_and_report)
        self.load_button.clicked.connect(self._load_choices)
        self.save_button.clicked.connect(self._save_choices)
        self.finished.connect(self._shut_down)
        self._outdate()

    def _set_form(self, options: Options) -> None:
        self.form = ParcelsForm(options, self._covers, self._wards)
        self.form.changed.connect(self._follow_form)
        self._scroller.setWidget(self.form)

    def _lay_out(self) -> None:
        self.parcels.setHeaderLabels([tr("Parcel"), tr("Place"), tr("Change"), tr("Permits")])
        self.parcels.setRootIsDecorated(False)
        self.parcels.setUniformRowHeights(True)
        self.parcels.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.parcels.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.notes.setReadOnly(True)
        self.notes.setMaximumHeight(8 * self.notes.fontMetrics().lineSpacing())
        self.tabs.addTab(self.parcels, "")
        if self._wards:
            self.parcels.hideColumn(1)
            self.parcels.hideColumn(3)
            self.parcels.headerItem().setText(0, tr("Ward"))
        else:
            self.tabs.addTab(self.unmatched, "")
            self.tabs.addTab(self.conflicts, "")
        scroller = self._scroller
        scroller.setWidgetResizable(True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setMinimumWidth(self.form.sizeHint().width() + 24)
        preview, sides, whole = QVBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        for widget in (self.headline, self.facts, self.tabs, self.notes):
            preview.addWidget(widget, int(widget is self.tabs))
        sides.addWidget(scroller, 2)
        sides.addLayout(preview, 3)
        whole.addLayout(sides)
        whole.addWidget(self.buttons)
        self.resize(1240, 700)

    def _fill(
        self,
        headline: str,
        usable: bool,
        facts: str = "",
        permits: Event | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.headline.setText(headline)
        self.facts.setText(facts)
        self.parcels.clear()
        for number, parcel in enumerate(self._parcels[:_MOST_ROWS]):
            texts = [parcel[key] for key in ("zone_id", "title", "summary", "permit_words")]
            item = QTreeWidgetItem(texts)
            item.setData(0, Qt.ItemDataRole.UserRole, number)
            self.parcels.addTopLevelItem(item)
        permits = permits or _NO_PERMITS
        for widget, rows in ((self.unmatched, "unmatched"), (self.conflicts, "conflicts")):
            widget.clear()
            widget.addItems(permits[rows])
        listed = (
            tr("Wards with change ({0:,})") if self._wards else tr("Parcels in the report ({0:,})")
        )
        titles = (
            listed.format(len(self._parcels)),
            tr("Permits that matched nothing ({unmatched_count:,})").format(**permits),
            tr("Permits that name two parcels ({conflict_count:,})").format(**permits),
        )
        for tab in range(self.tabs.count()):
            self.tabs.setTabText(tab, titles[tab])
        self.notes.setPlainText("\n".join(f"• {note}" for note in notes))
        self.notes.setVisible(bool(notes))
        self.ok_button.setEnabled(usable)
        self.report_button.setEnabled(usable)

    def _follow_form(self) -> None:
        """Merely leaving a field changes nothing, and must not disable the button being clicked."""
        if self.form.options() != self._asked:
            self._outdate()

    def _outdate(self) -> None:
        self._asked = self.form.options()
        self.runner.abandon()
        self._parcels = ()
        if any(picker.source for picker in self.form.pickers.values()):
            self._fill(tr("Matching…"), False)
            self._pause.start(400)
        else:
            self._pause.stop()
            wanted = tr("Choose your parcels and permits, from the project or as files.")
            self._fill(tr("Choose your wards.") if self._wards else wanted, True)

    def _preview(self) -> None:
        options, tables, engine = self.form.options(), self._tables, self.engine
        sources = {name: p.source for name, p in self.form.pickers.items() if p.source}

        def work(tell: Listener, cancelled: IsCancelled) -> Event:
            for name, source in sources.items():
                source.prepare()
                if name != "register":
                    key = source.path, options.get("encoding", "")
                    if key not in tables:
                        asked = {"path": key[0], "encoding": key[1]}
                        tables[key] = engine.call(Verb.TABLE_FIELDS, asked, tell, cancelled)
                    tell({**tables[key], "event": _FIELDS_READ, "source": name})
            return engine.call(Verb.PARCELS, {"result": str(self.path), **options}, tell, cancelled)

        self._asked = options
        self.runner.start(work)

    def _offer_fields(self, event: Event) -> None:
        if event["event"] == _FIELDS_READ:
            self.form.offer_fields(event["source"], event)
            self._follow_form()  # a saved field may no longer be in the file

    def _show(self, done: Event) -> None:
        self._parcels = [parcel for parcel in done["parcels"] if parcel["listed"]]
        facts = "\n".join(f"{name}: {text}" for name, text in done["facts"])
        self._fill(done["headline"], True, facts, done["permits"], done["warnings"])
        if done["zone_field"] and "zone_field" not in self._asked:
            self.form.controls["zone_field"].show_guess(done["zone_field"])
        if done["permits"]:
            self.form.show_roles(done["permits"]["roles"])

    def _show_error(self, error: UserError) -> None:
        self._parcels = ()
        self._fill(str(error), False)
        if "roles" in error.facts:
            self.form.show_roles(error.facts["roles"])

    def _load_choices(self) -> None:
        if path := QFileDialog.getOpenFileName(self, tr("Load choices"), "", _CHOICES_FILTER)[0]:
            try:
                self._set_form(import_choices(path, self.form.options()))
            except UserError as error:
                QMessageBox.warning(self, tr("Load choices"), str(error))
            else:
                self._outdate()

    def _save_choices(self) -> None:
        start = str(self.path.with_name("choices.json"))
        if path := QFileDialog.getSaveFileName(self, tr("Save choices"), start, _CHOICES_FILTER)[0]:
            try:
                export_choices(path, self.form.options())
            except UserError as error:
                QMessageBox.warning(self, tr("Save choices"), str(error))

    def _show_on_map(self, item: QTreeWidgetItem | None) -> None:
        if item is None:
            return
        outline = QgsGeometry.fromWkt(self._parcels[item.data(0, Qt.ItemDataRole.UserRole)]["wkt"])
        canvas, crs = utils.iface.mapCanvas(), open_layer(self.path, "tiles").crs()
        extent = outline.boundingBox()
        extent.scale(2)
        canvas.setExtent(transformed_extent(extent, crs, canvas.mapSettings().destinationCrs()))
        canvas.refresh()
        canvas.flashGeometries([outline], crs)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Return ends the typing in a field; it must not accept what has not been previewed."""
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)

    def accept(self) -> None:
        save_parcel_options(self.path, self.form.options())
        super().accept()

    def _accept_and_report(self) -> None:
        self.accept()
        self.report_wanted.emit()

    def _shut_down(self) -> None:
        self._pause.stop()
        self.runner.shut_down()
        self.engine.close()
