"""What the scenarios of the Review tab do with the mouse, and read off the screen."""

from analyst import LEFT, NORTH, RIGHT, WEST, pause, until
from qgis.core import QgsPointXY, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, QPoint, QPointF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication


def on_map(column, row):
    return QgsPointXY(WEST + column / 2, NORTH - row / 2)


def look_at(page, left, top, right, bottom):
    """Zooms the pictures to a box in the imagery's pixels."""
    pause(50)
    page.pictures.dates[0].setExtent(QgsRectangle(on_map(left, bottom), on_map(right, top)))


def _spot(picture, pixel):
    place = picture.getCoordinateTransform().transform(on_map(*pixel))
    spot = QPoint(round(place.x()), round(place.y()))
    assert picture.viewport().rect().contains(spot)
    return spot


def click_picture(page, *pixels, date=-1, button=LEFT):
    picture = page.pictures.dates[date]
    for pixel in pixels:
        QTest.mouseClick(picture.viewport(), button, pos=_spot(picture, pixel))


def trace(page, *pixels, date=-1):
    click_picture(page, *pixels, date=date)
    click_picture(page, pixels[-1], date=date, button=RIGHT)


def drag(page, start, end):
    picture = page.pictures.dates[-1]
    first, last, view = _spot(picture, start), _spot(picture, end), picture.viewport()
    QTest.mousePress(view, LEFT, pos=first)
    plain = Qt.KeyboardModifier.NoModifier
    move = QMouseEvent(QEvent.Type.MouseMove, QPointF(last), Qt.MouseButton.NoButton, LEFT, plain)
    QApplication.sendEvent(view, move)
    QTest.mouseRelease(view, LEFT, pos=last)


def write(field, text):
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)


def listed(page, column=1):
    model = page.list.model()
    return [model.index(row, column).data() for row in range(model.rowCount())]


def select_row(page, row):
    cell = page.list.visualRect(page.list.model().index(row, 1))
    QTest.mouseClick(page.list.viewport(), LEFT, pos=cell.center())
    pause(20)


def outlines(path):
    """By change_id."""
    layer = QgsVectorLayer(f"{path}|layername=changes")
    return {feature["change_id"]: feature.geometry() for feature in layer.getFeatures()}


def areas(user, path):
    return {row["change_id"]: round(row["area_m2"]) for row in user.stored(path, "changes")}


def verdicts(user, path, layer="changes", field="review"):
    return [row[field] or "" for row in user.stored(path, layer)]


def search(page, text):
    """Returns what is then listed."""
    earlier = page.session.listing.search
    page.filters.search.setText(text)
    until(lambda: page.session.listing.search is not earlier)
    return listed(page)


def on_the_map(page, role):
    """The fids that the project's layer shows."""
    from changecap_qgis.core.layers import loaded_layers

    return sorted(feature.id() for feature in loaded_layers(page.path)[role].getFeatures())


def heading(page, column):
    return page.list.model().headerData(column, Qt.Orientation.Horizontal)


def pens(page, date=-1):
    """How the outlines in a picture are drawn."""
    return {
        pen for pen, outline in page.pictures.dates[date].outlines.items() if outline.band.size()
    }
