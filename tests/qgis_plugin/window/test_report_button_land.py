"""The planner's job from two images to the tables, and print layouts of ground and a register."""

from analyst import REVIEW, click, until
from qgis.core import QgsLayoutExporter, QgsProject, QgsVectorLayer
from test_report_button import choose, save_as


def sheet(path, name):
    layer = QgsVectorLayer(f"{path}|layername={name}")
    return [feature.attributes() for feature in layer.getFeatures()]


def lay_out(user, button):
    choose(button, "Print layout")
    until(lambda: not button.laying_out.busy)
    (layout,) = QgsProject.instance().layoutManager().printLayouts()
    for designer in user.iface.openLayoutDesigners():
        designer.close()
    return layout


def colours_in(layout, frame):
    """Of a map on the current page."""
    item = layout.itemById(frame)
    area = item.mapRectToScene(item.rect())
    picture = QgsLayoutExporter(layout).renderRegionToImage(area, dpi=120)
    middle = picture.height() // 2
    return {picture.pixelColor(x, middle).name() for x in range(picture.width())}


def test_a_planner_gets_land_change_by_ward(user, farm, stand_in):
    from changecap_qgis.core.result_format import colours

    user.run(user.fresh_project(farm / "2018.tif", farm / "2022.tif", "land.gpkg", stand_in))
    wards = QgsProject.instance().addMapLayer(QgsVectorLayer(str(farm / "wards.gpkg"), "Wards"))
    button = user.open_tab(REVIEW).report_button
    choose(button, "Land change by ward…")
    dialog, controls = button.dialog, button.dialog.form.controls
    controls["zones"].layers.setLayer(wards)
    controls["units"].setCurrentIndex(controls["units"].findData("metric"))
    until(lambda: dialog.headline.text() != "Matching…")
    assert dialog.headline.text().startswith("0.60 ha of trees became bare ground")
    user.photograph("wards", dialog)

    controls["cover_after"].setCheckedItems(["paving"])
    until(lambda: dialog.headline.text().startswith("2,0"))
    opened = save_as(user.folder / "wards", "Excel (*.xlsx)")
    click(dialog.report_button)
    until(lambda: opened)
    assert "NAME was taken" in user.iface.messageBar().currentItem().text()  # not covered
    rows = sheet(user.folder / "wards.xlsx", "Land change")
    assert sorted([*row[:3], round(row[3], 2)] for row in rows) == [
        ["East", "Grass or crops", "Paving", 0.1],
        ["West", "Grass or crops", "Paving", 0.1],
    ]

    choose(button, "Land change by ward…")
    dialog = button.dialog
    dialog.form.controls["cover_after"].deselectAllOptions()
    until(lambda: dialog.headline.text().startswith("0.60 ha"))
    click(dialog.ok_button)
    layout = lay_out(user, button)
    assert layout.atlas().count() == 2 and layout.atlas().first()
    assert layout.itemById("title").currentText() == "West"
    assert colours.COVER["bare"] in colours_in(layout, "after") - colours_in(layout, "before")


def test_the_print_layout_shows_the_register_for_the_first_image(user, reconciled):
    layout = lay_out(user, user.review(reconciled).report_button)
    assert (
        layout.atlas().count() == 5 and layout.itemById("before_label").currentText() == "Register"
    )
    recorded = {}
    for page in range(5):
        layout.atlas().seekTo(page)
        summary = layout.itemById("summary").currentText().partition(",")[0]
        if summary not in recorded:
            recorded[summary] = "#b4bcc5" in colours_in(layout, "before")
    assert recorded["1 recorded building gone"] and not recorded["1 building not in the register"]
