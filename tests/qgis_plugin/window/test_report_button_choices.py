"""The parcels dialog shows how it read the permits, asks where it cannot tell, and remembers."""

import csv
import json

from analyst import click, until
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog

UNPERMITTED = ["00001", "00002", "00003", "00004", "00007", "00020"]
EXPORT = """\
REF,LOT,WORK,DT_A,DT_B,STATUS
B-1,0,New house,03/14/2021,03/14/2031,Final
B-2,1,Fence,05/20/2021,05/20/2031,Final
B-3,3,New house,05/21/2021,05/21/2031,Refused
B-4,6,New house,01/22/2021,01/22/2031,On hold
"""


def open_dialog(button):
    button.choose_parcels()
    return button.dialog


def previewed(dialog):
    until(lambda: dialog.headline.text() != "Matching…")
    rows = map(dialog.parcels.topLevelItem, range(dialog.parcels.topLevelItemCount()))
    return {row.text(0): row.text(3) for row in rows}


def enter(control, text):
    QTest.keyClicks(control, text)
    QTest.keyClick(control, Qt.Key.Key_Return)


def answer_with(path):
    from changecap_qgis.ui import parcels_dialog

    answers = dict.fromkeys(("getSaveFileName", "getOpenFileName"), lambda *_: (str(path), ""))
    parcels_dialog.QFileDialog = type("Dialog", (QFileDialog,), answers)


def test_the_dialog_asks_and_its_choices_serve_processing(user, town):
    import processing

    (town / "export.csv").write_text(EXPORT)
    button = user.review(town / "town.gpkg").report_button
    dialog = open_dialog(button)
    controls = dialog.form.controls
    controls["zones"].choose(str(town / "parcels.gpkg"))
    controls["known"].choose(str(town / "export.csv"))
    controls["hide_known"].setChecked(True)
    enter(controls["after_date"], "2022")
    assert not previewed(dialog) and "DT_A and DT_B could be" in dialog.headline.text()
    assert not dialog.ok_button.isEnabled()

    controls["known_date_field"].setCurrentIndex(controls["known_date_field"].findText("DT_A"))
    assert not previewed(dialog) and "STATUS On hold" in dialog.headline.text()
    statuses = controls["known_statuses"]
    assert list(map(statuses.itemText, range(statuses.count()))) == ["Final", "On hold", "Refused"]
    user.photograph("parcels-asking", dialog)

    statuses.setCheckedItems(["Final", "On hold"])
    controls["known_types"].setCheckedItems(["New house"])
    listed = previewed(dialog)
    assert sorted(listed) == UNPERMITTED
    assert listed["00003"].endswith("B-3, New house, 2021-05-21, Refused (status not counted)")
    assert "parcel: LOT; address: none" in dialog.facts.text()
    assert "4 in export.csv: 2 counted, 2 set aside" in dialog.facts.text()
    assert controls["known_key"].lineEdit().placeholderText() == "Automatic: LOT"
    user.photograph("parcels", dialog)

    answer_with(town / "choices.json")
    click(dialog.save_button)
    saved = json.loads((town / "choices.json").read_text("utf-8"))
    assert saved["known"] == "export.csv" and "after_date" not in saved
    chosen = dialog.form.options()
    dialog = open_dialog(button)  # without OK, so the project has kept nothing
    enter(dialog.form.controls["after_date"], "2022")
    click(dialog.load_button)
    assert sorted(previewed(dialog)) == UNPERMITTED and dialog.form.options() == chosen

    (town / "next year.csv").write_text(EXPORT.replace("Refused", "Final"))
    dialog.form.controls["known"].choose(str(town / "next year.csv"))
    assert set(UNPERMITTED) - set(previewed(dialog)) == {"00003"}
    dialog.reject()

    parameters = {
        "INPUT": str(town / "town.gpkg"),
        "CHOICES": str(town / "choices.json"),
        "KNOWN_WHERE": "REF <> 'B-1'",
        "SAVE_CHOICES": str(town / "more.json"),
        "OUTPUT": str(user.folder / "list.csv"),
    }
    with open(
        processing.run("changecap:report", parameters)["OUTPUT"], encoding="utf-8-sig"
    ) as file:
        assert sorted(row["zone_id"] for row in csv.DictReader(file)) == ["00000", *UNPERMITTED]
    more = json.loads((town / "more.json").read_text("utf-8"))
    assert more["known_where"] == "REF <> 'B-1'" and more["known_date_field"] == "DT_A"


def test_choosing_wards_leaves_the_choice_of_permits_alone(user, town):
    from changecap_qgis.core.parcel_choice import parcel_options, save_parcel_options

    result, zones = town / "town.gpkg", str(town / "parcels.gpkg")
    save_parcel_options(result, {"zones": zones, "known": str(town / "permits.csv")})
    button = user.review(result).report_button
    button.choose_parcels(wards=True)
    dialog = button.dialog
    dialog.form.controls["zones"].choose(zones)
    dialog.form.controls["cover_after"].setCheckedItems(["buildings"])
    assert "00020" not in previewed(dialog) and "known" not in dialog.form.controls
    user.photograph("wards", dialog)
    click(dialog.ok_button)
    chosen = parcel_options(result)
    assert (chosen["zone_kind"], chosen["cover_after"]) == ("zone", ["building"])
    assert "known" not in chosen and "known" in open_dialog(button).form.options()
    button.dialog.reject()
