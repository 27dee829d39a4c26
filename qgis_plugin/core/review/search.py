"""The search words and the least score, as SQL that filters both the list and the map."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..layers import loaded_layers
from ..result_format import editing, schema
from .items import SHAPE_LAYERS, Key

_SEARCHED = ("caption", "review_caption", "review_note", "kind", "summary", "reviewer")
_TILE_SCORE = "status <> 'changed' OR change_score >="
_SCORE = "score IS NULL OR score >="
_MARKS = (_TILE_SCORE, _SCORE, ") GLOB '*")  # by which a saved project's filter is known as ours


def _glob(word: str) -> str:
    """SQLite's LIKE ignores the case of ASCII letters only."""
    special = {"*": "[*]", "?": "[?]", "[": "[[]", "'": "''", "|": "?"}
    cased = (
        f"[{c}{c.upper()}]" if c != c.upper() and len(c.upper()) == 1 else special.get(c, c)
        for c in word
    )
    return f"'*{''.join(cased)}*'"


@dataclass(frozen=True)
class Search:
    words: tuple[str, ...] = ()
    least_score: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.words or self.least_score)

    def _mentions(self, fields: Collection[str]) -> str:
        text = " || ' ' || ".join(f"coalesce({name}, '')" for name in _SEARCHED if name in fields)
        return " AND ".join(f"({text}) GLOB {_glob(word)}" for word in self.words)

    def _condition(self, layer: str, fields: Collection[str], of_tiles: Collection[str]) -> str:
        """What lies in a tile that has the words is found too."""
        tests = []
        if self.least_score and layer != "attention":
            tests.append(f"({_TILE_SCORE if layer == 'tiles' else _SCORE} {self.least_score})")
        if self.words and layer == "tiles":
            tests.append(self._mentions(fields))
        elif self.words:
            link = "site_id" if layer == "sites" else "tile_id"
            tiles = f"SELECT {link} FROM tiles WHERE {self._mentions(of_tiles)}"  # nosec B608
            tests.append(f"({self._mentions(fields)} OR {link} IN ({tiles}))")
        return " AND ".join(tests)

    def found(self, file: editing.ResultFile, layers: Collection[str]) -> set[Key]:
        keys: set[Key] = set()
        for layer in layers:
            where = self._condition(
                layer, schema.LAYERS[layer].fields, schema.LAYERS["tiles"].fields
            )
            number = "site_id" if layer == "sites" else "fid"
            rows = file.query(f"SELECT {number} FROM {layer} WHERE {where}")  # nosec B608
            keys.update((layer, row[number]) for row in rows)
        return keys

    def filter_map(self, path: Path) -> None:
        """A filter that the user wrote is left alone, and so is a layer that is being edited."""
        layers = loaded_layers(path)
        if "tiles" not in layers:
            return
        for role in {*SHAPE_LAYERS, "tiles", "sites", "attention"} & layers.keys():
            layer, earlier = layers[role], layers[role].subsetString()
            own = not earlier or any(mark in earlier for mark in _MARKS)
            names = layer.dataProvider().fields().names()
            wanted = self._condition(role, names, layers["tiles"].dataProvider().fields().names())
            if own and wanted != earlier and not layer.isEditable():
                layer.setSubsetString(wanted)
