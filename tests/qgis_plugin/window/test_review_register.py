"""The Review tab, on one image that was compared with a building register."""

from analyst import click, until
from qgis.PyQt.QtWidgets import QLineEdit
from reviewer import listed, look_at, on_map, search, trace, write


def drawn_at(picture, *pixel):
    bands = (outline.band.asGeometry() for outline in picture.outlines.values())
    return any(band.contains(on_map(*pixel)) for band in bands)


def test_the_register_is_shown_and_the_accepted_outlines_are_exported(user, compared, street):
    path, gone, hidden = compared
    page = user.review(path)
    register, photo = page.pictures.dates
    assert register.title.text() == "Register: buildings.gpkg" and photo.imagery.isValid()
    assert sorted(listed(page)) == ["Extended", *["Gone"] * 2, *["Not in the register"] * 2]
    assert "Click a word" not in page.hint.text() and not page.main_map.swipe.isEnabled()
    assert search(page, gone) == ["Gone"] and gone in page.details.toPlainText()
    user.press("A")
    search(page, "extended")
    user.photograph("register")
    user.press("H")
    assert drawn_at(register, 395, 132) and not drawn_at(photo, 395, 132)
    user.press("H")
    assert search(page, "not in the register") == ["Not in the register"] * 2
    user.press("A", "R")
    look_at(page, 270, 300, 360, 380)
    user.press("D")
    trace(page, (300, 330), (326, 330), (326, 352), (300, 352), date=0)

    def save_as(dialog):
        name = dialog.findChild(QLineEdit, "fileNameEdit")
        name.setText(str(user.folder / "for the register"))
        write(name, "")

    user.answers.append(save_as)
    click(page.updates)
    until(lambda: not page.updates.task.busy)
    assert user.told("Additions: 1. Deletions: 2.")
    exported = user.folder / "for the register.gpkg"
    assert {row["register_id"] for row in user.stored(exported, "deletions")} == {gone, hidden}
    user.review(street)
    assert not page.updates.isVisible() and page.pictures.dates[0].imagery.isValid()
