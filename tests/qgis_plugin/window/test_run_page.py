"""The Run tab."""

import json

from analyst import (
    LEFT,
    NORTH,
    REVIEW,
    RUN,
    WEST,
    choose,
    click,
    engines,
    layer_named,
    pause,
    until,
)
from qgis import utils
from qgis.core import Qgis, QgsApplication, QgsPointXY, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDockWidget


def accepted(user, path):
    return sum(len(user.stored(path, name, "review = 'accepted'")) for name in ("tiles", "changes"))


def previewed(page, words):
    until(lambda: words in page.preview.text.text())


def test_the_two_latest_images_are_suggested_with_their_years(user, flights, stand_in):
    page, project = user.open_tab(RUN), QgsProject.instance()
    dates = page.form.dates

    def add(path, name):
        project.addMapLayer(QgsRasterLayer(str(path), name))
        pause(50)

    add(flights[2], "Flight 20200612")
    add(flights[0], "sheet_2047_2016")
    add(flights[1], "Unnamed")
    assert [layer.name() for layer in dates.layers()] == ["sheet_2047_2016", "Flight 20200612"]
    assert dates.labels() == ["2016", "2020"]
    QTest.keyClicks(dates.rows[0].label, "-05-30")
    add(flights[1], "Flight 2018")
    assert dates.labels() == ["2016-05-30", "2020"]
    page.form.output.setFilePath(str(user.folder / "out.gpkg"))
    page.form.choose_model(stand_in)
    user.run(page)
    sources = json.loads(user.stored(user.reviewed_path(), "run")[0]["sources"])
    assert [source["label"] for source in sources] == ["2016-05-30", "2020"]
    assert user.panel.tabs.currentIndex() == REVIEW


def test_a_warning_is_not_covered_by_the_success(user, flights, stand_in):
    page = user.fresh_project(*flights[:2], "out.gpkg", stand_in)
    page.form.controls["resolution"].widget.setValue(4)
    user.run(page)
    warnings = json.loads(user.stored(user.reviewed_path(), "run")[0]["warnings"])
    assert user.iface.messageBar().currentItem().level() == Qgis.MessageLevel.Warning
    assert warnings and all(text in page.status.text() for text in warnings)


def test_the_plan_follows_the_area_and_a_click_is_captioned(user, pair, stand_in, clean_result):
    page = user.fresh_project(*pair, "out.gpkg", stand_in)
    previewed(page, "12 tiles")
    assert (
        page.preview.grid.band.size() == 12 and "Runs on: CPU\n" in page.preview.text.text() + "\n"
    )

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
    scene_models = page.form.controls["scene_model"].widget.box
    scene_models.setCurrentIndex(scene_models.findText("scenes-compact"))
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
    assert user.fits_a_narrow_panel("run-options")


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


def test_reviews_of_other_files_are_carried_once_the_flights_are_said_to_be_the_same(
    user, retouched_pair, result, stand_in
):
    page = user.fresh_project(*retouched_pair, result.name, stand_in)
    user.review(result)
    user.press("A")
    user.answers = ["Keep the reviews", "The same flights"]
    user.run(user.open_tab(RUN))
    until(lambda: not user.answers and not page.running.busy and user.reviewed_path())
    assert user.told("retouched.tif") and accepted(user, result) == 1
    assert "retouched" in user.stored(result, "run")[0]["sources"]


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
    assert user.fits_a_narrow_panel("run-series")
    user.answers = ["Keep the reviews"]
    user.run(page)
    found = [(one["first_seen"], one["review"]) for one in user.stored(output, "changes")]
    assert sorted(found) == [("2018", "accepted"), ("2020", "")]
    sources = json.loads(user.stored(output, "run")[0]["sources"])
    assert [source["label"] for source in sources] == ["2016", "2018", "2020"]


def test_one_image_is_compared_with_a_register(user, village, stand_in):
    page, project = user.open_tab(RUN), QgsProject.instance()
    project.addMapLayer(QgsRasterLayer(str(village[0]), "Flight 2024"))
    register = project.addMapLayer(QgsVectorLayer(str(village[1]), "Our buildings"))
    project.setPresetHomePath(str(user.folder))
    choose(page.form.against, "register")
    previewed(page, "Under Register, choose")
    page.form.register.register.setLayer(register)
    page.form.register.id_field.setField("BLDG_ID")
    page.form.controls["model"].widget.choose(stand_in)
    previewed(page, "the register lacks")
    assert not page.form.dates.isVisible() and not page.probe.isVisible()
    assert user.fits_a_narrow_panel("run-register")
    user.run(page)
    assert user.told("differ in 5 place(s)") and user.panel.tabs.currentIndex() == REVIEW
    found = list(layer_named("Outlines").getFeatures())
    assert sorted(one["kind"] for one in found) == ["altered", *["appeared"] * 2, *["removed"] * 2]
    legend = {item.label() for item in layer_named("Outlines").renderer().legendSymbolItems()}
    assert {"Not in the register", "Gone"} <= legend
    ids = {one["BLDG_ID"] for one in register.getFeatures()}
    assert all(one["register_id"] in ids for one in found if one["kind"] != "appeared")
    assert layer_named("Register").featureCount() == register.featureCount()
    offered = [
        button.text() for button in user.panel.view_bar.buttons.values() if button.isVisible()
    ]
    assert offered == ["Captions", "Outlines"]
    user.press("A")
    assert accepted(user, user.reviewed_path()) == 1
    user.canvas.setExtent(register.extent().buffered(20))
    user.canvas.refresh()
    user.photograph("register")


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
    until(user.panel.isVisible)
