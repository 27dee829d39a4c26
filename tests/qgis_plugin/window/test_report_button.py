"""Reports, parcels and permits, and the print layout."""

import csv
from pathlib import Path

from analyst import click, until
from qgis.core import QgsLayoutExporter, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog

UNPERMITTED = ["00001", "00002", "00003", "00004", "00007", "00020"]


def save_as(name, kind):
    """Returns the list of files that will have been opened for the user."""
    from changecap_qgis.ui import report_button

    opened = []
    report_button.QDesktopServices = type("Desktop", (), {"openUrl": opened.append})
    answer = {"getSaveFileName": lambda *_: (str(name), kind)}
    report_button.QFileDialog = type("Dialog", (QFileDialog,), answer)
    return opened


def choose(button, title):
    (action,) = (action for action in button.menu().actions() if action.text() == title)
    action.trigger()


def listed(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["zone_id"]: row for row in csv.DictReader(file)}


def test_one_button_writes_a_report(user, result):
    page = user.review(result)
    QTest.keyClicks(page.verdicts.note, "call <them>")
    QTest.keyClick(page.verdicts.note, Qt.Key.Key_Return)
    opened = save_as(user.folder / "r", "HTML (*.html)")
    click(page.report_button)
    until(lambda: opened)
    assert "call &lt;them&gt;" in Path(opened[0].toLocalFile()).read_text("utf-8")


def test_the_dialog_previews_matches_and_writes_the_list(user, town):
    parcels = QgsProject.instance().addMapLayer(QgsVectorLayer(str(town / "parcels.gpkg"), "Lots"))
    parcels.setSubsetString("PIN <> '00020'")  # what QGIS shows is what counts
    button = user.review(town / "town.gpkg").report_button
    choose(button, "Parcels and permits…")
    dialog, controls = button.dialog, button.dialog.form.controls

    def previewed():
        until(lambda: dialog.headline.text() != "Matching…")
        rows = map(dialog.parcels.topLevelItem, range(dialog.parcels.topLevelItemCount()))
        return {row.text(0): row.text(2) for row in rows}

    controls["zones"].layers.setLayer(parcels)
    controls["known"].choose(str(town / "permits.csv"))
    assert previewed()["00001"].endswith("permitted")  # by its fence permit
    assert "“Permit types that count”" in dialog.notes.toPlainText()
    assert "it lies off the imagery" in dialog.unmatched.item(0).text()

    controls["known_types"].setCheckedItems(["New house"])
    controls["zone_columns"].setCheckedItems(["OWNER"])
    QTest.keyClicks(controls["known_since"], "last year")
    QTest.keyClick(controls["known_since"], Qt.Key.Key_Return)
    assert not previewed() and "“Permits issued from”" in dialog.headline.text()
    assert not dialog.ok_button.isEnabled()
    controls["known_since"].clear()
    QTest.keyClicks(controls["known_since"], "2016-01-01")
    controls["hide_known"].setChecked(True)
    assert sorted(previewed()) == UNPERMITTED[:-1]
    dialog.parcels.setCurrentItem(dialog.parcels.topLevelItem(0))
    assert user.canvas.extent().contains(
        next(parcels.getFeatures("PIN = '00003'")).geometry().boundingBox()
    )
    user.photograph("parcels", dialog)

    opened = save_as(user.folder / "list", "CSV (*.csv)")
    click(dialog.report_button)
    until(lambda: opened)
    rows = listed(user.folder / "list.csv")
    assert sorted(filter(None, rows)) == UNPERMITTED[:-1]
    assert (rows["00003"]["OWNER"], rows["00003"]["zones_file"]) == ("Owner 3", "Lots.gpkg")

    chosen = dialog.form.options()
    choose(button, "Parcels and permits…")
    dialog = button.dialog
    assert sorted(previewed()) == UNPERMITTED[:-1] and dialog.form.options() == chosen


def test_the_print_layout_has_a_page_for_each_parcel(user, town):
    from changecap_qgis.core.parcel_choice import save_parcel_options

    result, manager = town / "town.gpkg", QgsProject.instance().layoutManager()
    options = {"zones": str(town / "parcels.gpkg"), "per_zone": True, "sort": "zone", "units": "us"}
    button = user.review(result).report_button

    def lay_out(**more):
        save_parcel_options(result, {**options, **more})
        choose(button, "Print layout")
        until(lambda: not button.laying_out.busy)
        (layout,) = manager.printLayouts()
        return layout

    layout = lay_out()
    assert layout.atlas().count() == 8 and layout.atlas().seekTo(3)
    assert layout.itemById("title").currentText() == "4 Cañon Rd"
    assert layout.itemById("summary").currentText().startswith("1 new building, ")
    assert "A stand-in for tests." in layout.itemById("footer").currentText()
    assert round(layout.pageCollection().page(0).pageSize().width()) == 279
    page = QgsLayoutExporter(layout).renderPageToImage(0, dpi=50.8)  # two pixels a millimetre
    # The roof, near the middle of the parcel's upper half, is there only on the right.
    before, after = (page.pixelColor(2 * x, 2 * 72).red() for x in (75, 204))
    assert before < 100 < after
    user.photograph("layout", user.iface.openLayoutDesigners()[0].window())

    layout.itemById("report").setText("Our own heading")
    layout = lay_out(known=str(town / "permits.csv"), hide_known=True)
    assert layout.atlas().count() == 4 and layout.itemById("report").text() == "Our own heading"
    for designer in user.iface.openLayoutDesigners():
        designer.close()


def test_processing_takes_tables_and_layers(user, town):
    import processing

    parcels = QgsVectorLayer(str(town / "parcels.gpkg"), "Lots")
    parameters = {
        "INPUT": str(town / "town.gpkg"),
        "ZONES": parcels,
        "ZONE_FIELD": "PIN",
        "ZONE_COLUMNS": ["OWNER", "COUNTY"],
        "PER_ZONE": True,
        "KNOWN": str(town / "permits.csv"),
        "KNOWN_KEY": "Parcel",
        "KNOWN_TYPES": "New house",
        "KNOWN_SINCE": "2016-01-01",
        "HIDE_KNOWN": True,
        "REGISTER": str(town / "parcels.gpkg"),
        "UNITS": 1,
        "OUTPUT": str(user.folder / "list.csv"),
    }
    rows = listed(processing.run("changecap:report", parameters)["OUTPUT"])
    assert sorted(rows) == UNPERMITTED
    row = rows["00003"]
    assert (row["OWNER"], row["COUNTY"], row["register"]) == ("Owner 3", "Travis", "recorded")
    assert "sq ft" in row["summary"]
