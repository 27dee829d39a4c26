"""What the panel asks before a run touches anyone's work. Each returns whether to go on."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtWidgets import QMessageBox, QWidget

from ..core.common import tr
from ..core.runs import RunController, count_reviews, work_in
from .widgets import message_box


def ask(parent: QWidget, question: str, *answers: str, safe: bool = True) -> str | None:
    """The chosen answer, or None for Cancel. Enter gives the first answer if that is `safe`."""
    box = message_box(parent, QMessageBox.Icon.Question, question)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.AcceptRole) for answer in answers]
    cancel = box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(buttons[0] if safe else cancel)
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return answers[buttons.index(clicked)] if clicked in buttons else None


def ask_to_replace(parent: QWidget, run: RunController) -> bool:
    name, work = run.output.name, work_in(run.output)
    if not work:
        question = tr("{0} exists. Replace it?").format(name)
        if agreed := bool(ask(parent, question, tr("Replace"), safe=False)):
            run.allow_replacing()
        return agreed
    keep, discard = tr("Keep the reviews"), tr("Discard them")
    question = tr(
        "{0} holds {1}. The new result can replace it and keep all that: reviews and "
        "drawn outlines are carried over by place, and any that match nothing are listed."
    )
    answer = ask(parent, question.format(name, work), keep, discard)
    if answer == keep:
        run.carry_reviews_from(run.output)
    if answer:
        run.allow_replacing(discard_reviews=answer == discard)
    return bool(answer)


def ask_about_flights(parent: QWidget, run: RunController, images: list[list[str]]) -> bool:
    """`images` has the old and the new path of each date whose file differs."""
    same = tr("The same flights")
    question = tr(
        "The earlier reviews were made on other files, or on files that have changed:\n\n{0}\n\n"
        "If these are the same flights, the reviews are carried over. If not, they are only listed."
    ).format("\n".join(tr("Then: {0}\nNow: {1}").format(*paths) for paths in images))
    answer = ask(parent, question, same, tr("Other flights"), safe=False)
    if answer:
        run.say_flights(are_same=answer == same)
    return bool(answer)


def offer_earlier_reviews(parent: QWidget, run: RunController, candidates: list[Path]) -> bool:
    earlier = run.earlier_reviews(candidates)
    if earlier is None:
        return True
    carry = tr("Carry them over")
    question = tr(
        "{0} holds {1:,} review(s) of this imagery. Carry them over to {2}? {0} stays as it is."
    ).format(earlier.name, count_reviews(earlier), run.output.name)
    answer = ask(parent, question, carry, tr("Start without them"))
    if answer == carry:
        run.carry_reviews_from(earlier)
    return bool(answer)
