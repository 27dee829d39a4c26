"""The Review tab: drawing and editing outlines."""

from analyst import RIGHT, layer_named, until
from qgis.core import QgsFeature, QgsGeometry, QgsRectangle
from reviewer import (
    areas,
    click_picture,
    drag,
    listed,
    look_at,
    on_map,
    outlines,
    select_row,
    trace,
    verdicts,
    write,
)


def near(value, wanted):
    """A click lands on the nearest pixel of the screen."""
    return abs(value - wanted) < 0.08 * wanted


def test_a_missed_building_is_drawn_and_deleted(user, street):
    page = user.review(street)
    look_at(page, 480, 20, 600, 140)
    user.press("D")
    trace(page, (490, 100), (510, 120), (510, 100), (490, 120))
    assert "cross itself" in page.hint.text() and len(areas(user, street)) == 4
    user.press("Backspace", "Backspace", "Backspace")
    trace(page, (510, 100), (510, 120), (490, 120))
    drawn = user.stored(street, "changes")[-1]
    assert (drawn["kind"], drawn["origin"], drawn["tile_id"]) == ("appeared", "reviewer", 2)
    assert near(drawn["area_m2"], 100) and user.stored(street)[1]["outcome"] == "missed"
    assert len(listed(page)) == 6 and "drawn by a reviewer" in page.details.toPlainText()
    user.press("Delete")
    assert len(listed(page)) == 5 and len(areas(user, street)) == 4
    user.press("Delete")
    assert "Reject this one" in page.hint.text() and len(areas(user, street)) == 4
    user.press("U")
    assert len(areas(user, street)) == 5
    user.press("U", "D")
    assert len(listed(page)) == 5 and not user.stored(street)[1]["outcome"]
    trace(page, (520, 100), (540, 100), (540, 120), date=0)
    assert verdicts(user, street, field="kind")[4:] == ["removed"]


def test_reshaping_keeps_the_models_outline(user, street):
    page = user.review(street)
    first = outlines(street)[1]
    user.press("V")
    drag(page, (560, 60), (560, 80))
    assert near(areas(user, street)[1], 300)
    drag(page, (580, 40), (580, 30))
    assert near(areas(user, street)[1], 350)
    click_picture(page, (580, 30), button=RIGHT)
    assert near(areas(user, street)[1], 300)
    user.press("O")
    trace(page, (560, 40), (580, 40), (580, 60), (560, 60))
    assert near(areas(user, street)[1], 100) and listed(page, 3)[0] == str(areas(user, street)[1])
    assert round(user.stored(street, "model_outlines", "shape_id = 1")[0]["area_m2"]) == 200
    user.press("U", "U", "U", "U")
    assert outlines(street)[1].equals(first) and not user.stored(street, "changes")[0]["edited"]


def test_splitting_and_joining(user, street):
    page, before = user.review(street), areas(user, street)
    look_at(page, 545, 5, 635, 95)
    user.press("S")
    trace(page, (570, 30), (570, 50))
    assert "right across" in page.hint.text()
    trace(page, (570, 70))
    split = areas(user, street)
    assert near(split[1], 150) and near(split[5], 50) and len(listed(page)) == 6
    user.press("U")
    assert areas(user, street) == before
    click_picture(page, (614, 50))
    write(page.verdicts.note, "garage")
    user.press("Escape", "J")
    click_picture(page, (614, 50))
    assert 2 not in areas(user, street) and near(areas(user, street)[1], 320)
    assert len(outlines(street)[1].asGeometryCollection()) == 1
    assert page.verdicts.note.text() == "garage" and len(listed(page)) == 4
    user.press("U")
    assert areas(user, street) == before and len(listed(page)) == 5
    user.press("U")
    assert not any(verdicts(user, street, field="review_note"))


def test_squaring_up_and_changing_the_kind(user, street):
    page = user.review(street)
    select_row(page, 2)
    user.press("Q")
    corners = outlines(street)[3].asMultiPolygon()[0][0]
    walls = [(b - a).normalized() for a, b in zip(corners, corners[1:])]
    assert len(walls) == 6 and all(abs(a * b) < 1e-6 for a, b in zip(walls, walls[1:]))
    assert near(areas(user, street)[3], 295)
    user.press("K")
    assert listed(page)[2] == "Removed" and "1 removed" in user.stored(street)[2]["summary"]
    page.toolbar.corrections.kinds.actions()[2].trigger()
    assert verdicts(user, street, field="kind")[2] == "altered"
    user.press("U", "U", "U")
    assert listed(page)[2] == "Appeared" and len(outlines(street)[3].asMultiPolygon()[0][0]) > 20


def test_edits_with_the_tools_of_qgis_count(user, street):
    page, layer = user.review(street), layer_named("Outlines")

    def box(left, top, right, bottom):
        return QgsGeometry.fromRect(QgsRectangle(on_map(left, bottom), on_map(right, top)))

    drawn = QgsFeature(layer.fields())
    drawn.setGeometry(box(300, 300, 320, 320))
    layer.startEditing()
    layer.addFeature(drawn)
    layer.changeGeometry(1, box(560, 40, 600, 80))
    assert layer.commitChanges()
    until(lambda: len(listed(page)) == 6)
    assert {"400", "100"} <= set(listed(page, 3))
    assert [areas(user, street)[number] for number in (1, 5)] == [400, 100]
    assert [bool(when) for when in verdicts(user, street, field="reviewed_at")] == [1, 0, 0, 0, 1]
    assert "1 building appeared" in user.stored(street)[5]["summary"] and not user.messages


def test_the_buildings_of_a_single_date_are_reviewed_too(user, one_date):
    page = user.review(one_date)
    assert listed(page) == ["Building"] and len(page.pictures.dates) == 1
    user.press("R", "D")
    trace(page, (560, 65), (580, 65), (580, 85), (560, 85))
    assert verdicts(user, one_date, "buildings", "outcome") == ["rejected", "accepted"]
    assert layer_named("Buildings").renderer().type() == "RuleRenderer"
