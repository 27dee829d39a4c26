"""The Review tab."""

from analyst import click, until
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest


def test_decisions_are_saved_at_once(user, result):
    page = user.review(result)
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


def test_a_word_shows_where_the_model_looked_and_the_dates_swipe(user, result):
    page = user.review(result)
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


def test_an_audit_estimates_the_misses(user, result):
    page = user.review(result)
    click(page.audit)
    user.press("A", "M", "A", "A")
    assert "1 of 4 missed" in page.tally.text() and "about 2 of 8" in page.tally.text()
    assert [row["status"] for row in user.stored(page.book.path, where="review = 'missed'")] == [
        "unchanged"
    ]
    click(page.audit)
    assert len(page.list.tiles.rows) == 5
