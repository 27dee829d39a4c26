"""Reads a result's tiles and saves each decision at once, beside the model's own words."""

from __future__ import annotations

import math
import secrets
from pathlib import Path
from typing import Any

from qgis.core import QgsFeatureRequest

from .common import UserError, tr
from .layers import loaded_layers, open_layer, read_run

Row = dict[str, Any]
ACCEPTED, REJECTED, MISSED = "accepted", "rejected", "missed"
_SEARCHED = ("caption", "review_caption", "review_note")
_SCORE_TEST = "status <> 'changed' OR change_score >="
_NUMBERS = ("change_score", "changed_m2", "area_m2")


def _rows(layer: Any, condition: str, request: Any = None) -> list[Row]:
    request = request or QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
    names = layer.fields().names()
    blanks = [0 if name in _NUMBERS else "" for name in names]  # for NULL
    return [
        {name: value or blank for name, value, blank in zip(names, feature.attributes(), blanks)}
        for feature in layer.getFeatures(request.setFilterExpression(condition))
    ]


def matches(row: Row, words: list[str], least_score: float) -> bool:
    if row["status"] == "changed" and row["change_score"] < least_score:
        return False
    text = " ".join(row[name] for name in _SEARCHED).lower() if words else ""
    return all(word in text for word in words)


def _glob(word: str) -> str:
    """SQLite's LIKE ignores the case of ASCII letters only."""
    special = {"*": "[*]", "?": "[?]", "[": "[[]", "'": "''", "|": "?"}
    cased = (
        f"[{c}{c.upper()}]" if c != c.upper() and len(c.upper()) == 1 else special.get(c, c)
        for c in word
    )
    return f"'*{''.join(cased)}*'"


class ReviewBook:
    """It has layers of its own, so that filters on the project's never hide a row from it."""

    def __init__(self, path: Path) -> None:
        self.path, self.run = path, read_run(path)
        self.layers = {name: open_layer(path, name) for name in ("tiles", "changes")}
        self.changed = _rows(self.layers["tiles"], f"status = 'changed' OR review = '{MISSED}'")
        missed = [row for row in self.changed if row["status"] == "unchanged"]
        self.audited = missed + _rows(
            self.layers["tiles"], f"status = 'unchanged' AND review = '{ACCEPTED}'"
        )
        self._unchanged: list[int] | None = None
        self._history: list[tuple[str, Row, Row, Row]] = []

    def shape(self, layer: str, row: Row) -> Any:
        return self.layers[layer].getFeature(row["fid"]).geometry()

    def footprints(self, tile: Row) -> list[Row]:
        """All that reach into the tile."""
        box = self.shape("tiles", tile).boundingBox()
        box.scale(0.999)
        request = QgsFeatureRequest(box).setFlags(QgsFeatureRequest.Flag.ExactIntersect)
        return sorted(_rows(self.layers["changes"], "1", request), key=lambda row: row["change_id"])

    def _save(self, layer: str, row: Row, values: Row) -> None:
        provider = self.layers[layer].dataProvider()
        by_index = {provider.fieldNameIndex(name): value for name, value in values.items()}
        if not provider.changeAttributeValues({row["fid"]: by_index}):
            message = tr(
                "The decision could not be saved. Make sure that {0} is writable and not being "
                "edited."
            )
            raise UserError(message.format(self.path))
        row.update(values)
        if layer == "tiles" and row["status"] == "unchanged":
            self.changed = [other for other in self.changed if other["fid"] != row["fid"]]
            self.changed += [row] if row["review"] == MISSED else []
        if shown := loaded_layers(self.path).get(layer):
            shown.triggerRepaint()

    def decide(self, tile: Row, values: Row, footprint: Row | None = None) -> None:
        layer, row = ("changes", footprint) if footprint else ("tiles", tile)
        earlier = {name: row[name] for name in values}
        if earlier != values:
            self._save(layer, row, values)
            self._history.append((layer, row, earlier, tile))

    def undo(self) -> Row | None:
        """Returns the tile that it concerned."""
        if not self._history:
            return None
        layer, row, earlier, tile = self._history[-1]
        self._save(layer, row, earlier)
        self._history.pop()
        return tile

    def _unchanged_fids(self) -> list[int]:
        if self._unchanged is None:
            request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
            request.setFilterExpression("status = 'unchanged'").setNoAttributes()
            self._unchanged = [
                feature.id() for feature in self.layers["tiles"].getFeatures(request)
            ]
        return self._unchanged

    def deal(self) -> Row | None:
        """A random unchanged tile that has no verdict; the same one until it gets one."""
        if waiting := [row for row in self.audited if not row["review"]]:
            return waiting[0]
        left = set(self._unchanged_fids()) - {row["fid"] for row in self.audited}
        if not left:
            return None
        self.audited += _rows(self.layers["tiles"], f"fid = {secrets.choice(list(left))}")
        return self.audited[-1]

    def audit_text(self) -> str:
        verdicts = [row["review"] for row in self.audited if row["review"] in (ACCEPTED, MISSED)]
        total, seen, missed = len(self._unchanged_fids()), len(verdicts), verdicts.count(MISSED)
        if not seen:
            return tr("{0:,} unchanged tiles. Is there really no change in this one?").format(total)
        share, spread = missed / seen, 1.96**2 / seen  # Wilson's interval
        reach = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
        low, high = (abs(share + spread / 2 + side) / (1 + spread) for side in (-reach, reach))
        text = tr(
            "{0} of {1} missed: {2:.0%} (95% interval {3:.0%} to {4:.0%}), "
            "or about {5:,.0f} of {6:,} unchanged tiles."
        )
        return text.format(missed, seen, share, low, high, share * total, total)

    def filter_map(self, words: list[str], least_score: float, only_own: bool = False) -> None:
        """`only_own` leaves alone a filter that the user wrote."""
        text = " || ' ' || ".join(f"coalesce({name}, '')" for name in _SEARCHED)
        tests = [f"({_SCORE_TEST} {least_score})"] if least_score else []
        condition = " AND ".join(tests + [f"({text}) GLOB {_glob(word)}" for word in words])
        of_tiles = condition and f"tile_id IN (SELECT tile_id FROM tiles WHERE {condition})"  # nosec B608
        for role, layer in loaded_layers(self.path).items():
            earlier = "" if role == "heatmap" else layer.subsetString()
            foreign = earlier and "GLOB" not in earlier and _SCORE_TEST not in earlier
            if role != "heatmap" and not (only_own and foreign):
                layer.setSubsetString(condition if role == "tiles" else of_tiles)
