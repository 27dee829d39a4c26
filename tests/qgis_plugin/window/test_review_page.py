"""The Review tab: verdicts, the units of review, filters and explanations."""

import shutil
from datetime import datetime, timezone
from pathlib import Path

from analyst import REVIEW, choose, click, layer_named, pause, until
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtWidgets import QApplication, QLineEdit
from reviewer import click_picture, listed, select_row, trace, verdicts, write


def test_the_terms_are_shown_once_and_then_on_request(user, result):
    page = user.review(result)
    terms = [f"{model['name']}: {model['terms']}" for model in page.session.file.run["models"]]
    assert terms and all(text in page.details.toPlainText() for text in terms)
    user.press("Space")
    assert not any(text in page.details.toPlainText() for text in terms)
    click(page.about)
    assert all(map(user.told, terms)) and user.told("not detected")


def test_decisions_are_in_the_file_at_once_with_who_and_when(user, street):
    page = user.review(street)

    def give_name(dialog):
        dialog.findChild(QLineEdit).setText("Ana Ruíz")
        dialog.accept()

    user.answers.append(give_name)
    next(a for a in page.toolbar.view.actions() if a.text() == "Your name…").trigger()
    layer_named("Tiles").startEditing()  # QGIS now keeps the file in WAL mode
    assert listed(page) == ["Appeared"] * 4 + ["Ground"]
    user.press("A", "R", "R", "U", "C", "N")
    write(page.verdicts.note, "call <them>")
    click(page.verdicts.accept_button)
    user.press("R", "U", "Y")
    mailed = shutil.copy(street, user.folder / "mailed.gpkg")
    assert verdicts(user, mailed) == ["accepted", "rejected", "check", "accepted"]
    assert verdicts(user, mailed, "ground") == ["rejected"]
    last = user.stored(mailed, "changes")[3]
    assert (last["review_note"], last["reviewer"]) == ("call <them>", "Ana Ruíz")
    age = datetime.now(timezone.utc) - datetime.fromisoformat(last["reviewed_at"])
    assert 0 <= age.total_seconds() < 600
    assert listed(page, 0) == ["✓", "✗", "?", "✓", "✗"] and "5 of 5" in page.tally.text()
    assert "Rejected · Ana Ruíz" in page.details.toPlainText()


def test_a_tile_and_its_single_buildings(user, street):
    page = user.review(street, by="tile")
    user.press("M")
    assert not any(verdicts(user, street, "tiles")) and "D draws" in page.hint.text()
    click_picture(page, (614, 50))
    user.press("R", "Escape", "E")
    assert page.verdicts.caption.selectedText() == "a house is built"
    write(page.verdicts.caption, "a Yurt's porch")
    user.press("A")
    tile = user.stored(street)[2]
    assert (tile["review"], tile["review_caption"]) == ("accepted", "a Yurt's porch")
    assert tile["caption"] == "a house is built"
    assert verdicts(user, street, field="outcome") == ["accepted", "rejected", "accepted", ""]
    assert next(layer_named("Outlines").getFeatures())["caption"] == "a Yurt's porch"
    assert page.list.currentIndex().row() == 1


def test_a_site_is_decided_as_a_whole(user, street):
    page = user.review(street, by="site")
    assert listed(page)[0].startswith("3 buildings appeared")
    user.press("A", "R")
    assert verdicts(user, street, field="outcome") == ["accepted"] * 3 + ["rejected"]
    assert listed(page, 0) == ["✓", "✗"]
    user.press("U")
    assert verdicts(user, street, "ground", "outcome") == [""]
    user.press("F", "C")
    assert listed(page, 0) == ["✓", "?"] and page.tally.text().startswith("1 of 2")


def test_the_unreviewed_filter_and_reopening(user, street, result):
    project = QgsProject.instance()
    user.review(result)
    page = user.review(street)
    user.press("A", "Space", "A")
    page.toolbar.heatmap.trigger()
    assert project.write(str(user.folder / "day.qgz"))
    project.clear()
    assert page.path is None and not listed(page)
    user.restart_plugin()
    project.read(str(user.folder / "day.qgz"))
    page = user.open_tab(REVIEW)
    assert page.path == street and page.list.currentIndex().row() == 1
    assert page.toolbar.heatmap.isChecked()
    choose(page.filters.showing, "unreviewed")
    assert listed(page, 2) == ["0.80", "0.60", "0.55"]
    user.press("C")
    assert listed(page, 2) == ["0.60", "0.55"] and page.list.currentIndex().row() == 0
    user.press("U")
    assert listed(page, 2) == ["0.80", "0.60", "0.55"] and page.list.currentIndex().row() == 0
    user.press("A")
    select_row(page, 1)
    user.press("A", "A")
    assert verdicts(user, street) == ["accepted"] * 4


def test_unloading_while_the_pictures_are_drawn(user, street):
    for _ in range(5):
        picture = user.review(street).pictures.dates[-1]
        picture.waitWhileRendering()
        picture.refresh()
        while not picture.isDrawing():
            QApplication.processEvents()
        QgsProject.instance().clear()
        user.restart_plugin()
        assert not listed(user.open_tab(REVIEW))


def test_search_filters_the_list_and_the_map(user, street):
    page, footprints = user.review(street), layer_named("Outlines")
    layer_named("Ground").setSubsetString("area_m2 > 1")
    write(page.verdicts.note, "a Yurt's *")
    page.filters.search.setText("YURT'S *")
    until(lambda: len(listed(page)) == 1)
    assert [feature["change_id"] for feature in footprints.getFeatures()] == [1]
    page.filters.search.clear()
    page.filters.least_score.setValue(65)
    until(lambda: len(listed(page)) == 3)
    assert footprints.featureCount() == 3
    page.filters.least_score.setValue(0)
    until(lambda: len(listed(page)) == 5)
    assert not footprints.subsetString() and layer_named("Ground").subsetString() == "area_m2 > 1"


def test_an_audit_estimates_the_misses(user, street):
    page = user.review(street, by="audit")
    user.press("A", "M", "R", "A", "A", "A", "U")
    assert "1 of 4 missed" in page.tally.text() and "of 10 unchanged" in page.tally.text()
    assert [row["status"] for row in user.stored(street, where="review = 'missed'")] == [
        "unchanged"
    ]
    choose(page.filters.unit, "tile")
    assert sorted(listed(page, 0)) == ["", "", "!"]


def test_a_word_shows_where_the_model_looked_and_the_dates_swipe(user, result):
    page = user.review(result)
    page.details.anchorClicked.emit(QUrl("1"))
    heat, legend = page.pictures.dates[1].heat, page.explanation.legend
    until(lambda: heat.image is not None)
    assert not page.explanation.reason and legend.isVisible()
    assert f"“{page.session.focus.tile['caption'].split()[1]}”" in legend.title.text()
    user.photograph("attention")
    cells = [heat.image.pixelColor(x, y) for x in range(0, 256, 4) for y in range(0, 256, 4)]
    assert min(cell.alpha() for cell in cells) == 0  # the rest of the picture is as it was
    assert max(cell.lightness() for cell in cells if cell.alpha() > 100) > 180
    user.press("Escape")
    assert heat.image is None and not legend.isVisible()
    curtain = page.main_map.comparison.curtain
    page.main_map.swipe.trigger()
    until(lambda: curtain.images)
    assert curtain.images[0] != curtain.images[1]
    page.main_map.flicker.trigger()
    until(lambda: curtain.share == 1)
    until(lambda: curtain.share == 0)


def test_a_released_result_opens_whole_and_shows_its_stored_attention(user, released_result):
    from osgeo import ogr

    file = ogr.Open(str(released_result), 1)
    file.ExecuteSQL("""UPDATE run SET models = replace(models, '"hash": "', '"hash": "0')""")
    del file
    untouched = released_result.read_bytes()
    page = user.review(released_result, by="tile")
    assert listed(page) == ["two farms went"] and listed(page, 0) == ["✓"]
    assert page.verdicts.note.text() == "año" and page.pictures.dates[0].imagery.isValid()
    page.details.anchorClicked.emit(QUrl("1"))
    until(lambda: "attention stored" in page.details.toPlainText())
    assert "model" in page.explanation.reason and "--" not in page.explanation.reason
    stored = page.pictures.dates[1].heat.image
    assert any(stored.pixelColor(x, y).alpha() for x in range(0, 256, 4) for y in range(0, 256, 4))
    choose(page.filters.unit, "building")
    assert sorted(listed(page, 0)) == ["✓", "✗"]
    assert released_result.read_bytes() == untouched
    user.press("C")
    assert user.stored(released_result, "run")[0]["format_version"] == 3
    pause(50)
    assert "check" in [feature["outcome"] for feature in layer_named("Outlines").getFeatures()]
    assert user.stored(released_result)[0]["review_note"] == "año"
    assert layer_named("Sites").featureCount() == 1


def test_a_series_shows_every_date(user, three_dates):
    page = user.review(three_dates)
    assert [picture.title.text() for picture in page.pictures.dates] == ["2016", "2018", "2020"]
    assert "Appeared 2018 (not seen later)" in listed(page)
    user.photograph("series")
    select_row(page, listed(page).index("Appeared 2018 (not seen later)"))
    user.press("S")
    trace(page, (110, 95), (110, 145))
    assert listed(page).count("Appeared 2018 (not seen later)") == 2


def test_ten_thousand_tiles(user, county):
    county = Path(shutil.copy(county, user.folder))
    page = user.review(county)
    user.press("A")
    assert page.tally.text() == "1 of 5,000 reviewed, 5,000 listed"  # and the bare roads
    choose(page.filters.unit, "tile")
    page.filters.search.setText("road")
    until(lambda: page.list.model().rowCount() == 2_500)
    user.press("Down", "R")
    assert [tile["tile_id"] for tile in user.stored(county, where="review = 'rejected'")] == [11]
