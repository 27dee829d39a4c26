"""The Review tab: what the ground was and what it became."""

from analyst import choose, pause
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication
from reviewer import listed, look_at, on_the_map, search, select_row, trace, write

HOUSE, POOL, BARE_TILE = "Appeared", "New pool", "a road appears"
ROAD, OLD_ROAD = "Paving, was grass or crops", "Grass or crops, was paving"
CLEARING, POND = "Bare ground, was trees", "Water, was grass or crops"


def classes(user, path, layer="ground"):
    return [(r["cover_before"] or None, r["cover_after"] or None) for r in user.stored(path, layer)]


def choose_class(user, key, digit):
    user.press(key)
    QTest.keyClick(QApplication.activePopupWidget(), getattr(Qt.Key, f"Key_{digit}"))
    pause(20)


def test_a_patch_across_tiles_is_one_row_with_its_area(user, farm):
    page = user.review(farm)
    assert listed(page) == [BARE_TILE, HOUSE, ROAD, POOL, CLEARING, POND, OLD_ROAD]
    assert listed(page, 3) == ["", "200", "1,200", "50", "17,500", "900", "800"]
    select_row(page, 4)
    assert "1.8 ha" in page.details.toPlainText()
    user.photograph("farm")
    user.press("R")
    assert [tile["outcome"] for tile in user.stored(farm)[8:10]] == ["rejected"] * 2
    user.press("U")
    choose(page.filters.unit, "tile")
    assert listed(page, 3) == ["1,450", "", "10,000", "7,500", "1,700"]
    select_row(page, 3)
    assert "0.8 ha of trees" in page.details.toPlainText()


def test_ordinary_words_find_classes(user, farm):
    page = user.review(farm)
    for words, found in {
        "road": [BARE_TILE, ROAD, OLD_ROAD],
        "New roads": [BARE_TILE, ROAD],
        "road removed": [BARE_TILE, OLD_ROAD],
        "cleared": [HOUSE, CLEARING],
        "cleared land": [CLEARING],
        "trees": [HOUSE, CLEARING],
        "trees to houses": [HOUSE],
        "new trees": [],
        "pond": [POND],
        "swimming pool": [POOL],
    }.items():
        assert search(page, words) == found, words
    assert (on_the_map(page, "changes"), on_the_map(page, "ground")) == ([], [2])
    write(page.verdicts.note, "or a pond?")
    assert search(page, "pond") == [POOL, POND]
    choose(page.filters.unit, "tile")
    search(page, "cleared land")
    assert listed(page, 3) == ["10,000", "7,500"] and on_the_map(page, "tiles") == [9, 10]


def test_a_result_without_classes_is_searched_by_its_captions(user, street):
    page = user.review(street, by="tile")
    assert len(search(page, "new house")) == 2 and not search(page, "new road")
    user.review(street, by="building")
    assert search(page, "new houses") == ["Appeared"] * 4 + ["Ground"]


def test_filtering_by_what_it_was_and_became(user, farm):
    page = user.review(farm)
    choose(page.filters.was, "trees")
    assert listed(page) == [HOUSE, CLEARING]
    choose(page.filters.became, "bare")
    assert listed(page) == [CLEARING]
    assert (on_the_map(page, "changes"), on_the_map(page, "ground")) == ([], [3])
    choose(page.filters.unit, "site")
    page.session.set_cover("", "pool")
    assert page.filters.was.currentData() == "" and page.filters.became.currentData() == "pool"
    assert len(listed(page)) == 1 and "new pool" in listed(page)[0]


def test_a_class_is_corrected_with_a_key(user, farm):
    page, models = user.review(farm), classes(user, farm)
    select_row(page, 5)
    user.press("7")
    assert listed(page)[5] == POOL and "edited" in page.details.toPlainText()
    choose_class(user, "W", 5)
    assert classes(user, farm)[3] == ("trees", "pool")
    choose_class(user, "B", 0)
    assert classes(user, farm)[3] == ("trees", None)
    user.press("U", "U", "U")
    assert classes(user, farm) == models and listed(page)[5] == POND
    select_row(page, 1)
    user.press("2")
    assert "is a building" in page.hint.text()
    choose_class(user, "W", 3)
    assert classes(user, farm, "changes") == [("bare", "building")]
    user.press("K")
    assert classes(user, farm, "changes")[0][0] == "building"


def test_a_patch_of_ground_is_drawn_classed_and_split(user, farm):
    page = user.review(farm)
    look_at(page, 780, 280, 900, 400)
    user.press("G")
    trace(page, (800, 300), (880, 300), (880, 340), (800, 340))
    assert "Press W" in page.hint.text()
    user.press("2")
    choose_class(user, "W", 4)
    drawn = user.stored(farm, "ground")[-1]
    assert (drawn["origin"], drawn["outcome"], drawn["tile_id"]) == ("reviewer", "accepted", 8)
    assert abs(drawn["area_m2"] - 800) < 50 and listed(page).count(ROAD) == 2
    user.press("S")
    trace(page, (820, 290), (820, 350))
    assert classes(user, farm)[5:] == [("vegetation", "paved")] * 2
    user.press("U", "U", "U", "U")
    assert len(classes(user, farm)) == 5 and len(listed(page)) == 7
    user.press("Y", "Y")
    assert classes(user, farm)[5:] == [(None, "paved")]
