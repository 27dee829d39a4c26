"""One tile on both dates, with its captions and where the model looked for each word."""

from __future__ import annotations

from html import escape
from typing import Any

from qgis.gui import QgsMapCanvas, QgsMapToolEmitPoint
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QGridLayout, QLabel, QSizePolicy, QWidget

from ..core.common import Event, UserError, tr
from ..core.engine import Engine
from ..core.layers import imagery_layer, open_heatmap
from ..core.reviews import ReviewBook, Row
from ..core.tasks import Lane
from .overlays import ORANGE, Outline, Spotlight
from .widgets import label, row

AFTER_MAP = "after"


class TileViewer(QWidget):
    clicked = pyqtSignal(object)  # a point on either picture, in the result's CRS

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self.engine, self.explaining = engine, Lane(self)
        self.book: ReviewBook | None = None
        self.tile: Row | None = None
        self.dates: list[Any] = []
        self._heatmap: Any = None
        self._explanation: Event | None = None
        self._word = ""
        self.canvases = [QgsMapCanvas(self), QgsMapCanvas(self)]
        self._tools = [QgsMapToolEmitPoint(canvas) for canvas in self.canvases]
        self.spotlights = [Spotlight(canvas) for canvas in self.canvases]
        self.highlight = Outline(self.canvases[1], ORANGE, 3)
        self.show_heatmap, self.show_footprints = (
            QCheckBox(tr("Heatmap")),
            QCheckBox(tr("Footprints")),
        )
        self.show_footprints.setChecked(True)
        self.words, self.scenes = QLabel(), [label(), label()]
        self.words.setTextFormat(Qt.TextFormat.RichText)
        self.words.setWordWrap(True)
        self.words.setToolTip(tr("Click a word to see where the model looked for it"))
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.words, 0, 0, 1, 2)
        for column, (canvas, tool) in enumerate(zip(self.canvases, self._tools)):
            canvas.setMinimumSize(150, 160)
            canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            canvas.enableAntiAliasing(True)
            canvas.setMapTool(tool)
            tool.canvasClicked.connect(self._clicked)
            self.scenes[column].setAlignment(Qt.AlignmentFlag.AlignTop)
            grid.addWidget(canvas, 1, column)
            grid.addWidget(self.scenes[column], 2, column)
            grid.setColumnStretch(column, 1)
        grid.setRowStretch(1, 1)
        self.toggles = row(self.show_footprints, self.show_heatmap)
        for box in (self.show_heatmap, self.show_footprints):
            box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            box.toggled.connect(self._stack)
        self.words.linkActivated.connect(self._choose_word)
        self.explaining.succeeded.connect(self._explained)

    def _clicked(self, point: Any) -> None:
        self.clicked.emit(point)

    def use(self, book: ReviewBook | None) -> None:
        self.show_tile(None)
        for canvas in self.canvases:
            canvas.stopRendering()
            canvas.setLayers([])
            canvas.waitWhileRendering()
        self.book, self.dates, self._heatmap = book, [], None
        if book:
            self.dates = [imagery_layer(book.path, source) for source in book.run["sources"]]
            self._heatmap = open_heatmap(book.path)
            for canvas in self.canvases:
                canvas.setDestinationCrs(book.layers["tiles"].crs())

    def _stack(self) -> None:
        if self.book and self.tile:
            footprints = [self.book.layers["changes"]] * self.show_footprints.isChecked()
            heat = [self._heatmap] * (self.show_heatmap.isChecked() and self._heatmap is not None)
            for canvas, stack in zip(
                self.canvases, ([self.dates[0]], [*footprints, *heat, self.dates[1]])
            ):
                canvas.setLayers(stack)
                canvas.setExtent(self.book.shape("tiles", self.tile).boundingBox())
                canvas.refreshAllLayers()

    def show_tile(self, tile: Row | None) -> None:
        self.explaining.abandon()
        self.tile, self._explanation, self._word = tile, None, ""
        self.highlight.clear()
        for title, field, date, text in zip(
            (tr("Before"), tr("After")), ("scene_before", "scene_after"), (0, 1), self.scenes
        ):
            gone = tile and not self.dates[date].isValid()
            scene = (
                tr("the image has moved, or is a folder") if gone else tile[field] if tile else ""
            )
            text.setText(f"{title}: {scene}" if scene else title)
        self._stack()
        self._light_up()

    def _choose_word(self, link: str) -> None:
        self._word = "" if link == self._word else link
        if self._explanation is None and self.book and self.tile and not self.explaining.busy:
            engine, arguments = (
                self.engine,
                {"result": str(self.book.path), "tile_id": self.tile["tile_id"]},
            )
            self.explaining.start(
                lambda tell, cancelled: engine.call("explain", arguments, tell, cancelled)
            )
        self._light_up()

    def _explained(self, explanation: Event) -> None:
        if self.tile and explanation["caption"] == self.tile["caption"]:
            self._explanation = explanation
            self._light_up()
        else:
            self.explaining.failed.emit(
                UserError(
                    tr(
                        "The model now reads this tile differently, "
                        "so its imagery or the device has changed."
                    )
                )
            )

    def _light_up(self) -> None:
        links = []
        if self.tile and self.tile["status"] == "changed":
            for index, word in enumerate(self.tile["caption"].split()):
                decoration = "underline" if str(index) == self._word else "none"
                links.append(
                    f'<a href="{index}" style="text-decoration: '
                    f'{decoration}"><b>{escape(word)}</b></a>'
                )
            links.append(f'&nbsp;<a href="{AFTER_MAP}"><small>{tr("after-image map")}</small></a>')
        self.words.setText(" ".join(links) or escape(self.tile["caption"] if self.tile else ""))
        found = self._explanation
        for spotlight in self.spotlights:
            if found and self._word:
                values = (
                    found["after_map"]
                    if self._word == AFTER_MAP
                    else found["word_maps"][int(self._word)]
                )
                spotlight.show_map(values, found["bounds"])
            else:
                spotlight.show_map([])
