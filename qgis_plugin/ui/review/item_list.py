"""The list of items under review, and the keys that work in it."""

from __future__ import annotations

from html import escape
from typing import Callable

from qgis.PyQt.QtCore import QAbstractTableModel, QEvent, QModelIndex, QObject, Qt
from qgis.PyQt.QtGui import QKeyEvent, QMouseEvent
from qgis.PyQt.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView

from ...core.common import tr
from ...core.result_format import schema
from ...core.review.items import Item, Key, Unit
from ...core.review.listing import SORT_KEYS, Listing
from ...core.review.session import ReviewSession
from ...core.tasks import delayed

Keys = dict[Qt.Key, Callable[[], object]]
MARKS = {
    schema.ACCEPTED: "✓",
    schema.NO_CHANGE: "✓",
    schema.REJECTED: "✗",
    schema.MISSED: "!",
    schema.CHECK: "?",
    schema.PARTLY: "…",
}
_DISPLAY = Qt.ItemDataRole.DisplayRole
_ROOT = QModelIndex()
_MARK, _TITLE, _SCORE, _AREA, _PERMIT = range(5)


class ItemModel(QAbstractTableModel):
    """Its columns are those of `SORT_KEYS`."""

    def __init__(self, listing: Listing, parent: QObject) -> None:
        super().__init__(parent)
        self.listing = listing
        self.items: list[Item] = []

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        return len(SORT_KEYS)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY
    ) -> str | None:
        if role != _DISPLAY or orientation != Qt.Orientation.Horizontal:
            return None
        what = tr("Parcel") if self.listing.unit == Unit.PARCEL else tr("Change")
        return ("", what, tr("Score"), self.listing.area_units.areas[0][0], tr("Permit"))[section]

    def data(self, index: QModelIndex, role: int = _DISPLAY) -> object:
        if role == Qt.ItemDataRole.TextAlignmentRole and index.column() == _AREA:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == Qt.ItemDataRole.ToolTipRole and index.column() == _TITLE:
            return f"<p>{escape(self.items[index.row()].title)}</p>"
        if role != _DISPLAY:
            return None
        item, in_units = self.items[index.row()], self.listing.area_units.floor_number
        permits = {"yes": tr("Yes"), "partly": tr("Partly"), "none": tr("None")}
        cells = (
            "⚠" if item.conflict else MARKS.get(item.outcome, ""),
            item.title if item.persists else tr("{0} (not seen later)").format(item.title),
            "" if item.score is None else f"{item.score:.2f}",
            "" if item.area_m2 is None else f"{in_units(item.area_m2):,.0f}",
            permits.get(item.permit, ""),
        )
        return cells[index.column()]

    def show(self) -> None:
        self.beginResetModel()
        self.items = list(self.listing.items)
        self.endResetModel()


class ItemList(QTableView):
    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session, self.rows = session, ItemModel(session.listing, self)
        self.keys: Keys = {}
        self._following = False
        self._wanted: Key | None = None
        self._moving = delayed(self, self._move)
        self.setModel(self.rows)
        self.setAccessibleName(tr("Items to review"))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        line = self.fontMetrics().height()
        self.setMinimumHeight(3 * line)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(line)
        self.verticalHeader().setDefaultSectionSize(line + 4)
        header = self.horizontalHeader()
        header.setSectionResizeMode(_TITLE, QHeaderView.ResizeMode.Stretch)
        header.setHighlightSections(False)
        for column, lines in ((_MARK, 1.5), (_SCORE, 3.6), (_AREA, 3.8), (_PERMIT, 4)):
            header.resizeSection(column, int(lines * line))
        header.setSortIndicatorShown(True)
        header.sortIndicatorChanged.connect(self._sort)
        self.selectionModel().currentRowChanged.connect(self._chosen)
        session.listed.connect(self._fill)
        session.updated.connect(self._mark_current)
        self._fill()

    def _sort(self, column: int, order: Qt.SortOrder) -> None:
        listing = self.session.listing
        wanted = list(SORT_KEYS)[column], order == Qt.SortOrder.DescendingOrder
        if wanted != (listing.order, listing.descending):
            self.session.set_order(*wanted)

    def _fill(self) -> None:
        listing, scrolled = self.session.listing, self.verticalScrollBar().value()
        self.rows.show()
        self.setColumnHidden(_SCORE, listing.unit == Unit.PARCEL)
        self.setColumnHidden(_PERMIT, not listing.has_permits)
        order = Qt.SortOrder.DescendingOrder if listing.descending else Qt.SortOrder.AscendingOrder
        self.horizontalHeader().setSortIndicator(list(SORT_KEYS).index(listing.order), order)
        self.verticalScrollBar().setValue(scrolled)

    def _mark_current(self) -> None:
        position = self.session.listing.position(self.session.current)
        if position is not None and position != self.currentIndex().row():
            self._following = True
            self.selectRow(position)
            self._following = False

    def _chosen(self, index: QModelIndex) -> None:
        if index.isValid() and not self._following:
            self._wanted = self.rows.items[index.row()].key
            self._moving.start(0)

    def _move(self) -> None:
        """Put off until Qt has handled the click, since leaving an item may remove its row."""
        key, self._wanted = self._wanted, None
        if key is not None:
            self.session.go_to(key)

    def _action_of(self, event: QKeyEvent) -> Callable[[], object] | None:
        modifiers, key = event.modifiers(), Qt.Key(event.key())
        if modifiers & Qt.KeyboardModifier.ControlModifier:
            if key == Qt.Key.Key_Z and not modifiers & Qt.KeyboardModifier.ShiftModifier:
                return self.keys[Qt.Key.Key_U]
            return self.keys[Qt.Key.Key_Y] if key in (Qt.Key.Key_Y, Qt.Key.Key_Z) else None
        return None if modifiers & Qt.KeyboardModifier.AltModifier else self.keys.get(key)

    def event(self, event: QEvent) -> bool:
        # Claimed here, or QGIS's own one-letter shortcuts would take them.
        if event.type() == QEvent.Type.ShortcutOverride and self._action_of(event):
            event.accept()
            return True
        return bool(super().event(event))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._move()  # a verdict may follow an arrow key faster than the timer
        if action := self._action_of(event):
            action()
        else:
            super().keyPressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Rows may shift under a pressed button, so dragging chooses nothing."""

    def keyboardSearch(self, text: str) -> None:
        """A stray letter must not jump to another item, just before a verdict."""
