"""Has QGIS's own map follow the review, and swipes or flickers the dates on it."""

from __future__ import annotations

from qgis import utils
from qgis.core import QgsRectangle
from qgis.PyQt.QtCore import QObject, Qt, QTimer
from qgis.PyQt.QtWidgets import QActionGroup, QMenu, QSlider

from ...core import layers
from ...core.common import UserError, log, tr
from ...core.inputs.areas import transformed_extent
from ...core.review.items import SHAPE_LAYERS
from ...core.review.session import ReviewSession
from ..overlays import Comparison, Outline, crs_of
from .pictures import Pictures

_NARROWEST_M = 200


class MainMap(QObject):
    def __init__(self, session: ReviewSession, pictures: Pictures, menu: QMenu) -> None:
        super().__init__(pictures)
        self.session, self.pictures, self.canvas = session, pictures, utils.iface.mapCanvas()
        self.outline = Outline(self.canvas, "#ffffff", 2)
        self.outline.band.setSecondaryStrokeColor(Qt.GlobalColor.black)
        self.comparison = Comparison(self.canvas, self)
        self.swipe_slider = QSlider(Qt.Orientation.Horizontal)
        self.swipe_slider.setRange(0, 100)
        self.swipe_slider.setValue(50)
        self.swipe_slider.setToolTip(tr("The first date is on the left"))
        self.swipe_slider.hide()
        self.swipe_slider.valueChanged.connect(lambda share: self.comparison.set_share(share / 100))
        menu.addSeparator()
        group = QActionGroup(self)
        titles = (
            tr("Map as it is"),
            tr("Swipe the dates on the map"),
            tr("Flicker the dates on the map"),
        )
        self.plain, self.swipe, self.flicker = (group.addAction(title) for title in titles)
        for action in group.actions():
            action.setCheckable(True)
            menu.addAction(action)
        self.plain.setChecked(True)
        group.triggered.connect(self._compare)
        self._active = False
        session.opened.connect(self.plain.trigger)
        session.moved.connect(self._follow)
        session.updated.connect(self._mark)
        self.canvas.destinationCrsChanged.connect(self._mark)

    def set_active(self, active: bool) -> None:
        """The map is left alone while the review is out of sight."""
        self._active = active
        self.plain.trigger()
        self._mark()
        QTimer.singleShot(0, self._follow)  # after QGIS has zoomed to a project's first layers

    def _follow(self) -> None:
        focus, file = self.session.focus, self.session.file
        if not (self._active and focus and file):
            return
        box, crs = focus.extent, crs_of(file.run["grid"]["crs"])
        side = max(
            2.2 * box.width(), 2.2 * box.height(), _NARROWEST_M * self.session.units_per_metre
        )
        around = QgsRectangle.fromCenterAndSize(box.center(), side, side)
        try:
            extent = transformed_extent(around, crs, self.canvas.mapSettings().destinationCrs())
        except UserError as error:
            log(str(error))
            return
        self.canvas.setExtent(extent)
        self.canvas.refresh()

    def _mark(self) -> None:
        focus, file = self.session.focus, self.session.file
        self.outline.clear()
        if self._active and focus and file and not focus.outline.isNull():
            self.outline.add(focus.outline, crs_of(file.run["grid"]["crs"]))

    def _compare(self) -> None:
        path, dates, stacks = self.session.path, self.pictures.dates, []
        for action in (self.swipe, self.flicker):
            action.setEnabled(self.session.task == "caption")
        self.swipe_slider.setVisible(self.swipe.isChecked())
        self.comparison.set_share(self.swipe_slider.value() / 100)
        if path and dates and not self.plain.isChecked():
            shapes = [v for role, v in layers.loaded_layers(path).items() if role in SHAPE_LAYERS]
            stacks = [[*shapes, picture.imagery] for picture in (dates[0], dates[-1])]
        self.comparison.show(stacks, self.flicker.isChecked())

    def remove(self) -> None:
        self.canvas.destinationCrsChanged.disconnect(self._mark)
        self.comparison.remove()
        self.outline.remove()
