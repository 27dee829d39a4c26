"""The styles of a result, and its views."""

import re
import sqlite3
from contextlib import closing
from html import unescape

from analyst import NORTH, REVIEW, RUN, WEST, choose, click, layer_named, pause, until
from qgis.core import QgsFillSymbol, QgsPointXY, QgsProject, QgsSingleSymbolRenderer, QgsUnitTypes
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QDockWidget

WHITE = "#ffffff"


def on_map(x, y):
    return QgsPointXY(WEST + x / 2, NORTH - y / 2)


def opened(user, path):
    user.panel.review_page.open(path)
    user.open_tab(RUN)
    user.canvas.setDestinationCrs(layer_named("Tiles").crs())
    return user.panel.view_bar


def look(user, scale, centre=(256, 128)):
    """Returns the labels, once the map is drawn."""
    user.canvas.setCenter(on_map(*centre))
    user.canvas.zoomScale(scale)
    user.canvas.refresh()
    pause(50)
    until(lambda: not user.canvas.isDrawing())
    pause(50)
    return user.canvas.labelingResults().labelsWithinRect(user.canvas.extent())


def colour_at(user, x, y):
    picture = user.canvas.grab().toImage()
    return picture.pixelColor(user.pixel(on_map(x, y)) * picture.devicePixelRatio())


def legend(bar):
    return [" ".join(unescape(text).split()) for text in re.findall(r">([^<]+)", bar.legend.text())]


def view(bar, name):
    click(next(button for own, button in bar.buttons.items() if own == name))


def test_captions_keep_off_the_roofs_and_last_to_the_towns_scale(user, land):
    bar = opened(user, land)
    for scale in (1500, 2390, 2700, 3590):
        labels = look(user, scale)
        assert {1, 2} <= {label.featureId for label in labels}
        assert {label.layerID for label in labels} == {layer_named("Tiles").id()}
    for label in look(user, 1500):
        assert not any(label.labelRect.contains(on_map(x, 130)) for x in (128, 384))
    assert colour_at(user, 128, 130).name() == WHITE
    assert legend(bar) == ["Appeared", "Now paving", "o'marsh"]
    labels = look(user, 3700)
    assert {label.layerID for label in labels} == {layer_named("Sites").id()}
    assert all("villas" in label.labelText for label in labels)
    view(bar, "outlines")
    assert not look(user, 3700) and not look(user, 1500)


def test_from_afar_the_largest_sites_give_their_size(user, land):
    bar = opened(user, land)
    named = {label.featureId for label in look(user, 21_000, (2500, 128))}
    sites = sorted(user.stored(land, "sites"), key=lambda site: -site["changed_m2"])
    assert len(named) >= 3 and named <= {site["fid"] for site in sites[:5]}
    assert legend(bar) == ["Site of mostly buildings", "Site of mostly ground"]


def test_sites_give_their_size_in_the_projects_units(user, land):
    def sizes():
        return " ".join(label.labelText for label in look(user, 21_000, (2500, 128)))

    opened(user, land)
    assert re.search("m²| ha", sizes())
    QgsProject.instance().setAreaUnits(QgsUnitTypes.AreaUnit.AreaSquareFeet)
    user.panel.review_page.session.follow_units()
    assert re.search("sq ft|acres", sizes()) and not re.search("m²| ha", sizes())


def test_an_accepted_outline_looks_accepted(user, land):
    user.review(land, by="tile")
    user.press("A")
    (accepted,) = {row["tile_id"] for row in user.stored(land, "changes", "outcome = 'accepted'")}
    bar = opened(user, land)
    box = (
        next(layer_named("Outlines").getFeatures(f"tile_id = {accepted}")).geometry().boundingBox()
    )
    x, y = 2 * (box.xMinimum() - WEST) + 8, 2 * (NORTH - box.yMaximum()) + 8
    look(user, 1000, (x, y))
    assert colour_at(user, x, y).name() != WHITE and "Accepted" in legend(bar)


def test_land_cover_is_filled_by_what_it_became_and_filtered(user, land):
    bar = opened(user, land)
    assert not bar.was.isVisible()
    view(bar, "cover")
    labels = look(user, 1500, (200, 128))
    assert {label.labelText.strip() for label in labels} == {
        "trees → paving",
        "grass or crops → o'marsh",
    }
    assert legend(bar) == ["Now buildings", "Now paving", "o'marsh"]
    roof, paving, marsh = (colour_at(user, *at) for at in ((128, 130), (20, 16), (276, 16)))
    assert 300 < roof.hue() < 320 and paving.saturation() == 0 and paving.name() != WHITE
    assert 50 < marsh.hue() < 60
    choose(bar.was, "trees")
    choose(bar.became, "paved")
    look(user, 1500, (100, 128))
    until(lambda: legend(bar) == ["Now paving"])
    until(lambda: len(user.panel.review_page.session.listing.items) == 1)
    choose(bar.was, "")
    choose(bar.became, "")

    project = QgsProject.instance()
    assert project.write(str(user.folder / "day.qgz"))
    project.clear()
    pause(50)
    assert not bar.isVisible()
    project.read(str(user.folder / "day.qgz"))
    look(user, 1500)
    assert bar.was.isVisible() and user.reviewed_path() == land
    view(bar, "captions")
    look(user, 1500)
    assert colour_at(user, 128, 130).name() == WHITE and legend(bar)[0] == "Appeared"
    user.panel.close()
    assert not bar.isVisible()


def test_an_older_style_is_renewed_and_the_users_own_is_kept(user, result):
    bar = opened(user, result)
    names = [node.name() for node in QgsProject.instance().layerTreeRoot().children()[0].children()]
    assert names == ["Outlines", "Ground", "Sites", "Tiles", "Attention", "Heatmap"]
    own = layer_named("Outlines")
    own.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple({"color": "red"})))
    view(bar, "cover")
    view(bar, "attention")
    look(user, 2000, (640, 128))
    assert legend(bar)[0] == "Strong attention" and own.renderer().type() == "singleSymbol"
    own.saveStyleToDatabase("mine", "", True, "")
    QgsProject.instance().clear()
    with closing(sqlite3.connect(result)) as file, file:
        file.execute("UPDATE layer_styles SET styleQML = '<qgis/>' WHERE f_table_name = 'tiles'")
    opened(user, result)
    assert layer_named("Outlines").renderer().type() == "singleSymbol"
    assert layer_named("Tiles").renderer().type() == "RuleRenderer"
    assert layer_named("Heatmap").renderer().type() == "singlebandpseudocolor"


def test_the_demo_lands_on_its_captions(user):
    """With CHANGECAP_SCREENSHOTS, this takes the docs' pictures."""
    user.resize(1500, 900)
    window = user.iface.mainWindow()
    window.findChild(QDockWidget, "Browser").hide()
    panels = [window.findChild(QDockWidget, "Layers"), user.panel]
    window.resizeDocks(panels, [220, 390], Qt.Orientation.Horizontal)
    page = user.open_tab(RUN)
    click(page.demo_button)
    until(user.reviewed_path)
    until(lambda: not user.canvas.isDrawing() and "Review" in page.status.text())
    assert page.isVisible() and page.preview.grid.band.size() == 0
    assert page.form.dates.labels() == ["2018", "2022"]
    assert all(name in page.preview.terms.text() for name in ("lbtcap-compact", "scenes-compact"))
    changed = user.stored(user.reviewed_path(), where="status = 'changed'")
    user.photograph("map")
    captions = look(user, user.canvas.scale(), (512, 384))
    assert changed and {tile["fid"] for tile in changed} == {label.featureId for label in captions}
    for name in ("attention", "cover"):
        view(user.panel.view_bar, name)
        user.photograph(name, user.canvas)
    view(user.panel.view_bar, "captions")
    review = user.open_tab(REVIEW)
    user.press("A", "A")
    user.photograph("review")
    choose(review.filters.unit, "parcel")
    until(lambda: review.session.listing.parcels)
