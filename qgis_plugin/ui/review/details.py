"""The item under review in words. The text scrolls, so it never prints over a picture."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from qgis.PyQt.QtCore import QDateTime, QLocale, Qt, QUrl
from qgis.PyQt.QtGui import QPalette
from qgis.PyQt.QtWidgets import QSizePolicy, QTextBrowser

from ...core.common import tr
from ...core.options import in_control_words
from ...core.result_format import Row, colours, cover_words, reviews, schema
from ...core.review.decisions import noted_row
from ...core.review.focus import Focus, Shape
from ...core.review.items import PARCELS, UNMATCHED
from ...core.review.session import ReviewSession
from ...core.review.wording import shape_title
from .about import cautions
from .explanation import Explanation


def _bold(text: str) -> str:
    return f"<b>{escape(text)}</b>"


def _faint(text: str) -> str:
    return f'<span style="color: gray">{escape(text)}</span>'


def _labelled(label: str, text: str) -> str:
    return f"{_faint(label)} {escape(text)}"


def _verdict_titles() -> dict[str, str]:
    return {
        schema.ACCEPTED: tr("Accepted"),
        schema.REJECTED: tr("Rejected"),
        schema.MISSED: tr("Missed by the model"),
        schema.CHECK: tr("Needs a visit"),
        schema.NO_CHANGE: tr("No change"),
    }


def _shape_lines(session: ReviewSession, shape: Shape) -> Iterator[str]:
    row, area_units = shape.row, session.listing.area_units
    in_words = area_units.land if shape.layer == "ground" else area_units.floor
    line = _bold(f"{shape_title(session.task, shape.layer, row)}, {in_words(row['area_m2'] or 0)}")
    if row["origin"] == schema.REVIEWER:
        line += " " + _faint(tr("drawn by a reviewer"))
    elif row["edited"]:
        line += " " + _faint(tr("edited"))
    yield line
    if row.get("kind") == "appeared" and row["cover_before"]:
        yield _labelled(tr("It was:"), cover_words.class_name(row["cover_before"]))
    if row.get("kind") == "removed" and row["cover_after"]:
        yield _labelled(tr("It became:"), cover_words.class_name(row["cover_after"]))
    if row.get("register_id"):
        yield _labelled(tr("In the register:"), row["register_id"])
    if row.get("persists") == 0:
        yield escape(tr("A later date does not confirm this."))


def _parcel_lines(parcel: Row) -> Iterator[str]:
    yield _bold(parcel["title"])
    known = [parcel["zone_id"], *map(str, parcel["columns"].values())]
    if others := [text for text in known if text and text not in parcel["title"]]:
        yield escape(", ".join(others))
    if parcel["permit_words"]:
        yield escape(parcel["permit_words"])
    for permit in parcel["permits"]:
        if permit["text"] not in parcel["permit_words"]:
            text = tr("Permit: {0}").format(permit["text"])
            yield escape(text) if permit["counts"] else _faint(text)


def _decision_lines(row: Row) -> Iterator[str]:
    verdict = _verdict_titles().get(row.get("outcome") or row["review"], "")
    when = QDateTime.fromString(row["reviewed_at"], Qt.DateFormat.ISODate).toLocalTime()
    time = QLocale().toString(when, QLocale.FormatType.ShortFormat) if when.isValid() else ""
    if said := [text for text in (verdict, row["reviewer"], time) if text]:
        yield escape(" · ".join(said))
    if reviews.in_conflict(row):
        yield _bold(tr("Reviewers disagree:")) + " " + escape(row["conflict"])


class Details(QTextBrowser):
    """The run's warnings and the models' terms stand under the first item alone."""

    def __init__(self, session: ReviewSession, explanation: Explanation) -> None:
        super().__init__()
        self.session, self.explanation = session, explanation
        self._moves = 0
        self.setOpenLinks(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(2 * self.fontMetrics().height())
        self.anchorClicked.connect(self._choose_word)
        session.opened.connect(self._start_counting)
        session.moved.connect(self._count_move)
        session.updated.connect(self._show)
        explanation.changed.connect(self._show)

    def _start_counting(self) -> None:
        self._moves = 0

    def _count_move(self) -> None:
        if self.session.focus:
            self._moves += 1

    def _choose_word(self, link: QUrl) -> None:
        self.explanation.choose_word(link.toString())

    def _link(self, index: int, word: str) -> str:
        """Qt's own blue cannot be read in a dark theme."""
        dark = self.palette().color(QPalette.ColorRole.Text).lightness() > 128
        style = f"color: {'#8ecbff' if dark else '#0b5cad'}"
        if str(index) == self.explanation.word:
            style = f"color: black; background: {colours.ATTENTION[0.75]}"
        return f'<a href="{index}" style="text-decoration: none; {style}">{escape(word)}</a>'

    def _tile_lines(self, tile: Row) -> Iterator[str]:
        words = escape(tile["caption"])
        if self.explanation.tile:
            words = " ".join(self._link(n, word) for n, word in enumerate(tile["caption"].split()))
        if words:
            yield f"{_faint(tr('The model says of the tile:'))} {words}"
        if self.explanation.word and self.explanation.reason:
            text = tr("This is the attention stored with the whole caption. {0}")
            yield f"<i>{escape(text.format(in_control_words(self.explanation.reason)))}</i>"
        if tile["scene_before"]:
            yield _labelled(tr("Before:"), tile["scene_before"])
            yield _labelled(tr("After:"), tile["scene_after"])
        elif tile["scene_after"]:  # measured, on the only date
            yield _labelled(tr("The tile:"), tile["scene_after"])

    def _item_lines(self, focus: Focus) -> Iterator[str]:
        session = self.session
        if focus.layer == PARCELS:
            yield from _parcel_lines(focus.row)
        elif focus.layer == UNMATCHED:
            yield _bold(tr("Carried over from {source}").format(**focus.row))
            yield from map(escape, filter(None, (focus.row["reason"], focus.row["review_caption"])))
        if session.is_on_shape and session.shape:
            yield from _shape_lines(session, session.shape)
        elif focus.layer == PARCELS or focus.row.get("summary"):
            yield f"{_faint(tr('Measured:'))} {_bold(focus.summary(session.listing.area_units))}"
        if noted := noted_row(session):
            yield from _decision_lines(noted[1])
        if focus.tile:
            yield from self._tile_lines(focus.tile)

    def _show(self) -> None:
        focus, file = self.session.focus, self.session.file
        paragraphs = [list(self._item_lines(focus))] if focus else []
        if file and self._moves <= 1:
            paragraphs.append([f"<small>{_faint(text)}</small>" for text in cautions(file.run)])
        self.setHtml("".join(f"<p>{'<br>'.join(lines)}</p>" for lines in paragraphs))
