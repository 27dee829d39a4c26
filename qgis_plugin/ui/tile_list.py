"""The list of tiles under review, and the keys that work in it."""

from __future__ import annotations

from typing import Any, Callable

from qgis.PyQt.QtCore import QAbstractTableModel, QEvent, QModelIndex, Qt
from qgis.PyQt.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView

from ..core.common import tr
from ..core.reviews import ACCEPTED, MISSED, REJECTED, Row

MARKS = {ACCEPTED: "✓", REJECTED: "✗", MISSED: "!"}
_FIELDS = ("review", "caption", "change_score", "changed_m2")
_ROOT = QModelIndex()


class TileModel(QAbstractTableModel):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []

    def rowCount(self, parent: Any = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Any = _ROOT) -> int:
        return len(_FIELDS)

    def headerData(
        self, section: int, orientation: Any, role: Any = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        titled = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return ("", tr("Caption"), tr("Score"), tr("m²"))[section] if titled else None

    def data(self, index: Any, role: Any = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        row = self.rows[index.row()]
        caption = row["review_caption"] or row["caption"]
        cells = (
            MARKS.get(row["review"], ""),
            caption,
            f"{row['change_score']:.2f}",
            f"{row['changed_m2']:,.0f}",
        )
        return cells[index.column()]

    def show(self, rows: list[Row]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()


class TileList(QTableView):
    def __init__(self, keys: dict[Any, Callable[[], Any]]) -> None:
        super().__init__()
        self._keys, self.tiles = keys, TileModel(self)
        self.setModel(self.tiles)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setMinimumHeight(110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        line = self.fontMetrics().height()
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(line + 6)
        header = self.horizontalHeader()
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        header.setHighlightSections(False)
        for column, lines in ((0, 1.5), (2, 4), (3, 3.5)):
            header.resizeSection(column, int(lines * line))
        header.setSortIndicatorShown(True)
        header.setSortIndicator(2, Qt.SortOrder.DescendingOrder)

    def in_order(self, rows: list[Row]) -> list[Row]:
        header = self.horizontalHeader()
        field = _FIELDS[header.sortIndicatorSection()]
        descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        return sorted(rows, key=lambda row: (row[field], row["changed_m2"]), reverse=descending)

    def current(self) -> Row | None:
        index = self.currentIndex()
        return self.tiles.rows[index.row()] if index.isValid() else None

    def choose(self, tile: Row | None) -> None:
        for line, row in enumerate(self.tiles.rows if tile else []):
            if row is tile:
                self.selectRow(line)

    def _action_of(self, event: Any) -> Callable[[], Any] | None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return self._keys[Qt.Key.Key_U] if event.key() == Qt.Key.Key_Z else None
        return self._keys.get(event.key())

    def event(self, event: Any) -> bool:
        # Claimed here, or QGIS's own one-letter shortcuts would take them.
        if event.type() == QEvent.Type.ShortcutOverride and self._action_of(event):
            event.accept()
            return True
        return bool(super().event(event))

    def keyPressEvent(self, event: Any) -> None:
        if action := self._action_of(event):
            action()
        else:
            super().keyPressEvent(event)
