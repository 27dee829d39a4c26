"""The Review tab by parcel: permits, addresses, and a list that stays in its order."""

from analyst import choose, until
from qgis.core import QgsProject, QgsUnitTypes
from reviewer import heading, listed, look_at, on_the_map, search, trace, verdicts

AREA, PERMIT = 3, 4


def by_parcel(user, path, options):
    from changecap_qgis.core.parcel_choice import save_parcel_options

    page = user.review(path)
    save_parcel_options(path, options)
    choose(page.filters.unit, "parcel")
    until(lambda: not page.parcels.task.busy)
    return page


def numbers(titles):
    return [int(title.split()[0]) for title in titles]


def test_a_parcel_shows_its_line_address_and_permits(user, street, parcel_file, permit_file):
    parcels = {"zones": str(parcel_file), "zone_field": "PIN", "zone_columns": "ADDRESS"}
    page = by_parcel(user, street, parcels | {"known": str(permit_file), "known_key": "PIN"})
    assert listed(page) == ["1 <Elm> St", "2 Oak Rd"]
    text = page.details.toPlainText()
    assert "1 <Elm> St" in text and "New house" in text and "2 buildings appeared" in text
    drawn = [line.band.asGeometry().area() for line in page.pictures.dates[0].outlines.values()]
    assert 50 * 35 in drawn
    user.press("F", "F", "R", "Escape", "A")
    assert verdicts(user, street) == ["accepted", "rejected", "", ""]
    assert listed(page, 0) == ["✓", ""] and "No permit" in page.details.toPlainText()


def test_without_a_list_of_permits_no_parcel_is_said_to_lack_one(user, street, parcel_file):
    page = by_parcel(user, street, {"zones": str(parcel_file), "zone_field": "PIN"})
    assert page.list.isColumnHidden(PERMIT) and page.filters.showing.findData("no permit") < 0
    assert "permit" not in page.details.toPlainText().lower()
    assert not search(page, "no permit") and "list of them" in page.tally.text()


def test_searching_for_addresses_and_missing_permits(user, canon_road):
    page = by_parcel(user, *canon_road)
    assert numbers(listed(page)) == [29, 128, 28, 30, 31]
    assert listed(page, PERMIT) == ["Yes", "None", "None", "Yes", "None"]
    assert listed(page, AREA)[-1] == "50"  # the pool's, without the lawn
    user.photograph("parcels")

    assert numbers(search(page, "28 Cañon"))[0] == 28 and page.list.currentIndex().row() == 0
    assert numbers(search(page, "30 canon rd.")) == [30]
    assert (on_the_map(page, "changes"), on_the_map(page, "ground")) == ([4], [])
    assert on_the_map(page, "tiles") == [3]
    assert numbers(search(page, "7-282")) == [28]
    assert numbers(search(page, "no permit")) == [128, 28, 31]
    assert on_the_map(page, "changes") == [2, 3]
    assert numbers(search(page, "pools without a permit")) == [31]
    search(page, "")
    assert on_the_map(page, "changes") == [1, 2, 3, 4]

    choose(page.filters.showing, "no permit")
    assert numbers(listed(page)) == [128, 28, 31] and on_the_map(page, "changes") == [2, 3]
    choose(page.filters.unit, "building")
    assert len(listed(page)) == 6 and on_the_map(page, "changes") == [1, 2, 3, 4]


def test_a_reshaped_parcel_keeps_its_place(user, canon_road):
    page = by_parcel(user, *canon_road)
    look_at(page, 500, 20, 580, 100)
    user.press("O")
    trace(page, (520, 40), (530, 40), (530, 60), (520, 60))
    until(lambda: not page.parcels.task.busy)
    assert int(listed(page, AREA)[0]) < 60 and numbers(listed(page)) == [29, 128, 28, 30, 31]
    user.press("A")
    assert page.details.toPlainText().startswith("128 Cañon")
    user.press("U", "U")
    until(lambda: not page.parcels.task.busy)
    assert page.details.toPlainText().startswith("29 Cañon") and listed(page, AREA)[0] == "288"


def test_square_feet_are_used_once_they_are_chosen(user, farm):
    from changecap_qgis.core.parcel_choice import save_parcel_options

    page = user.review(farm)
    user.press("Space")
    assert (heading(page, AREA), listed(page, AREA)[1]) == ("m²", "200")
    save_parcel_options(farm, {"units": "us"})
    until(lambda: heading(page, AREA) == "sq ft")
    assert listed(page, AREA)[1] == "2,153" and "2,153 sq ft" in page.details.toPlainText()
    for unit in ("site", "tile"):
        choose(page.filters.unit, unit)
        subjects = map(page.verdicts.subject.itemText, range(page.verdicts.subject.count()))
        said = " ".join([*listed(page), *subjects, page.details.toPlainText()])
        assert "2,153 sq ft" in said and "m²" not in said and " ha" not in said


def test_until_units_are_chosen_they_are_the_projects(user, street):
    QgsProject.instance().setAreaUnits(QgsUnitTypes.AreaUnit.AreaSquareFeet)
    assert listed(user.review(street), AREA)[0] == "2,153"
