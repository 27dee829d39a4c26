"""Small builders that the pages share."""

from __future__ import annotations

from html import escape
from typing import Callable

from qgis import utils
from qgis.core import Qgis, QgsApplication
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QPalette
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)


def label(text: str = "") -> QLabel:
    """Plain text, so that a file name or a note is never taken for markup."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    return widget


def small_print() -> QLabel:
    widget = label()
    font = widget.font()
    font.setPointSizeF(0.9 * font.pointSizeF())
    widget.setFont(font)
    return widget


def button(text: str, action: Callable[[], object], icon: str = "", tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    if icon:
        widget.setIcon(QgsApplication.getThemeIcon(f"/{icon}.svg"))
    widget.setToolTip(tip)
    widget.setAccessibleName(text or tip)
    widget.clicked.connect(lambda: action())
    return widget


def choice(items: dict[str, str]) -> QComboBox:
    """From values to their titles."""
    widget = QComboBox()
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    widget.setMinimumContentsLength(14)
    for value, title in items.items():
        widget.addItem(title, value)
    return widget


def file_picker(mode: QgsFileWidget.StorageMode, hint: str, name_filter: str = "") -> QgsFileWidget:
    widget = QgsFileWidget()
    widget.setStorageMode(mode)
    widget.setFilter(name_filter)
    widget.setConfirmOverwrite(False)
    widget.lineEdit().setPlaceholderText(hint)
    return widget


def fill_row(holder: QWidget, *widgets: QWidget, stretch: int | None = None) -> QHBoxLayout:
    """Without margins. The widget at the index `stretch` gets the spare width."""
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(index == stretch))
    return layout


def row(*widgets: QWidget, stretch: int | None = None) -> QWidget:
    holder = QWidget()
    fill_row(holder, *widgets, stretch=stretch)
    return holder


def fill_column(holder: QWidget, *widgets: QWidget, margins: bool = False) -> QVBoxLayout:
    layout = QVBoxLayout(holder)
    if not margins:
        layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def form_in(holder: QWidget) -> QFormLayout:
    form = QFormLayout(holder)
    form.setContentsMargins(0, 0, 0, 0)
    return form


def column(*widgets: tuple[QWidget, int]) -> QWidget:
    """Each widget comes with its share of the spare height."""
    holder = QWidget()
    layout = fill_column(holder)
    layout.setSpacing(3)
    for widget, stretch in widgets:
        layout.addWidget(widget, stretch)
    return holder


def folded(title: str, fields: dict[str, QWidget]) -> QgsCollapsibleGroupBoxBasic:
    group = QgsCollapsibleGroupBoxBasic(title)
    form = QFormLayout(group)
    for name, widget in fields.items():
        form.addRow(name, widget)
    group.setCollapsed(True)
    return group


def text_field(hint: str) -> QLineEdit:
    widget = QLineEdit()
    widget.setPlaceholderText(hint)
    palette = widget.palette()
    faded = palette.color(QPalette.ColorRole.Text)
    faded.setAlpha(130)  # some styles leave the hint all but invisible
    palette.setColor(QPalette.ColorRole.PlaceholderText, faded)
    widget.setPalette(palette)
    return widget


def message_box(parent: QWidget, icon: QMessageBox.Icon, text: str) -> QMessageBox:
    box = QMessageBox(icon, "ChangeCap", text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box


def _push(text: object, level: Qgis.MessageLevel, seconds: int) -> None:
    """Expected errors, like other news, go to QGIS's message bar."""
    shown = escape(str(text), quote=False)
    utils.iface.messageBar().pushMessage("ChangeCap", shown, level, seconds)


def show_error(text: object) -> None:
    _push(text, Qgis.MessageLevel.Critical, 0)


def show_warning(text: object, lasting: bool = False) -> None:
    _push(text, Qgis.MessageLevel.Warning, 0 if lasting else 15)


def show_success(text: object) -> None:
    _push(text, Qgis.MessageLevel.Success, 8)
