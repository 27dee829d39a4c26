"""Shows on the pictures where the model looked."""

from __future__ import annotations

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.common import UserError, tr
from ...core.engine.client import Engine
from ...core.engine.protocol import Event, Verb
from ...core.review.geometry import from_wkb
from ...core.review.session import ReviewSession
from ...core.tasks import TaskRunner
from .pictures import Pictures

AFTER_MAP = "after"


class Explanation(QObject):
    """A word's map needs the model and the imagery. Without them, the stored attention is shown."""

    changed = pyqtSignal()

    def __init__(self, session: ReviewSession, pictures: Pictures, engine: Engine) -> None:
        super().__init__(pictures)
        self.session, self.pictures, self.engine = session, pictures, engine
        self.task = TaskRunner(self)
        self.word = ""  # its index in the caption, or AFTER_MAP
        self.reason = ""  # why there are no maps of words
        self._maps: Event | None = None
        self.task.succeeded.connect(self._take)
        self.task.failed.connect(self._fall_back)
        session.moved.connect(self._forget)

    def _forget(self) -> None:
        self.task.abandon()
        self.word, self.reason, self._maps = "", "", None
        self._show()

    def choose_word(self, word: str) -> None:
        tile = self.session.focus.tile if self.session.focus else None
        if tile is None:
            return
        self.word = "" if word == self.word else word
        if self._maps is None and not self.reason and not self.task.busy:
            engine, asked = (
                self.engine,
                {"result": str(self.session.path), "tile_id": tile["tile_id"]},
            )
            self.task.start(
                lambda tell, cancelled: engine.call(Verb.EXPLAIN, asked, tell, cancelled)
            )
        if self.word:
            self.pictures.zoom_to(from_wkb(tile["wkb"]).boundingBox())
        else:
            self.pictures.zoom_to_item()
        self.pictures.redraw()
        self._show()

    def _take(self, maps: Event) -> None:
        tile = self.session.focus.tile if self.session.focus else None
        if maps.get("stored"):
            self.reason = maps["reason"]
        elif tile and maps["caption"] != tile["caption"]:
            self.reason = tr(
                "The model now reads this tile differently: its imagery or device has changed."
            )
        else:
            self._maps = maps
        self._show()

    def _fall_back(self, error: UserError) -> None:
        self.reason = str(error)
        self._show()

    def _show(self) -> None:
        maps, file, focus, bands = self._maps, self.session.file, self.session.focus, []
        if self.word and self.reason and file and focus and focus.tile:
            rows = file.rows("attention", "tile_id = ?", focus.tile["tile_id"], wkb=True)
            bands = [from_wkb(row["wkb"]) for row in rows]
        for picture in self.pictures.dates:
            picture.attention.show(bands)
            if maps and self.word == AFTER_MAP:
                picture.spotlight.show_map(maps["after_map"], maps["bounds"])
            elif maps and self.word:
                picture.spotlight.show_map(maps["word_maps"][int(self.word)], maps["bounds"])
            else:
                picture.spotlight.show_map([])
        self.changed.emit()
