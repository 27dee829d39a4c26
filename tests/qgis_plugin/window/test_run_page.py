"""The Run tab."""

from analyst import LEFT, NORTH, REVIEW, RUN, WEST, click, engines, layer_named, pause, until
from qgis import utils
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDockWidget

UTM = QgsCoordinateReferenceSystem("EPSG:32614")


def test_the_demo_runs_and_opens_for_review(user):
    click(user.open_tab(RUN).demo_button)
    until(user.reviewed_path)
    assert user.dock.tabs.currentIndex() == REVIEW and layer_named("Tiles").featureCount() == 12


def test_the_plan_follows_the_area_and_a_click_is_captioned(user):
    click(user.open_tab(RUN).demo_button)
    until(user.reviewed_path)
    page = user.open_tab(RUN)
    user.canvas.setExtent(layer_named("Synthetic after").extent().buffered(20))
    user.canvas.refresh()
    until(lambda: "12 tiles" in page.preview.text() and "about" in page.preview.text())
    assert page.grid.band.size() == 12
    click(page.probe.button)
    QTest.mouseClick(
        user.canvas.viewport(), LEFT, pos=user.pixel(QgsPointXY(WEST + 300, NORTH - 190))
    )
    until(lambda: "score" in page.probe.answer.text())
    assert (
        user.stored(user.reviewed_path(), where="tile_id = 7")[0]["caption"]
        in page.probe.answer.text()
    )
    user.photograph("run")
    page.form.area.setCurrentIndex(page.form.area.findData("rectangle"))
    QTest.mousePress(
        user.canvas.viewport(), LEFT, pos=user.pixel(QgsPointXY(WEST + 20, NORTH - 20))
    )
    QTest.mouseRelease(
        user.canvas.viewport(), LEFT, pos=user.pixel(QgsPointXY(WEST + 200, NORTH - 60))
    )
    until(lambda: page.preview.text().startswith("2 tiles"))
    click(page.form.swap_button)
    assert page.form.before.currentLayer().name() == "Synthetic after"


def test_reviews_are_not_replaced_without_a_yes(user, pair, result):
    user.review(result)
    user.press("A")
    user.run(user.fresh_project(*pair, result.name))
    assert user.told("holds reviews") and user.stored(result, where="review = 'accepted'")


def test_a_killed_engine_and_a_cancel_keep_their_work(user, long_pair):
    page, output = (
        user.fresh_project(*long_pair, "long.gpkg"),
        user.folder / "long.gpkg",
    )
    click(page.run_button)
    until(lambda: page.found.band.size() > 0)
    for process in engines():
        process.kill()
    until(lambda: "stopped unexpectedly" in page.status.text())
    click(page.run_button)
    until(lambda: page.found.band.size() > 0)
    click(page.cancel_button)
    until(user.reviewed_path)
    assert 8 <= len(user.stored(output)) < 64 and user.stored(output, "run")[0]["partial"]
    user.press("A")
    user.run(user.open_tab(RUN))
    assert (
        len(user.stored(output)) == 64
        and len(user.stored(output, where="review = 'accepted'")) == 1
    )
    assert [group.name() for group in QgsProject.instance().layerTreeRoot().findGroups()] == [
        "long"
    ]


def test_an_xyz_layer_and_three_crss(user, pair, xyz):
    url = xyz + "/%7Bz%7D/%7Bx%7D/%7By%7D.png"
    web = QgsRasterLayer(f"type=xyz&url={url}&zmin=18&zmax=18", "web", "wms")
    page = user.fresh_project(web, pair[1], "web.gpkg")
    QgsProject.instance().layerTreeRoot().findLayer(web).setItemVisibilityChecked(False)
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:2277"))
    area = QgsVectorLayer("Polygon?crs=EPSG:4326", "area", "memory")
    for top in (NORTH - 10, NORTH - 300):
        shape, feature = (
            QgsGeometry.fromRect(QgsRectangle(WEST + 140, top - 50, WEST + 370, top)),
            QgsFeature(),
        )
        shape.transform(QgsCoordinateTransform(UTM, area.crs(), QgsProject.instance()))
        feature.setGeometry(shape)
        area.dataProvider().addFeatures([feature])
    area.selectByIds([1])
    page.form.area_layer.setLayer(QgsProject.instance().addMapLayer(area))
    page.form.area.setCurrentIndex(page.form.area.findData("layer"))
    page.form.selected_only.setChecked(True)
    until(lambda: page.preview.text().startswith("2 tiles"))
    user.run(page)
    QgsProject.instance().clear()
    assert [(t["tile_id"], t["status"]) for t in user.stored(user.folder / "web.gpkg")] == [
        (2, "unchanged"),
        (3, "changed"),
    ]


def test_unloading_mid_run_leaves_nothing_and_it_reloads(user, long_pair):
    assert utils.unloadPlugin("changecap_qgis")
    items_at_start = len(user.canvas.scene().items())
    assert utils.loadPlugin("changecap_qgis") and utils.startPlugin("changecap_qgis")
    page = user.fresh_project(*long_pair, "cut.gpkg")
    click(page.run_button)
    until(engines)
    children = engines()
    del page
    assert utils.unloadPlugin("changecap_qgis")
    pause(300)
    assert all(process.poll() is not None for process in children)
    assert not user.iface.mainWindow().findChildren(QDockWidget, "ChangeCapDock")
    assert QgsApplication.processingRegistry().providerById("changecap") is None
    assert not [
        action for action in user.iface.rasterMenu().actions() if "ChangeCap" in action.text()
    ]
    assert len(user.canvas.scene().items()) == items_at_start
    QgsProject.instance().clear()
    assert utils.loadPlugin("changecap_qgis") and utils.startPlugin("changecap_qgis")
    until(user.dock.isVisible)
