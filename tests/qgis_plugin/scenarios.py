"""A day with the plugin, played inside a real QGIS. Each scenario starts where the last ended."""

import gc
import os
import sys
from pathlib import Path

from analyst import click, pause, until
from qgis import utils
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QFileDialog

ALL = []
RUN, REVIEW, ENGINE = range(3)
UTM = QgsCoordinateReferenceSystem("EPSG:32614")
WEST, NORTH = 620_000, 3_360_000
LEFT = Qt.MouseButton.LeftButton


def scenario(play):
    ALL.append(play)
    return play


def engines():
    """Child processes that run the engine."""
    from changecap_qgis.core.processes import Child

    # A task's thread may still be building one.
    started = [c for c in gc.get_objects() if type(c) is Child and hasattr(c, "process")]
    return [child.process for child in started if child.process.poll() is None]


def layer_named(name):
    (layer,) = QgsProject.instance().mapLayersByName(name)
    return layer


@scenario
def the_zip_installs(user):
    import pyplugin_installer

    user.items_at_start = len(user.canvas.scene().items())
    pyplugin_installer.instance().installFromZipFile(user.job["zip"])
    until(lambda: "changecap_qgis" in utils.plugins and user.dock.isVisible())
    assert user.dock.tabs.currentIndex() == ENGINE and not user.dock.tabs.isTabEnabled(RUN)
    assert not {"changecap", "onnxruntime", "cv2", "rasterio", "torch"} & set(sys.modules)


@scenario
def the_installer_picks_a_runtime_and_a_proxy(user):
    from changecap_qgis.core.installer import runtime_for
    from changecap_qgis.core.processes import clean_environment

    assert runtime_for("581.15\n")[0].endswith(">=1.27") and runtime_for("550.54")[0].endswith(
        "<1.27"
    )
    assert "too old" in runtime_for("470.1")[1] and "gpu" not in runtime_for("")[0]
    proxy = {
        "Enabled": True,
        "Type": "HttpProxy",
        "Host": "127.0.0.1",
        "Port": "3128",
        "User": "a@b",
    }
    for name, value in proxy.items():
        QgsSettings().setValue(f"proxy/proxy{name}", value)
    chosen = clean_environment()["HTTPS_PROXY"]
    QgsSettings().remove("proxy")
    assert chosen == "http://a%40b:@127.0.0.1:3128"


@scenario
def one_button_builds_the_engine_in_a_poisoned_environment(user):
    page, poison = user.open_tab(ENGINE), ("PYTHONHOME", "PYTHONPATH", "PROJ_LIB", "GDAL_DATA")
    os.environ.update(dict.fromkeys(poison, str(user.folder / "poison")))
    user.photograph("install")
    click(page.install_button)
    click(page.cancel_button)
    until(lambda: not page.installing.busy)
    assert page.install_button.text() == "Install"
    if "wheels" in user.job:
        page.python.setFilePath(os.path.realpath(user.job["python"]))
        page.wheels.setFilePath(user.job["wheels"])
    click(page.install_button)
    until(lambda: not page.installing.busy, 400)
    assert "ready" in page.status.text() and user.dock.tabs.currentIndex() == RUN
    assert QgsSettings().value("changecap/python").startswith(str(user.folder))
    click(user.open_tab(ENGINE).diagnostics_button)
    until(lambda: "onnxruntime" in QApplication.clipboard().text())
    assert all(os.environ[name].endswith("poison") for name in poison)
    del os.environ["PROJ_LIB"], os.environ["GDAL_DATA"]  # QGIS's own new threads would read these


@scenario
def the_demo_runs_and_loads_styled(user):
    click(user.open_tab(RUN).demo_button)
    until(lambda: user.dock.review_page.book)
    group = QgsProject.instance().layerTreeRoot().children()[0]
    assert [node.name() for node in group.children()] == [
        "Footprints",
        "Tiles",
        "Attention",
        "Heatmap",
    ]
    tiles = layer_named("Tiles")
    assert (
        tiles.renderer().type() == "RuleRenderer"
        and tiles.labelsEnabled()
        and tiles.mapTipTemplate()
    )
    assert layer_named("Heatmap").renderer().type() == "singlebandpseudocolor"
    assert sorted(row["tile_id"] for row in user.dock.review_page.list.tiles.rows) == [3, 4, 7, 9]
    user.photograph("review")


@scenario
def the_plan_follows_the_area_and_a_click_is_captioned(user):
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
        user.stored(user.dock.review_page.book.path, where="tile_id = 7")[0]["caption"]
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


@scenario
def decisions_are_saved_at_once(user):
    page = user.open_tab(REVIEW)
    path, order = page.book.path, [row["tile_id"] for row in page.list.tiles.rows]
    captions = [row["caption"] for row in user.stored(path)]
    page.list.selectRow(0)
    user.press("A", "R", "R", "U")
    assert page.list.current()["tile_id"] == order[2]
    for field, text in (
        (page.verdicts.caption, "a Yurt's porch"),
        (page.verdicts.note, "call <them>"),
    ):
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
    user.press("F", "R")
    saved = {row["tile_id"]: row for row in user.stored(path)}
    assert [saved[tile]["review"] for tile in order] == ["accepted", "rejected", "", ""]
    assert (saved[order[2]]["review_caption"], saved[order[2]]["review_note"]) == (
        "a Yurt's porch",
        "call <them>",
    )
    assert [row["caption"] for row in saved.values()] == captions
    assert len(user.stored(path, "changes", "review = 'rejected'")) == 1


@scenario
def search_filters_the_list_and_the_map(user):
    page = user.open_tab(REVIEW)
    page.search.setText("YURT'S")
    until(lambda: len(page.list.tiles.rows) == 1)
    (tile,) = layer_named("Tiles").getFeatures()
    assert {f["tile_id"] for f in layer_named("Footprints").getFeatures()} == {tile["tile_id"]}
    page.search.clear()
    page.least_score.setValue(100)
    until(lambda: not page.list.tiles.rows)
    page.least_score.setValue(0)
    until(lambda: len(page.list.tiles.rows) == 4 and layer_named("Tiles").featureCount() == 12)


@scenario
def a_word_shows_where_the_model_looked_and_the_dates_swipe(user):
    page = user.open_tab(REVIEW)
    page.list.choose(next(row for row in page.list.tiles.rows if row["tile_id"] == 9))
    page.viewer.words.linkActivated.emit("1")
    until(lambda: page.viewer.spotlights[1].image is not None)
    page.compare.setCurrentIndex(page.compare.findData("swipe"))
    until(lambda: page.comparison.curtain.images)
    assert page.comparison.curtain.images[0] != page.comparison.curtain.images[1]
    user.photograph("explain")
    page.compare.setCurrentIndex(page.compare.findData("flicker"))
    until(lambda: page.comparison.curtain.share == 1)
    until(lambda: page.comparison.curtain.share == 0)


@scenario
def an_audit_estimates_the_misses(user):
    page = user.open_tab(REVIEW)
    click(page.audit)
    user.press("A", "M", "A", "A")
    assert "1 of 4 missed" in page.tally.text() and "about 2 of 8" in page.tally.text()
    assert [row["status"] for row in user.stored(page.book.path, where="review = 'missed'")] == [
        "unchanged"
    ]
    click(page.audit)
    assert len(page.list.tiles.rows) == 5


@scenario
def one_button_writes_a_report(user):
    from changecap_qgis.ui import report_button

    opened, page = [], user.open_tab(REVIEW)
    report_button.QDesktopServices = type("Desktop", (), {"openUrl": opened.append})
    report_button.QFileDialog = type(
        "Dialog",
        (QFileDialog,),
        {"getSaveFileName": lambda *_: (str(user.folder / "r"), "HTML (*.html)")},
    )
    click(page.report_button)
    until(lambda: opened)
    assert "call &lt;them&gt;" in Path(opened[0].toLocalFile()).read_text("utf-8")


@scenario
def reviews_are_not_replaced_without_a_yes(user):
    path = user.dock.review_page.book.path
    page = user.open_tab(RUN)
    click(page.demo_button)
    until(
        lambda: (
            any("holds reviews" in text for text in user.messages) and user.dock.review_page.book
        )
    )
    assert user.stored(path, where="review = 'missed'")


@scenario
def a_saved_project_and_an_old_result_reopen(user):
    project, page = QgsProject.instance(), user.open_tab(REVIEW)
    path = page.book.path
    assert project.write(str(user.folder / "day.qgz"))
    project.clear()
    assert page.book is None and not Path(f"{path}-wal").exists()
    project.read(str(user.folder / "day.qgz"))
    until(lambda: page.book)
    assert "3 reviewed" in page.tally.text()
    page.open(user.folder / "county.gpkg")
    page.search.setText("road")
    until(lambda: len(page.list.tiles.rows) == 12_500)
    page.list.selectRow(0)
    user.press("A")
    assert len(user.stored(user.folder / "county.gpkg", where="review = 'accepted'")) == 1
    page.search.clear()


@scenario
def a_killed_engine_and_a_cancel_keep_their_work(user):
    page, output = (
        user.fresh_project("long before.tif", "long after.tif", "long.gpkg"),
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
    until(lambda: user.dock.review_page.book)
    assert 8 <= len(user.stored(output)) < 64 and user.dock.review_page.book.run["partial"]
    user.press("A")
    user.run(user.open_tab(RUN))
    assert (
        len(user.stored(output)) == 64
        and len(user.stored(output, where="review = 'accepted'")) == 1
    )
    assert [group.name() for group in QgsProject.instance().layerTreeRoot().findGroups()] == [
        "long"
    ]


@scenario
def an_xyz_layer_and_three_crss(user):
    url = user.job["xyz"] + "/%7Bz%7D/%7Bx%7D/%7By%7D.png"
    web = QgsRasterLayer(f"type=xyz&url={url}&zmin=18&zmax=18", "web", "wms")
    page = user.fresh_project(web, "after año.tif", "web.gpkg")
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


@scenario
def processing_runs_each_algorithm(user):
    import processing

    before, after = (str(user.folder / f"{name} año.tif") for name in ("before", "after"))
    extent = f"{WEST + 260},{WEST + 370},{NORTH - 250},{NORTH - 10} [EPSG:32614]"
    captioned = processing.run(
        "changecap:caption",
        {"BEFORE": before, "AFTER": after, "EXTENT": extent, "OUTPUT": "TEMPORARY_OUTPUT"},
    )
    assert captioned["CHANGED_TILES"] == 2 and layer_named("Footprints").featureCount() > 10
    zones = {"ZONES": captioned["TILES"], "ZONE_FIELD": "tile_id", "PER_ZONE": True}
    table = processing.run(
        "changecap:report",
        {"INPUT": captioned["OUTPUT"], **zones, "OUTPUT": str(user.folder / "z.csv")},
    )
    assert len(Path(table["OUTPUT"]).read_text("utf-8").splitlines()) == 3
    described = processing.run(
        "changecap:describe", {"IMAGE": after, "EXTENT": extent, "OUTPUT": "TEMPORARY_OUTPUT"}
    )
    assert [bool(tile["caption"]) for tile in user.stored(described["OUTPUT"])] == [True, True]
    processing.run(
        "changecap:dataset",
        {"INPUT": [str(user.folder / "long.gpkg")], "OUTPUT": str(user.folder / "set")},
    )
    assert (user.folder / "set" / "LevirCCcaptions.json").exists()
    try:
        processing.run(
            "changecap:caption",
            {"BEFORE": before, "AFTER": after, "BANDS": "9,9,9", "OUTPUT": "TEMPORARY_OUTPUT"},
        )
        raise AssertionError("a wrong band was taken")
    except QgsProcessingException as error:
        assert "has 3 band(s)" in str(error)


@scenario
def unloading_mid_run_leaves_nothing_and_it_reloads(user):
    from changecap_qgis.core.installer import environment_folder

    folder, page = (
        environment_folder(),
        user.fresh_project("long before.tif", "long after.tif", "cut.gpkg"),
    )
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
    assert len(user.canvas.scene().items()) == user.items_at_start
    QgsProject.instance().clear()
    assert utils.loadPlugin("changecap_qgis") and utils.startPlugin("changecap_qgis")
    until(user.dock.isVisible)
    page = user.open_tab(ENGINE)
    click(page.remove_button)
    until(lambda: page.install_button.text() == "Install" and not page.installing.busy)
    assert not folder.exists()
