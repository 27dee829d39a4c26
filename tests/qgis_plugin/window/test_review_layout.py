"""The Review tab: its room on the screen, and what the pictures show."""

from analyst import REVIEW, RUN, pause, until
from qgis.core import QgsCoordinateReferenceSystem
from qgis.PyQt.QtCore import QPoint, QRect, Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QComboBox,
    QDockWidget,
    QLabel,
    QLineEdit,
    QSlider,
)
from reviewer import look_at, on_map, pens, verdicts

TITLE_AND_TASK_BAR = 70


def misplaced(page, window):
    """The controls that are cut off, squeezed or printed over another."""
    kinds = QAbstractButton, QAbstractScrollArea, QComboBox, QLabel, QLineEdit, QSlider
    shown = [widget for widget in page.findChildren(kinds) if widget.isVisible()]
    outer = [one for one in shown if not any(o is not one and o.isAncestorOf(one) for o in shown)]
    places = {one: QRect(one.mapTo(window, QPoint()), one.size()) for one in outer}
    return [
        (type(one).__name__, getattr(one, "text", one.toolTip)())
        for one, place in places.items()
        if one.visibleRegion().boundingRect().size() != one.size()
        or any(other is not one and place.intersects(places[other]) for other in places)
        or (isinstance(one, QLabel) and one.heightForWidth(one.width()) > one.height())
        or (isinstance(one, QAbstractButton) and one.minimumSizeHint().width() > one.width())
    ]


def picture_size(page):
    return min(min(picture.width(), picture.height()) for picture in page.pictures.dates)


def review_on_screen(user, result, width, height):
    user.resize(width, height - TITLE_AND_TASK_BAR)
    window = user.iface.mainWindow()
    layer_panel = window.findChild(QDockWidget, "Layers")
    window.resizeDocks([layer_panel, user.panel], [250, 400], Qt.Orientation.Horizontal)
    pause(100)
    before = layer_panel.width()
    page = user.review(result)
    until(lambda: user.panel.width() > 500 and not misplaced(page, window), 20)
    after = layer_panel.width()
    assert after >= before - 2
    assert (window.width(), window.height()) == (width, height - TITLE_AND_TASK_BAR)
    assert all(button.text() for button in page.toolbar.findChildren(QAbstractButton))
    return page


def test_nothing_is_cut_off_on_a_laptop(user, street):
    page = review_on_screen(user, street, 1366, 768)
    user.photograph("laptop")
    assert picture_size(page) >= 200
    window = user.iface.mainWindow()
    window.resizeDocks([user.panel], [400], Qt.Orientation.Horizontal)
    until(lambda: user.panel.width() == 400, 20)
    user.photograph("narrow")
    until(lambda: not misplaced(page, window), 20)


def test_the_panel_is_wide_only_for_the_review_and_keeps_both_widths(user, street):
    review_on_screen(user, street, 1920, 1080)
    window = user.iface.mainWindow()
    layer_panel = window.findChild(QDockWidget, "Layers")
    beside = layer_panel.width()
    for own_width, next_tab, expected in ((700, RUN, 400), (450, REVIEW, 700), (700, RUN, 450)):
        window.resizeDocks(
            [layer_panel, user.panel], [beside, own_width], Qt.Orientation.Horizontal
        )
        pause(100)
        user.open_tab(next_tab)
        until(lambda expected=expected: user.panel.width() == expected, 10)
        assert abs(layer_panel.width() - beside) <= 2


def test_the_pictures_are_large_and_zoomed_to_the_building(user, street):
    page = review_on_screen(user, street, 1920, 1080)
    assert picture_size(page) >= 360
    for picture in page.pictures.dates:
        assert picture.center().distance(on_map(580, 50)) < 0.01
        assert 30 < picture.extent().height() < 70


def test_the_review_goes_on_in_a_window_of_its_own(user, street):
    user.resize(1920, 1080)
    page = user.review(street)
    user.press("P")
    pause(200)
    assert page.workbench.isWindow() and picture_size(page) > 650
    after = page.pictures.dates[1]
    until(lambda: after.grab().toImage().pixelColor(20, after.height() - 20) != after.canvasColor())
    user.press("A", "F11")
    assert page.workbench.isFullScreen()
    user.press("R", "Escape")
    assert not page.workbench.isWindow() and page.list.isVisible()
    page.pop_out.trigger()
    page.workbench.close()
    assert page.list.isVisible() and not page.return_button.isVisible()
    assert verdicts(user, street) == ["accepted", "rejected", "", ""]


def test_captions_stay_on_the_map_during_a_review(user, street):
    def captions():
        labels = user.canvas.labelingResults()
        return (
            [one.labelText for one in labels.labelsWithinRect(user.canvas.extent())]
            if labels
            else []
        )

    user.canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:32614"))
    user.review(street)
    until(lambda: any("house" in text for text in captions()), 30)


def test_a_verdict_shows_in_the_pictures(user, street):
    page, seen = user.review(street), []
    look_at(page, 556, 36, 576, 56)
    for verdict in ("A", "R", "C"):
        seen.append(frozenset(pens(page)))
        user.press(verdict, "Up")
        pause(20)
        look_at(page, 556, 36, 576, 56)
    assert len({*seen, frozenset(pens(page))}) == 4


def test_folders_of_deep_images_are_shown_as_the_run_read_them(user, from_folders):
    page = user.review(from_folders, by="tile")
    pause(100)
    for picture in page.pictures.dates:
        assert picture.imagery.width() == 512
        block = picture.imagery.renderer().block(1, picture.imagery.extent(), 8, 4)
        assert 50 < sum(QColor(block.color(2, x)).green() for x in range(8)) / 8 < 220
