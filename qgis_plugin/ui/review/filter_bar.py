"""Chooses what is listed, and counts it."""

from __future__ import annotations

from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QSlider, QVBoxLayout, QWidget

from ...core.common import tr
from ...core.result_format import database
from ...core.review import audit
from ...core.review.items import Showing, Unit
from ...core.review.search import Search
from ...core.review.session import ReviewSession
from ..widgets import choice, label, row

_TYPING_MS = 200


def _unit_titles() -> dict[Unit, str]:
    return {
        Unit.BUILDING: tr("By building"),
        Unit.SITE: tr("By site"),
        Unit.TILE: tr("By tile"),
        Unit.PARCEL: tr("By parcel"),
        Unit.AUDIT: tr("Audit for misses"),
        Unit.UNMATCHED: tr("Unmatched reviews"),
    }


def tally(session: ReviewSession) -> str:
    listing = session.listing
    if session.file is None:
        return tr("Run ChangeCap, or open a result.")
    if listing.unit == Unit.AUDIT:
        try:
            return audit.estimate(session.file)
        except database.FileError as error:
            return str(error)
    if listing.unit == Unit.UNMATCHED:
        return tr("Reviews that matched nothing in this run: {0:,}").format(len(listing.items))
    if listing.unit == Unit.PARCEL and not listing.parcels:
        return tr("No changed parcels yet. They come from Report > Parcels and permits.")
    items = listing.every_item.values()
    reviewed = sum(not item.is_open for item in items)
    return tr("{0:,} of {1:,} reviewed, {2:,} listed").format(
        reviewed, len(items), len(listing.items)
    )


class FilterBar(QWidget):
    done = pyqtSignal()  # the keys should go back to the list

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session, self.unit = session, choice({})
        self.showing = choice(
            {
                Showing.ALL.value: tr("All"),
                Showing.UNREVIEWED.value: tr("Unreviewed only"),
                Showing.CHECK.value: tr("Needs a visit"),
                Showing.CONFLICTS.value: tr("Conflicts"),
            }
        )
        for box, name in ((self.unit, tr("What to review")), (self.showing, tr("Which to list"))):
            box.setMinimumContentsLength(8)
            box.setToolTip(name)
            box.activated.connect(self.done)
        self.search = QgsFilterLineEdit()
        self.search.setPlaceholderText(tr("Search"))
        self.search.setShowSearchIcon(True)
        self.least_score, self._score_text = QSlider(Qt.Orientation.Horizontal), label("≥ 0.00")
        self.least_score.setRange(0, 100)
        self.least_score.setToolTip(tr("Minimum score"))
        self._score_text.setWordWrap(False)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(row(self.unit, self.showing))
        layout.addWidget(row(self.search, self.least_score, self._score_text, stretch=0))
        self._typing = QTimer(self)
        self._typing.setSingleShot(True)
        self._typing.timeout.connect(self._search)
        self.search.textChanged.connect(self._search_soon)
        self.search.returnPressed.connect(self.done)
        self.least_score.valueChanged.connect(self._search_soon)
        self.least_score.sliderReleased.connect(self.done)
        self.unit.activated.connect(lambda: session.set_unit(Unit(self.unit.currentData())))
        self.showing.activated.connect(
            lambda: session.set_showing(Showing(self.showing.currentData()))
        )
        session.listed.connect(self._show)

    def _search_soon(self) -> None:
        self._score_text.setText(f"≥ {self.least_score.value() / 100:.2f}")
        self._typing.start(_TYPING_MS)

    def _search(self) -> None:
        words = tuple(self.search.text().lower().split())
        self.session.set_search(Search(words, self.least_score.value() / 100))

    def _show(self) -> None:
        listing, units = self.session.listing, self.session.units
        if len(units) != self.unit.count():
            self.unit.clear()
            for unit in units:
                self.unit.addItem(_unit_titles()[unit], unit.value)
        self.unit.setCurrentIndex(self.unit.findData(listing.unit.value))
        self.showing.setCurrentIndex(self.showing.findData(listing.showing.value))
        for widget in (self.showing, self.search, self.least_score):
            widget.setEnabled(bool(units) and listing.unit not in (Unit.AUDIT, Unit.UNMATCHED))
