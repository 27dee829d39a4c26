"""Shows on the pictures where the model looked."""

from __future__ import annotations

from functools import partial

from qgis.core import QgsRectangle
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtGui import QImage

from ...core.common import UserError, tr
from ...core.engine.client import Engine
from ...core.engine.protocol import Event, Verb
from ...core.result_format import Row, schema
from ...core.review.geometry import from_wkb
from ...core.review.session import ReviewSession
from ...core.tasks import TaskRunner
from .heat import Legend, heat_of_bands, heat_of_cells
from .pictures import Pictures

WHOLE_PICTURE = "picture"


class Explanation(QObject):
    """A word's map needs the model and the imagery. Without them, the stored attention is shown."""

    changed = pyqtSignal()

    def __init__(self, session: ReviewSession, pictures: Pictures, engine: Engine) -> None:
        super().__init__(pictures)
        self.session, self.pictures, self.engine = session, pictures, engine
        self.task, self.legend = TaskRunner(self), Legend()
        self.word = ""  # its index in the caption, or WHOLE_PICTURE
        self.reason = ""  # why there are no maps of words
        self._maps: Event | None = None
        self.task.succeeded.connect(self._take)
        self.task.failed.connect(self._fall_back)
        session.moved.connect(self._forget)

    @property
    def tile(self) -> Row | None:
        """The item's tile, if the change model wrote its caption."""
        focus, session = self.session.focus, self.session
        if focus and focus.tile and focus.tile["status"] == schema.CHANGED:
            return focus.tile if session.task == "caption" else None
        return None

    def _forget(self) -> None:
        self.task.abandon()
        self.word, self.reason, self._maps = "", "", None
        self._show()

    def choose_word(self, word: str) -> None:
        """Choosing it again puts the heatmap away."""
        if (tile := self.tile) is None:
            return
        self.word = "" if word == self.word else word
        if self._maps is None and not self.reason and not self.task.busy:
            asked = {"result": str(self.session.path), "tile_id": tile["tile_id"]}
            self.task.start(partial(self.engine.call, Verb.EXPLAIN, asked))
        if self.word:
            self.pictures.zoom_to(from_wkb(tile["wkb"]).boundingBox())
        else:
            self.pictures.zoom_to_item()
        self._show()

    def _take(self, maps: Event) -> None:
        if maps.get("stored"):
            self.reason = maps["reason"]
        elif self.tile and maps["caption"] != self.tile["caption"]:
            self.reason = tr(
                "The model now reads this tile differently: its imagery or device has changed."
            )
        else:
            self._maps = maps
        self._show()

    def _fall_back(self, error: UserError) -> None:
        self.reason = str(error)
        self._show()

    def _heat(self, tile: Row, box: QgsRectangle) -> tuple[QImage | None, str]:
        """With the legend's title."""
        if self.reason and self.session.file:
            rows = self.session.file.rows("attention", "tile_id = ?", tile["tile_id"], wkb=True)
            bands = [(row["level"], from_wkb(row["wkb"])) for row in rows]
            return heat_of_bands(bands, box), tr("Attention for the whole caption")
        if self._maps is None:
            return None, tr("Asking the model…")
        if self.word == WHOLE_PICTURE:
            return heat_of_cells(self._maps["after_map"]), tr(
                "What stands out in the later picture"
            )
        title = tr("Attention for “{0}”").format(tile["caption"].split()[int(self.word)])
        return heat_of_cells(self._maps["word_maps"][int(self.word)]), title

    def _show(self) -> None:
        image, title, box = None, "", QgsRectangle()
        if self.word and (tile := self.tile):
            box = from_wkb(tile["wkb"]).boundingBox()
            image, title = self._heat(tile, box)
        for picture in self.pictures.dates:
            picture.heat.show_image(image, box)
        self.pictures.redraw()
        self.legend.title.setText(title)
        self.changed.emit()
