"""The Review tab: its room on the screen, and what it keeps off the roofs."""

from analyst import REVIEW, RUN, click, layer_named, pause, until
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
from reviewer import on_map, verdicts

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
    window.resizeDocks([layer_panel, user.dock], [250, 400], Qt.Orientation.Horizontal)
    pause(100)
    before = layer_panel.width()
    page = user.review(result)
    pause(200)
    after = layer_panel.width()
    assert after >= before - 2
    assert (window.width(), window.height()) == (width, height - TITLE_AND_TASK_BAR)
    assert not misplaced(page, window)
    buttons = map(page.toolbar.widgetForAction, page.toolbar.actions())
    assert all(button.isVisible() for button in buttons)
    return page


def test_nothing_is_cut_off_on_a_laptop(user, street):
    page = review_on_screen(user, street, 1366, 768)
    user.photograph("laptop")
    assert picture_size(page) >= 200
    window = user.iface.mainWindow()
    window.resizeDocks([user.dock], [400], Qt.Orientation.Horizontal)
    pause(200)
    assert user.dock.width() == 400 and not misplaced(page, window)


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


def test_tint_and_captions_leave_the_roofs_during_a_review(user, street):
    def drawn():
        """The colour on the map of the first roof, and the number of captions."""
        pause(100)
        user.canvas.waitWhileRendering()
        until(lambda: not user.canvas.isDrawing())
        pause(100)
        colour = user.canvas.grab().toImage().pixelColor(user.pixel(on_map(580, 50))).name()
        return colour, len(user.canvas.labelingResults().labelsWithinRect(user.canvas.extent()))

    user.review(street)
    user.canvas.setDestinationCrs(layer_named("Tiles").crs())
    assert drawn() == ("#ffffff", 0)
    user.open_tab(RUN)
    colour, captions = drawn()
    assert colour != "#ffffff" and captions == 1


def test_the_demo_for_the_manual(user):
    user.resize(1500, 900)
    window = user.iface.mainWindow()
    window.resizeDocks([window.findChild(QDockWidget, "Layers")], [250], Qt.Orientation.Horizontal)
    click(user.open_tab(RUN).demo_button)
    until(user.reviewed_path)
    page = user.open_tab(REVIEW)
    user.press("A", "A")
    assert "2 of" in page.tally.text()
    user.photograph("review")


def test_folders_of_deep_images_are_shown_as_the_run_read_them(user, from_folders):
    page = user.review(from_folders, by="tile")
    pause(100)
    for picture in page.pictures.dates:
        assert picture.imagery.width() == 512
        block = picture.imagery.renderer().block(1, picture.imagery.extent(), 8, 4)
        assert 50 < sum(QColor(block.color(2, x)).green() for x in range(8)) / 8 < 220
