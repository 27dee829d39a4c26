"""Hands and eyes for the scenarios, inside QGIS."""

import gc
import os
import time
from pathlib import Path

from qgis import utils
from qgis.core import QgsProject, QgsRasterLayer, QgsSettings, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMessageBarItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox

PLUGIN = "changecap_qgis"
RUN, REVIEW, TRAIN, ENGINE = range(4)
WEST, NORTH = 620_000, 3_360_000  # the corner of the synthetic pair, in EPSG:32614
LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


def pause(milliseconds):
    """Unlike QTest.qWait, this lets Python's other threads run."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        pause(30)


def click(widget):
    assert widget.isVisible() and widget.isEnabled()
    widget.click()


def choose(box, value):
    """In a drop-down list, as a user does."""
    assert box.isVisible() and box.isEnabled() and box.findData(value) >= 0
    box.setCurrentIndex(box.findData(value))
    box.activated.emit(box.currentIndex())


def layer_named(name):
    (layer,) = QgsProject.instance().mapLayersByName(name)
    return layer


def engines():
    """Child processes that run the engine."""
    from changecap_qgis.core.engine.child import Process

    # A task's thread may still be building one.
    started = [c for c in gc.get_objects() if type(c) is Process and hasattr(c, "process")]
    return [child.process for child in started if child.process.poll() is None]


class Analyst:
    """Each scenario gets one, with an empty folder and project, and a freshly loaded plugin."""

    def __init__(self, folder):
        self.folder, self.iface = folder, utils.iface
        self.canvas, self.messages = self.iface.mapCanvas(), []
        self.answers = []  # for the coming dialogs: a button's text, or a function of the dialog
        self._environment = dict(os.environ)
        self._watching_dialogs = QTimer()
        self._watching_dialogs.timeout.connect(self._answer)

    def arrive(self, installed):
        self.iface.messageBar().widgetAdded.connect(self._note)
        self._watching_dialogs.start(100)
        self.iface.newProject()
        if installed and PLUGIN not in utils.plugins:
            assert utils.loadPlugin(PLUGIN) and utils.startPlugin(PLUGIN)
        self.resize(1500, 950)

    def leave(self):
        self.answers.clear()
        try:
            for layer in QgsProject.instance().mapLayers().values():
                if layer.isEditable():
                    layer.rollBack()
            if PLUGIN in utils.plugins:
                assert utils.unloadPlugin(PLUGIN)
        finally:
            QgsProject.instance().clear()
            QgsSettings().remove("changecap")
            os.environ.clear()
            os.environ.update(self._environment)
            pause(30)
            self._watching_dialogs.stop()
            self.iface.messageBar().widgetAdded.disconnect(self._note)
            self.iface.messageBar().clearWidgets()

    def restart_plugin(self):
        assert utils.unloadPlugin(PLUGIN) and utils.loadPlugin(PLUGIN) and utils.startPlugin(PLUGIN)

    def _note(self, item):
        self.messages.append(sip.cast(item, QgsMessageBarItem).text())

    def _answer(self):
        """A dialog that the scenario has no answer for is dismissed."""
        dialog = QApplication.activeModalWidget()
        if dialog is None:
            return
        if isinstance(dialog, QMessageBox):
            self.messages.append(dialog.text())
        answer = self.answers.pop(0) if self.answers else None
        if isinstance(answer, str):
            (button,) = (b for b in dialog.buttons() if b.text().replace("&", "") == answer)
            button.click()
        elif answer:
            answer(dialog)
        else:
            dialog.reject()

    def told(self, words):
        return any(words in text for text in self.messages)

    def resize(self, width, height):
        self.iface.mainWindow().setGeometry(0, 0, width, height)
        pause(50)

    @property
    def panel(self):
        return utils.plugins[PLUGIN].panel

    def open_tab(self, index):
        self.panel.tabs.setCurrentIndex(index)
        pause(50)
        return self.panel.tabs.widget(index).widget()

    def review(self, path, by=None):
        """Returns the review page, with a result open."""
        self.panel.review_page.open(path)
        page = self.open_tab(REVIEW)
        if by:
            choose(page.filters.unit, by)
        return page

    def reviewed_path(self):
        """The result that the review page shows, or None."""
        return self.panel.review_page.path

    def fresh_project(self, before, after, output, model=None):
        """Returns the run page, with two rasters or layers chosen, and no scene captions."""
        QgsProject.instance().clear()
        page, layers = self.open_tab(RUN), []
        for layer in (before, after):
            if isinstance(layer, Path):
                layer = QgsRasterLayer(str(layer), layer.name)
            layers.append(QgsProject.instance().addMapLayer(layer))
        page.form.dates.choose(layers)
        page.form.area.choose("overlap")
        page.form.output.setFilePath(str(self.folder / output) if output else "")
        scenes = page.form.controls["scenes"].widget
        scenes.setCurrentIndex(scenes.findData("none"))
        if model:
            page.form.controls["model"].widget.choose(model)
        self.canvas.setDestinationCrs(layer.crs())
        self.canvas.setExtent(layer.extent())
        return page

    def fits_a_narrow_panel(self, name):
        """Whether the open tab needs no sideways scrolling on a laptop. It is photographed."""
        self.resize(1366, 768)
        self.iface.mainWindow().resizeDocks([self.panel], [380], Qt.Orientation.Horizontal)
        pause(100)
        self.photograph(name)
        return self.panel.tabs.currentWidget().horizontalScrollBar().maximum() == 0

    def run(self, page):
        click(page.run_button)
        until(lambda: not page.running.busy and QApplication.activeModalWidget() is None)

    def pixel(self, point):
        place = self.canvas.getCoordinateTransform().transform(point)
        return QPoint(int(place.x()), int(place.y()))

    def press(self, *keys):
        for key in keys:
            QTest.keyClick(self.panel.review_page.list, getattr(Qt.Key, f"Key_{key}"))

    def stored(self, path, layer="tiles", where="1"):
        own = QgsVectorLayer(f"{path}|layername={layer}")
        return [dict(zip(own.fields().names(), f.attributes())) for f in own.getFeatures(where)]

    def photograph(self, name, widget=None):
        """Keeps the docs' screenshots in the folder that CHANGECAP_SCREENSHOTS names."""
        if folder := os.environ.get("CHANGECAP_SCREENSHOTS"):
            self.iface.messageBar().clearWidgets()
            pause(1000)
            canvases = self.iface.mainWindow().findChildren(QgsMapCanvas)
            until(lambda: not any(canvas.isDrawing() for canvas in canvases))
            pause(500)
            (widget or self.iface.mainWindow()).grab().save(str(Path(folder, f"{name}.png")))
