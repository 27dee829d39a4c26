"""What people have put into a result, and whether it may therefore be replaced."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from .database import count_reviews, opened
from .editing import ResultFile
from .migrations import CACHES
from .schema import LAYERS, REVIEWER, Row
from .summaries import counted
from .tables import Database, FileError, Geometry, quoted

USERS_STYLES = "styleName IS NOT 'ChangeCap'"


def user_tables(database: Database) -> list[str]:
    """The layers, tables and views that somebody has added."""
    ours = {*CACHES, "layer_styles", "series_pairs", *filter(database.has_layer, LAYERS)}
    layers = database.values("table_name", "gpkg_contents")
    virtual = database.values("name", "sqlite_master", "sql LIKE 'CREATE VIRTUAL TABLE%'")
    internal = ("sqlite_", "rtree_", "gpkg_", *(f"{name}_" for name in virtual))
    return [
        name
        for name in database.values("name", "sqlite_master", "type IN ('table', 'view')")
        if name not in ours and (name in layers or not name.startswith(internal))
    ]


def own_values(database: Database, layer: str) -> dict[int, Row]:
    """What users have put into fields of their own, by fid."""
    names = list(database.user_fields(layer))
    if not names:
        return {}
    rows = database.select(f"rowid, {', '.join(map(quoted, names))}", layer)
    filled = (
        (fid, {name.lower(): one for name, one in zip(names, values) if one not in (None, "")})
        for fid, *values in rows
    )
    return {fid: values for fid, values in filled if values}


def _typed_captions(database: Database, layer: str) -> int:
    given = {""}
    for table in ("tiles", "model_outlines", "changecap_measured"):
        for name in {"caption", "review_caption"} & set(database.columns(table)):
            given.update(map(str.strip, database.values(f"DISTINCT {name}", table, f"{name} > ''")))
    return sum(row.get("caption", "") not in given for row in database.rows(layer))


def _additions(database: Database) -> list[str]:
    found = []
    if typed := sum(_typed_captions(database, layer) for layer in database.shape_layers):
        found.append(counted(typed, "typed caption"))
    for layer in filter(database.has_layer, LAYERS):
        names = {name for values in own_values(database, layer).values() for name in values}
        found += [f"your field {name} of {layer}" for name in sorted(names)]
    found += [f"your layer {name}" for name in user_tables(database)]
    if database.columns("layer_styles"):
        styled = database.values("DISTINCT f_table_name", "layer_styles", USERS_STYLES)
        found += [f"your style for {name}" for name in styled]
    return found


def _reshaped_unnoticed(path: Path, geometry: Geometry) -> int:
    """In a file without the model's outlines, only measuring shows what was reshaped."""
    file = ResultFile(path, geometry)
    try:
        return len(file.rows("changes", "edited OR origin = ?", REVIEWER))
    finally:
        file.close()


def work_in(path: Path, geometry: Geometry) -> str:
    """As in "3 review(s), your layer visits". Empty too for a file that is no result."""
    reviews, found = count_reviews(path), []
    with suppress(FileError, KeyError, TypeError, ValueError):  # it is no result, or is damaged
        with opened(path) as database:
            found, has_outlines = _additions(database), database.has_layer("model_outlines")
        if not reviews and not has_outlines:
            reviews = _reshaped_unnoticed(path, geometry)
    return ", ".join([f"{reviews:,} review(s)", *found] if reviews else found)


def check_replacing(path: Path, geometry: Geometry, overwrite: bool, work_is_settled: bool) -> None:
    """Raises FileError unless an existing output may go.

    `work_is_settled` where its reviews are to be carried over, or the user has given them up.
    """
    if not path.is_file() or not path.stat().st_size:
        return
    if not overwrite:
        message = f"{path} exists. Choose another name, or use --overwrite."
        raise FileError(message, "output_exists")
    if not work_is_settled and (work := work_in(path, geometry)):
        raise FileError(
            f"{path} holds {work}, which replacing it would lose. Choose another name, name this "
            "file under --reviews-from to keep all that, or use --discard-reviews too.",
            "reviews_at_risk",
        )
