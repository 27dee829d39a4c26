"""The review in progress: the result, the list, the item under review, and each change to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, Callable

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from .. import layers
from ..common import UserError, save_setting, setting, tr
from ..parcel_choice import parcel_options
from ..result_format import Row, cover_words, database, editing, schema
from .focus import Focus, Shape, read_focus, read_shape
from .items import SHAPE_LAYERS, Key, Place, Showing, Unit
from .journal import Journal
from .listing import Listing, units_of
from .map_filter import filter_map
from .own_edits import OwnEdits
from .search import Search
from .wording import chosen_units

_WATCH_MS = 1500


def _reshapes(edits: Sequence[editing.Edit]) -> bool:
    """A patch that becomes a pool counts too, since its parcel then needs a permit."""
    moving = {"wkb", *schema.LAYERS["changes"].named(schema.Role.LABEL)}
    return any(edit.values is None or moving & edit.values.keys() for edit in edits)


def _reporting(method: Callable[..., None]) -> Callable[..., None]:
    """The file may be locked, moved or damaged at any moment."""

    @wraps(method)
    def guarded(session: ReviewSession, *arguments: Any) -> None:
        try:
            method(session, *arguments)
        except database.FileError as error:
            session.failed.emit(UserError(str(error)))

    return guarded


class ReviewSession(QObject):
    opened = pyqtSignal()  # another result, or none
    listed = pyqtSignal()  # the list's rows changed
    leaving = pyqtSignal()  # typed text must be saved now
    moved = pyqtSignal()  # another item is under review
    updated = pyqtSignal()  # after any of these, or a decision
    reshaped = pyqtSignal()  # outlines were, or may have been, drawn or edited
    noticed = pyqtSignal(str)
    hinted = pyqtSignal(str)  # words for under the pictures, where the eyes are
    failed = pyqtSignal(object)

    def __init__(self, confirm: Callable[[str], bool], parent: QObject) -> None:
        """`confirm` asks the user a question of yes or no."""
        super().__init__(parent)
        self.path: Path | None = None
        self.journal: Journal | None = None
        self.listing = Listing()
        self.units: list[Unit] = []
        self.current: Key | None = None
        self.focus: Focus | None = None
        self.subject: Shape | None = None  # one shape, chosen in place of the whole item
        self.failed_to_write = False
        self._confirm = confirm
        self._unreadable = False
        self.own_edits = OwnEdits(self)
        self.own_edits.saved.connect(self._take_in_own_edits)
        self._watch = QTimer(self)
        self._watch.timeout.connect(self.look_for_changes)
        self._watch.timeout.connect(self.follow_units)  # QGIS 3.22 has no signal for the project's
        self._watch.start(_WATCH_MS)

    @property
    def file(self) -> editing.ResultFile | None:
        return self.journal.file if self.journal else None

    @property
    def task(self) -> str:
        return str(self.file.run["task"]) if self.file else ""

    @property
    def classes(self) -> Sequence[str]:
        """Those that a reviewer may give, also where the model gave none."""
        return (
            cover_words.classes_of(self.file.run) if self.file and self.task != "describe" else ()
        )

    @property
    def shape(self) -> Shape | None:
        """The outline that an edit applies to."""
        only = self.focus.shapes if self.focus else []
        return self.subject or (only[0] if len(only) == 1 else None)

    @property
    def units_per_metre(self) -> float:
        return self.file.run["grid"]["pixel"] / self.file.run["grid"]["pixel_m"] if self.file else 1

    def open(self, path: Path | None) -> None:
        """It starts at the first unreviewed item, in the unit and filter that were last used."""
        self.leaving.emit()
        if self.journal and self.path:
            self.journal.file.close()
            filter_map(self.path, Search().condition)
        self.path = self.journal = self.current = self.focus = self.subject = None
        self.units, self.listing.parcels = [], {}
        try:
            self.journal = Journal(path, self._confirm) if path else None
        except UserError as error:
            self.failed.emit(error)
        if path and self.file:
            self.path, self.units = path, units_of(self.file)
        remembered = setting("review_unit"), setting("review_showing")
        unit = next((u for u in self.units if u == remembered[0]), Unit.BUILDING)
        if unit == Unit.PARCEL and not (path and parcel_options(path)):
            unit = Unit.BUILDING
        self.listing.set_unit(unit)
        self._use_chosen_units()
        self.listing.search = replace(self.listing.search, was="", became="")
        self.listing.showing = next((s for s in Showing if s == remembered[1]), Showing.ALL)
        self.listing.read(self.file)
        self._filter_map()  # a saved project holds the filter of its day
        self.opened.emit()
        self._relist(None)

    @_reporting
    def set_unit(self, unit: Unit) -> None:
        self.leaving.emit()
        if unit not in (Unit.AUDIT, Unit.UNMATCHED):
            save_setting("review_unit", unit.value)
        self.listing.set_unit(unit)
        self.listing.read(self.file)
        self._filter_map()
        self._relist(None)

    @_reporting
    def set_parcels(self, parcels: list[Row]) -> None:
        """As the engine's `parcels` gives them."""
        self.leaving.emit()
        self.listing.set_parcels(parcels)
        if self.listing.unit == Unit.PARCEL:
            self.listing.read_again(self.file, self.current)
            self._filter_map()
            self._relist(self.current)

    def set_showing(self, showing: Showing) -> None:
        save_setting("review_showing", showing.value)
        self.listing.showing = showing
        self._select()
        self._filter_map()

    def set_search(self, search: Search) -> None:
        """A search for a parcel goes to the one that fits best, reviewed or not."""
        listing, retyped = self.listing, search.words != self.listing.search.words
        listing.search = search
        self._select()
        self._filter_map()
        if listing.unit == Unit.PARCEL and retyped and search.words and listing.items:
            self.go_to(listing.items[0].key)

    def set_cover(self, was: str, became: str) -> None:
        """Narrows the list and the map to these classes. "" stands for any."""
        self.set_search(replace(self.listing.search, was=was, became=became))

    @_reporting
    def follow_units(self) -> None:
        if chosen_units(self.path) != self.listing.area_units:
            self._use_chosen_units()
            self.listing.read_again(self.file, self.current)
            self._relist(self.current)

    def _use_chosen_units(self) -> None:
        self.listing.area_units = chosen_units(self.path)
        if self.path:
            layers.label_in(self.path, self.listing.area_units)

    def _filter_map(self) -> None:
        if self.path:
            filter_map(self.path, self.listing.map_condition)

    def set_order(self, order: str, descending: bool) -> None:
        self.listing.order, self.listing.descending = order, descending
        self._select()

    @_reporting
    def _select(self) -> None:
        self.leaving.emit()
        self.listing.select(self.file)
        self._relist(self.current)

    def _relist(self, wanted: Key | None) -> None:
        if self.listing.position(wanted) is None:
            auditing = self.listing.unit == Unit.AUDIT and self.file
            wanted = self.listing.after(None, auditing) if auditing else self.listing.first()
        self.listed.emit()
        self._show(wanted, self.subject.key if self.subject and wanted == self.current else None)

    @_reporting
    def _show(self, key: Key | None, subject: Key | None = None) -> None:
        file, moved = self.file, key != self.current or self.focus is None
        focus = read_focus(file, key, self.listing.parcels) if file and key else None
        shape = read_shape(file, subject) if file and subject and subject != key else None
        self.current, self.focus, self.subject = key, focus, shape
        if moved:
            self.moved.emit()
        self.updated.emit()

    def go_to(self, key: Key | None) -> None:
        self.leaving.emit()
        if key != self.current and self.listing.drop_if_done(self.current):
            self.listed.emit()
        self._show(key)

    @_reporting
    def next(self) -> None:
        self.leaving.emit()
        if self.file:
            key = self.listing.after(self.current, self.file)
            if self.listing.unit == Unit.AUDIT:
                self.listed.emit()
            self.go_to(key)

    def choose(self, subject: Key | None) -> None:
        """None stands for the whole item."""
        self.leaving.emit()
        self._show(self.current, subject)

    def attempt(self, act: Callable[..., object], *arguments: object) -> bool:
        """Calls `act` with this session first. A slip of the hand is answered with a hint."""
        try:
            act(self, *arguments)
        except UserError as error:
            self.hinted.emit(str(error))
            return False
        return True

    def save(self, edits: Sequence[editing.Edit]) -> editing.Saved | None:
        """None where nothing was saved; the user has then been told, or asked."""
        place = Place(self.listing.unit, self.current, self.subject.key if self.subject else None)
        saved = self._write(lambda journal: journal.save(edits, place), place)
        if saved and _reshapes(edits):
            self.reshaped.emit()
        return saved

    def undo(self, redo: bool = False) -> None:
        self.leaving.emit()
        steps = (self.journal.undone if redo else self.journal.done) if self.journal else []
        if steps:
            place, edits = steps[-1].place, steps[-1].edits
            if place.unit != self.listing.unit:
                self.set_unit(place.unit)
            if self._write(lambda journal: journal.step_back(redo), place) and _reshapes(edits):
                self.reshaped.emit()

    def _write(
        self, write: Callable[[Journal], editing.Saved | None], place: Place
    ) -> editing.Saved | None:
        if not self.journal or not self.path:
            return None
        stale, saved = self.journal.is_stale, None
        self.failed_to_write = False
        try:
            saved = write(self.journal)
        except (UserError, database.FileError) as error:
            self.failed_to_write = True
            self.failed.emit(UserError(str(error)))
        if saved is None:
            self.look_for_changes()
            return None
        layers.refresh(self.path, saved.migrated)
        if saved.migrated:
            layers.add_new_layers(self.path)
        if stale:
            self._reload()
        self._follow(saved, place)
        return saved

    def _follow(self, saved: editing.Saved, place: Place) -> None:
        listing, key = self.listing, place.item
        position = listing.position(self.current) or 0
        listing.follow(saved, key)
        if key and key[0] in SHAPE_LAYERS and key not in listing.every_item:
            # An outline that comes back from being deleted has a new fid.
            key = next(((key[0], row["fid"]) for row in saved.rows if row), None)
        if key:
            listing.include(key)
        self.listed.emit()
        if listing.position(key) is not None:
            self._show(key, place.subject)
        else:  # it was deleted
            nearest = listing.items[position : position + 1] or listing.items[-1:]
            self._show(nearest[0].key if nearest else None)

    def _reload(self, by_another: bool = True) -> None:
        if not self.journal or not self.path:
            return
        created = self.journal.file.run["created"]
        decisions = self.journal.reload(by_another)
        if self.journal.file.run["created"] != created:  # its rows have other ids now
            self.noticed.emit(tr("Another run has replaced {0}.").format(self.path.name))
            layers.refresh(self.path, fields=True)
            self.open(self.path)
            return
        self.units = units_of(self.journal.file)
        self.listing.read_again(self.file, self.current)
        layers.refresh(self.path, fields=True)
        self.reshaped.emit()
        if decisions and by_another:
            text = tr("{0} was changed elsewhere. Decisions that are new in the list: {1:,}.")
            self.noticed.emit(text.format(self.path.name, decisions))

    def look_for_changes(self) -> None:
        """Takes in what another process has written."""
        journal = self.journal
        if journal is None or journal.asking:
            return
        try:
            if journal.lags:
                journal.sign(())
            if journal.is_stale:
                self._reload()
                self._relist(self.current)
        except database.FileError as error:
            if error.code != "locked" and not self._unreadable:  # a lock passes by itself
                self._unreadable = True
                self.failed.emit(UserError(str(error)))
        else:
            self._unreadable = False

    @_reporting
    def _take_in_own_edits(self, keys: set[Key]) -> None:
        """Areas, sites and labels follow at once, and the edits get their who and when."""
        if self.journal and self.path:
            self.journal.reload(by_another=False)
            migrated = self.journal.sign(keys).migrated
            self._reload(by_another=False)
            self._relist(self.current)
            if migrated:
                layers.add_new_layers(self.path)

    @property
    def is_on_shape(self) -> bool:
        return bool(self.subject or (self.focus and self.focus.layer in SHAPE_LAYERS))
