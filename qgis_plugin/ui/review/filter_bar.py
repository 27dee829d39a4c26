"""Chooses what is listed, and counts it."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QSlider, QWidget

from ...core.common import tr
from ...core.result_format import cover_words, database
from ...core.review import audit
from ...core.review.items import Showing, Unit
from ...core.review.session import ReviewSession
from ...core.tasks import delayed
from ..widgets import choice, fill_column, label, row, text_field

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


def _showing_titles(permits: bool) -> dict[str, str]:
    titles = {
        Showing.ALL.value: tr("All"),
        Showing.UNREVIEWED.value: tr("Unreviewed only"),
        Showing.CHECK.value: tr("Needs a visit"),
        Showing.CONFLICTS.value: tr("Conflicts"),
    }
    if permits:
        titles[Showing.NO_PERMIT.value] = tr("No permit")
    return titles


def _offer(box: QComboBox, titles: dict[str, str], chosen: str) -> None:
    if list(titles) != [box.itemData(index) for index in range(box.count())]:
        box.clear()
        for value, title in titles.items():
            box.addItem(title, value)
    box.setCurrentIndex(box.findData(chosen))


def offer_covers(session: ReviewSession, was: QComboBox, became: QComboBox) -> None:
    """Lists the result's land-cover classes in both boxes, with the search's own chosen."""
    search = session.listing.search
    names = {cover: cover_words.class_name(cover) for cover in session.classes}
    names = {"": tr("anything"), **names}
    for box, text, chosen in (
        (was, tr("Was {0}"), search.was),
        (became, tr("Became {0}"), search.became),
    ):
        _offer(box, {cover: text.format(name) for cover, name in names.items()}, chosen)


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
    if listing.search.no_permit and not listing.has_permits:
        return tr("Permits are searched By parcel, once a list of them is chosen.")
    items = listing.every_item.values()
    reviewed = sum(not item.is_open for item in items)
    return tr("{0:,} of {1:,} reviewed, {2:,} listed").format(
        reviewed, len(items), len(listing.items)
    )


class FilterBar(QWidget):
    done = pyqtSignal()  # the keys should go back to the list

    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.unit, self.showing, self.was, self.became = (choice({}) for _ in range(4))
        for box, name in (
            (self.unit, tr("What to review")),
            (self.showing, tr("Which to list")),
            (self.was, tr("What the ground was")),
            (self.became, tr("What the ground became")),
        ):
            box.setMinimumContentsLength(8)
            box.setToolTip(name)
            box.activated.connect(self.done)
        self.search = text_field(tr("Search: road, pool…"))
        self.search.setClearButtonEnabled(True)
        self.least_score, self._score_text = QSlider(Qt.Orientation.Horizontal), label("≥ 0.00")
        self.least_score.setRange(0, 100)
        self.least_score.setToolTip(tr("Minimum score"))
        self._score_text.setWordWrap(False)
        self._classes = row(self.was, self.became)
        searching = row(self.search, self.least_score, self._score_text, stretch=0)
        fill_column(self, row(self.unit, self.showing), searching, self._classes).setSpacing(3)
        self._typing = delayed(self, self._search)
        self.search.textChanged.connect(self._search_soon)
        self.search.returnPressed.connect(self.done)
        self.least_score.valueChanged.connect(self._search_soon)
        self.least_score.sliderReleased.connect(self.done)
        self.unit.activated.connect(lambda: session.set_unit(Unit(self.unit.currentData())))
        self.showing.activated.connect(
            lambda: session.set_showing(Showing(self.showing.currentData()))
        )
        for box in (self.was, self.became):
            box.activated.connect(
                lambda: session.set_cover(self.was.currentData(), self.became.currentData())
            )
        session.listed.connect(self._show)
        self._show()

    def _search_soon(self) -> None:
        self._score_text.setText(f"≥ {self.least_score.value() / 100:.2f}")
        self._typing.start(_TYPING_MS)

    def _search(self) -> None:
        search = self.session.listing.search
        self.session.set_search(search.typed(self.search.text(), self.least_score.value() / 100))

    def _show(self) -> None:
        session, listing = self.session, self.session.listing
        titles = _unit_titles()
        _offer(self.unit, {unit.value: titles[unit] for unit in session.units}, listing.unit.value)
        _offer(self.showing, _showing_titles(listing.has_permits), listing.showing.value)
        offer_covers(session, self.was, self.became)
        self._classes.setVisible(session.task == "caption")
        narrowable = bool(session.units) and listing.unit not in (Unit.AUDIT, Unit.UNMATCHED)
        for widget in (self.showing, self.search, self.least_score, self._classes):
            widget.setEnabled(narrowable)
