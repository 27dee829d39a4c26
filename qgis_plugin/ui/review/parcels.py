"""Fetches the changed parcels from the engine while the review goes by parcel."""

from __future__ import annotations

from functools import partial

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.common import tr
from ...core.engine.client import Engine
from ...core.engine.protocol import Event, Verb
from ...core.parcel_choice import parcel_options
from ...core.review.items import Unit
from ...core.review.session import ReviewSession
from ...core.tasks import TaskRunner


class ParcelFetcher(QObject):
    wants_choice = pyqtSignal()

    def __init__(self, session: ReviewSession, engine: Engine) -> None:
        super().__init__(session)
        self.session, self.engine, self.task = session, engine, TaskRunner(self)
        self._stale = True
        self.task.succeeded.connect(self._take)
        self.task.failed.connect(session.failed)
        session.opened.connect(self.forget)
        session.reshaped.connect(self.forget)
        session.listed.connect(self._fetch)

    def forget(self) -> None:
        """An outline that was drawn or moved may lie in another parcel."""
        self.task.abandon()
        self._stale = True
        self._fetch()

    def choose_if_needed(self) -> None:
        path = self.session.path
        if path and self._is_wanted() and "zones" not in parcel_options(path):
            QTimer.singleShot(0, self.wants_choice.emit)

    def _is_wanted(self) -> bool:
        return self.session.listing.unit == Unit.PARCEL

    def _fetch(self) -> None:
        path = self.session.path
        if not (self._stale and path and self._is_wanted()):
            return
        arguments = {"result": str(path), **parcel_options(path)}
        if "zones" in arguments:
            self._stale = False
            self.task.start(
                partial(self.engine.call, Verb.PARCELS, arguments),
                tr("Matching changes to parcels"),
            )

    def _take(self, done: Event) -> None:
        self.session.set_parcels(done["parcels"])
        if outside := len(done["outside_change_fids"]):
            self.session.hinted.emit(
                tr("Buildings in no parcel, listed only by building: {0:,}").format(outside)
            )
