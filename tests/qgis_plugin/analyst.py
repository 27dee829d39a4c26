"""Hands and eyes for the scenarios, inside QGIS."""

import os
import time
from pathlib import Path

from qgis import utils
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox


def pause(milliseconds):
    """Unlike QTest.qWait, this lets Python's other threads run."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        pause(30)


def click(widget):
    assert widget.isVisible() and widget.isEnabled()
    widget.click()


class Analyst:
    def __init__(self, job):
        self.job, self.folder, self.iface = job, Path(job["folder"]), utils.iface
        self.canvas, self.messages = self.iface.mapCanvas(), []
        self.iface.messageBar().widgetAdded.connect(
            lambda item: self.messages.append(item.text() if hasattr(item, "text") else "")
        )
        self.iface.mainWindow().setGeometry(0, 0, 1500, 950)
        self.iface.newProject()
        self._doorman = QTimer()
        self._doorman.timeout.connect(self._answer)
        self._doorman.start(100)

    def _answer(self):
        """Says no to every question."""
        box = QApplication.activeModalWidget()
        if isinstance(box, QMessageBox):
            self.messages.append(box.text())
        if box is not None:
            box.reject()

    @property
    def dock(self):
        return utils.plugins["changecap_qgis"].dock

    def open_tab(self, index):
        self.dock.tabs.setCurrentIndex(index)
        pause(50)
        return self.dock.tabs.widget(index).widget()

    def fresh_project(self, before, after, output):
        """Returns the run page, with two layers chosen."""
        QgsProject.instance().clear()
        page = self.open_tab(0)
        for layer, picker in ((before, page.form.before), (after, page.form.after)):
            layer = (
                QgsRasterLayer(str(self.folder / layer), layer) if isinstance(layer, str) else layer
            )
            picker.setLayer(QgsProject.instance().addMapLayer(layer))
        page.form.area.setCurrentIndex(0)
        page.form.output.setFilePath(str(self.folder / output))
        self.canvas.setDestinationCrs(layer.crs())
        self.canvas.setExtent(layer.extent())
        return page

    def run(self, page):
        click(page.run_button)
        until(lambda: not page.running.busy and QApplication.activeModalWidget() is None)

    def pixel(self, point):
        place = self.canvas.getCoordinateTransform().transform(point)
        return QPoint(int(place.x()), int(place.y()))

    def press(self, *keys):
        for key in keys:
            QTest.keyClick(self.dock.review_page.list, getattr(Qt.Key, f"Key_{key}"))

    def stored(self, path, layer="tiles", where="1"):
        own = QgsVectorLayer(f"{path}|layername={layer}")
        return [dict(zip(own.fields().names(), f.attributes())) for f in own.getFeatures(where)]

    def photograph(self, name):
        """Keeps the docs' screenshots in the folder that CHANGECAP_SCREENSHOTS names."""
        if folder := os.environ.get("CHANGECAP_SCREENSHOTS"):
            self.iface.messageBar().clearWidgets()
            pause(2000)
            self.iface.mainWindow().grab().save(str(Path(folder, f"{name}.png")))
