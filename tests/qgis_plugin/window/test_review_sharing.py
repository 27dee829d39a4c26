"""The Review tab, while somebody else writes to the same result."""

import subprocess

from analyst import choose, until
from qgis.PyQt.QtTest import QTest
from reviewer import listed, select_row, verdicts, write

COLLEAGUE = """
import sys, pathlib
sys.path.insert(0, sys.argv[1])
from changecap.resultfile.editing import Edit, ResultFile
from changecap.results.shapes import ShapelyGeometry
file = ResultFile(pathlib.Path(sys.argv[2]), ShapelyGeometry())
(row,) = file.rows("changes", "change_id = ?", int(sys.argv[3]))
file.save([Edit("changes", row, {sys.argv[4]: sys.argv[5]})], "Bo")
"""


def colleague(python, path, change_id, field, value):
    """QGIS stands still meanwhile, so the panel has not yet noticed when this returns."""
    from changecap_qgis.core.common import ROOT
    from changecap_qgis.core.engine.processes import clean_environment

    arguments = map(str, (ROOT / "engine", path, change_id, field, value))
    subprocess.run([python, "-c", COLLEAGUE, *arguments], check=True, env=clean_environment())


def test_a_colleagues_verdict_appears_and_is_replaced_only_after_a_yes(user, street, python):
    page = user.review(street)
    colleague(python, street, 2, "review", "rejected")
    until(lambda: listed(page, 0)[1] == "✗")
    assert user.told("changed elsewhere")
    select_row(page, 1)
    assert "Rejected · Bo" in page.details.toPlainText()
    user.press("A")
    assert user.told("Bo has changed this: rejected") and verdicts(user, street)[1] == "rejected"
    user.answers.append("Yes")
    user.press("A")
    assert verdicts(user, street)[1] == "accepted"
    user.press("U")
    assert [user.stored(street, "changes")[1][name] for name in ("review", "reviewer")] == [
        "rejected",
        "Bo",
    ]


def test_a_verdict_that_the_panel_has_not_shown_yet_is_kept(user, street, python):
    page = user.review(street)
    colleague(python, street, 1, "review", "check")
    user.press("A")
    assert user.told("Bo has changed this: check") and verdicts(user, street)[0] == "check"
    assert listed(page, 0)[0] == "?" and page.list.currentIndex().row() == 0


def test_neither_undo_nor_a_half_typed_note_overwrites_a_colleague(user, street, python):
    page = user.review(street)
    user.press("A")
    QTest.keyClicks(page.verdicts.note, "mine")
    colleague(python, street, 2, "review_note", "theirs")
    until(lambda: user.told("changed elsewhere"))
    assert page.verdicts.note.text() == "mine"
    write(page.verdicts.note, "")
    assert user.told("Bo has changed this: theirs")
    colleague(python, street, 1, "review", "rejected")
    user.press("U")
    assert verdicts(user, street)[0] == "rejected"
    assert verdicts(user, street, field="review_note")[1] == "theirs"


def test_conflicts_and_unmatched_reviews_are_listed(user, merged):
    page = user.review(merged)
    choose(page.filters.showing, "conflicts")
    assert listed(page, 0) == ["⚠"] and "Reviewers disagree" in page.details.toPlainText()
    user.press("A")
    assert verdicts(user, merged)[0] == "accepted" and not user.messages
    choose(page.filters.unit, "unmatched")
    assert listed(page) == ["a shed"]


def test_a_result_that_is_moved_away_loses_no_note(user, street):
    page, aside = user.review(street), street.with_suffix(".aside")
    street.rename(aside)
    until(lambda: user.told("does not exist"))
    write(page.verdicts.note, "keep this")
    assert page.verdicts.note.text() == "keep this"
    aside.rename(street)
    user.press("A")
    first = user.stored(street, "changes")[0]
    assert (first["review"], first["review_note"]) == ("accepted", "keep this")
