"""The item under review in words. The text scrolls, so it never prints over a picture."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from qgis.PyQt.QtCore import QDateTime, QLocale, Qt, QUrl
from qgis.PyQt.QtWidgets import QSizePolicy, QTextBrowser

from ...core.common import tr
from ...core.options import in_control_words
from ...core.result_format import Row, reviews, schema, summaries
from ...core.review.decisions import noted_row
from ...core.review.focus import Focus, Shape
from ...core.review.items import PARCELS, SHAPE_LAYERS, UNMATCHED, shape_title
from ...core.review.session import ReviewSession
from .explanation import AFTER_MAP, Explanation


def _bold(text: str) -> str:
    return f"<b>{escape(text)}</b>"


def _faint(text: str) -> str:
    return f'<span style="color: gray">{escape(text)}</span>'


def _verdict_titles() -> dict[str, str]:
    return {
        schema.ACCEPTED: tr("Accepted"),
        schema.REJECTED: tr("Rejected"),
        schema.MISSED: tr("Missed by the model"),
        schema.CHECK: tr("Needs a visit"),
        schema.NO_CHANGE: tr("No change"),
    }


def _shape_lines(shape: Shape) -> Iterator[str]:
    row = shape.row
    line = _bold(f"{shape_title(shape.layer, row)}, {row['area_m2'] or 0:,.0f} m²")
    if row["origin"] == schema.REVIEWER:
        line += " " + _faint(tr("drawn by a reviewer"))
    elif row["edited"]:
        line += " " + _faint(tr("edited"))
    yield line
    if row.get("persists") == 0:
        yield escape(tr("A later date does not confirm this."))


def _parcel_lines(parcel: Row) -> Iterator[str]:
    yield _bold(parcel["title"])
    known = [parcel["zone_id"], *map(str, parcel["columns"].values())]
    if others := [text for text in known if text and text not in parcel["title"]]:
        yield escape(", ".join(others))
    for permit in parcel["permits"]:
        text = tr("Permit: {0}").format(permit["text"])
        yield escape(text) if permit["counts"] else _faint(text)
    if not parcel["permits"]:
        yield escape(tr("No permit is listed."))


def _measured(focus: Focus) -> str:
    if focus.layer != PARCELS:
        return str(focus.row.get("summary", ""))
    kept = [shape for shape in focus.shapes if reviews.counts(shape.row)]
    return summaries.summarize(*([s.row for s in kept if s.layer == n] for n in SHAPE_LAYERS[:2]))


def _decision_lines(row: Row) -> Iterator[str]:
    verdict = _verdict_titles().get(row.get("outcome") or row["review"], "")
    when = QDateTime.fromString(row["reviewed_at"], Qt.DateFormat.ISODate).toLocalTime()
    time = QLocale().toString(when, QLocale.FormatType.ShortFormat) if when.isValid() else ""
    if said := [text for text in (verdict, row["reviewer"], time) if text]:
        yield escape(" · ".join(said))
    if reviews.in_conflict(row):
        yield _bold(tr("Reviewers disagree:")) + " " + escape(row["conflict"])


class Details(QTextBrowser):
    def __init__(self, session: ReviewSession, explanation: Explanation) -> None:
        super().__init__()
        self.session, self.explanation = session, explanation
        self.setOpenLinks(False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumHeight(2 * self.fontMetrics().height())
        self.setToolTip(tr("Click a word of the caption to see where the model looked for it"))
        self.anchorClicked.connect(self._choose_word)
        session.updated.connect(self._show)
        explanation.changed.connect(self._show)

    def _choose_word(self, link: QUrl) -> None:
        self.explanation.choose_word(link.toString())

    def _link(self, target: str, text: str) -> str:
        decoration = "underline" if target == self.explanation.word else "none"
        return f'<a href="{target}" style="text-decoration: {decoration}">{text}</a>'

    def _tile_lines(self, tile: Row) -> Iterator[str]:
        words = escape(tile["caption"])
        if tile["status"] == schema.CHANGED:
            links = [self._link(str(n), word) for n, word in enumerate(words.split())]
            after = self._link(AFTER_MAP, f"<small>{escape(tr('(after-image map)'))}</small>")
            words = " ".join([*links, after])
        if words:
            yield f"{_faint(tr('Model, of the tile:'))} {words}"
        if self.explanation.word and self.explanation.reason:
            text = tr("This is the attention stored with the whole caption. {0}")
            yield f"<i>{escape(text.format(in_control_words(self.explanation.reason)))}</i>"
        for title, field in ((tr("Before:"), "scene_before"), (tr("After:"), "scene_after")):
            if tile[field]:
                yield f"{_faint(title)} {escape(tile[field])}"

    def _item_lines(self, focus: Focus) -> Iterator[str]:
        if focus.layer == PARCELS:
            yield from _parcel_lines(focus.row)
        elif focus.layer == UNMATCHED:
            yield _bold(tr("Carried over from {source}").format(**focus.row))
            yield from map(escape, filter(None, (focus.row["reason"], focus.row["review_caption"])))
        if self.session.is_on_shape and self.session.shape:
            yield from _shape_lines(self.session.shape)
        elif measured := _measured(focus):
            yield f"{_faint(tr('Measured:'))} {_bold(measured)}"
        if noted := noted_row(self.session):
            yield from _decision_lines(noted[1])
        if focus.tile:
            yield from self._tile_lines(focus.tile)

    def _show(self) -> None:
        focus, file = self.session.focus, self.session.file
        paragraphs = [list(self._item_lines(focus))] if focus else []
        if file:
            terms = [f"{model['name']}: {model['terms']}" for model in file.run["models"]]
            notes = [*(f"⚠ {in_control_words(text)}" for text in file.run["warnings"]), *terms]
            paragraphs.append([f"<small>{_faint(text)}</small>" for text in notes])
        self.setHtml("".join(f"<p>{'<br>'.join(lines)}</p>" for lines in paragraphs))
