"""The Run tab."""

import json

from analyst import LEFT, NORTH, REVIEW, RUN, WEST, click, engines, layer_named, pause, until
from qgis import utils
from qgis.core import QgsApplication, QgsPointXY, QgsProject, QgsRasterLayer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDockWidget


def accepted(user, path):
    return sum(len(user.stored(path, name, "review = 'accepted'")) for name in ("tiles", "changes"))


def previewed(page, words):
    until(lambda: words in page.preview.text.text())


def test_the_demo_runs_and_opens_for_review(user):
    click(user.open_tab(RUN).demo_button)
    until(user.reviewed_path)
    assert user.dock.tabs.currentIndex() == REVIEW and layer_named("Tiles").featureCount() == 12
    page = user.open_tab(RUN)
    user.canvas.setExtent(layer_named("Synthetic after").extent().buffered(20))
    user.canvas.refresh()
    previewed(page, "about")
    assert "lbtcap-compact" in page.preview.terms.text()
    assert "scenes-compact" in page.preview.terms.text()
    assert user.fits_a_narrow_dock("run")


def test_the_plan_follows_the_area_and_a_click_is_captioned(user, pair, stand_in, clean_result):
    page = user.fresh_project(*pair, "out.gpkg", stand_in)
    previewed(page, "12 tiles")
    assert page.preview.grid.band.size() == 12

    def pixel(east, south):
        return user.pixel(QgsPointXY(WEST + east, NORTH - south))

    click(page.probe.button)
    QTest.mouseClick(user.canvas.viewport(), LEFT, pos=pixel(300, 190))
    until(lambda: "score" in page.probe.answer.text())
    assert user.stored(clean_result, where="tile_id = 7")[0]["caption"] in page.probe.answer.text()
    page.form.area.choose("rectangle")
    QTest.mousePress(user.canvas.viewport(), LEFT, pos=pixel(20, 20))
    QTest.mouseRelease(user.canvas.viewport(), LEFT, pos=pixel(200, 60))
    until(lambda: page.preview.text.text().startswith("2 tiles"))
    click(page.form.dates.swap_button)
    assert [layer.name() for layer in page.form.dates.layers()] == [pair[1].name, pair[0].name]


def test_only_the_models_in_use_have_their_terms_shown(user, pair, own_model):
    page = user.fresh_project(*pair, "out.gpkg", own_model)
    scenes = page.form.controls["scenes"].widget
    scenes.setCurrentIndex(scenes.findData("auto"))
    until(page.preview.terms.text)
    assert page.preview.terms.text() == "Terms of county: The county's own."
    scenes.setCurrentIndex(scenes.findData("changed"))
    until(lambda: "scenes-compact" in page.preview.terms.text())


def test_messages_name_controls_that_exist(user, pair, stand_in):
    page = user.fresh_project(*pair, "out.gpkg", stand_in)
    for name, value in (("bands", "9,9,9"), ("max_tiles", 2)):
        control = page.form.controls[name]
        (control.widget.setText if name == "bands" else control.widget.setValue)(value)
        previewed(page, f"“{control.option.label}”")
        assert "--" not in page.preview.text.text().replace(str(pair[0].parent), "")
        control.widget.clear()
    page.form.options.setCollapsed(False)
    page.form.more_options.setCollapsed(False)
    assert user.fits_a_narrow_dock("run-options")


def test_replacing_a_reviewed_result_offers_to_keep_the_reviews(user, pair, result, stand_in):
    page = user.fresh_project(*pair, result.name, stand_in)
    user.review(result)
    user.press("A")
    created = user.stored(result, "run")[0]["fingerprint"]
    page.form.controls["min_area"].widget.setValue(5)
    user.run(user.open_tab(RUN))
    assert user.told("holds 1 review") and user.reviewed_path() == result
    assert user.stored(result, "run")[0]["fingerprint"] == created
    user.answers = ["Keep the reviews"]
    user.run(user.open_tab(RUN))
    assert user.stored(result, "run")[0]["fingerprint"] != created and accepted(user, result) == 1
    user.answers = ["Discard them"]
    user.run(user.open_tab(RUN))
    assert accepted(user, result) == 0


def test_a_new_result_of_reviewed_imagery_is_offered_its_reviews(user, pair, stand_in):
    page = user.fresh_project(*pair, "", stand_in)
    QgsProject.instance().setPresetHomePath(str(user.folder))
    user.run(page)
    first = user.reviewed_path()
    user.press("A")
    user.answers = ["Carry them over"]
    user.run(user.open_tab(RUN))
    second = user.reviewed_path()
    assert second != first and accepted(user, first) == accepted(user, second) == 1
    user.messages.clear()
    click(user.open_tab(RUN).form.dates.swap_button)
    user.run(page)
    assert not user.told("review(s)") and accepted(user, user.reviewed_path()) == 0


def test_a_list_of_layers_is_a_series_and_grows_by_a_year(user, flights, stand_in):
    page, output = user.fresh_project(*flights[:2], "out.gpkg", stand_in), user.folder / "out.gpkg"
    user.run(page)
    user.press("A")
    user.open_tab(RUN)
    click(page.form.dates.add_button)
    newest = QgsProject.instance().addMapLayer(QgsRasterLayer(str(flights[2]), flights[2].stem))
    page.form.dates.rows[2].picker.setLayer(newest)
    assert page.form.dates.labels() == ["2016", "2018", "2020"]
    previewed(page, "2 tiles")
    assert user.fits_a_narrow_dock("run-series")
    user.answers = ["Keep the reviews"]
    user.run(page)
    found = [(one["first_seen"], one["review"]) for one in user.stored(output, "changes")]
    assert sorted(found) == [("2018", "accepted"), ("2020", "")]
    sources = json.loads(user.stored(output, "run")[0]["sources"])
    assert [source["label"] for source in sources] == ["2016", "2018", "2020"]


def test_a_reopened_project_has_its_dates_and_never_a_heatmap(user, flights, result):
    page, project = user.fresh_project(*flights[:2], "out.gpkg"), QgsProject.instance()
    newest = project.addMapLayer(QgsRasterLayer(str(flights[2]), "newest"))
    page.form.dates.choose([*page.form.dates.layers(), newest])
    page.form.dates.rows[2].label.setText("spring 2020")
    user.review(result)
    assert project.write(str(user.folder / "day.qgz"))
    project.clear()
    assert not page.form.dates.is_series
    project.read(str(user.folder / "day.qgz"))
    names = [layer.name() for layer in page.form.dates.layers()]
    assert names == [flights[0].name, flights[1].name, "newest"]
    assert page.form.dates.labels() == ["2016", "2018", "spring 2020"]
    assert layer_named("Heatmap") and page.form.dates.rows[0].picker.count() == 3


def test_a_killed_engine_and_a_cancel_keep_their_work(user, long_pair, stand_in):
    page, output = user.fresh_project(*long_pair, "long.gpkg", stand_in), user.folder / "long.gpkg"
    scenes = page.form.controls["scenes"].widget
    scenes.setCurrentIndex(scenes.findData("all"))  # slow enough to interrupt
    page.form.controls["threads"].widget.setValue(1)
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
    assert len(user.stored(output)) == 64 and accepted(user, output) == 1
    groups = QgsProject.instance().layerTreeRoot().findGroups()
    assert [group.name() for group in groups] == ["long"]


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
