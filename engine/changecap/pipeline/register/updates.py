"""The accepted outlines of a comparison, as additions to and deletions from the register."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import shapely

from changecap.errors import ResultError
from changecap.options import PathLike
from changecap.pipeline.output import Output, output_path
from changecap.resultfile.reviews import counts, is_confirmed
from changecap.resultfile.schema import Layer, Row
from changecap.resultfile.summaries import counted
from changecap.results.reading import Result

_REVIEW: dict[str, type] = dict.fromkeys(("review_note", "reviewer", "reviewed_at"), str)
_LAYERS = {
    "additions": Layer(
        "MultiPolygon",
        {"register_id": str, "kind": str, "change_id": int, "area_m2": float, **_REVIEW},
    ),
    "deletions": Layer(
        "MultiPolygon", {"register_id": str, "change_id": int, "area_m2": float, **_REVIEW}
    ),
}
_REACH_M = 5  # from an extension that a reviewer drew to its building, which may lie off its roof


@dataclass(frozen=True)
class Updates:
    """`unreviewed` outlines, and those marked for a check, are in neither layer."""

    output: str
    additions: int
    deletions: int
    unreviewed: int
    warnings: list[str]


def _addition(result: Result, outline: Row) -> Row:
    """An extension has the id of the building that it extends, and a new building none."""
    if outline["kind"] != "altered":
        return outline | {"register_id": ""}
    if outline["register_id"]:
        return outline
    reach = _REACH_M * result.grid.pixel / result.grid.pixel_m
    around = outline["shape"].buffer(reach)
    nearest = max(
        (row for row in result.near("register", around.bounds) if row["shape"].intersects(around)),
        key=lambda row: (row["shape"] & around).area,
        default={"register_id": ""},
    )
    return outline | {"register_id": nearest["register_id"]}


def _deletions(result: Result, removed: Sequence[Row]) -> tuple[list[Row], int]:
    """The recorded buildings that are mostly gone, and how many outlines are of none of them."""
    buildings, outlines = {}, defaultdict(list)
    for outline in removed:
        for building in result.near("register", outline["shape"].bounds):
            # A reviewer's own outline has no id, and goes by its place alone.
            if outline["register_id"] in ("", building["register_id"]):
                buildings[building["fid"]] = building
                outlines[building["fid"]].append(outline)
    deletions, used = [], set[int]()
    for fid, building in sorted(buildings.items()):
        parts = [one for one in outlines[fid] if (one["shape"] & building["shape"]).area]
        gone = shapely.union_all([one["shape"] for one in parts]) & building["shape"]
        if 2 * gone.area > building["shape"].area:
            deletions.append(parts[0] | building)
            used.update(one["fid"] for one in parts)
    return deletions, len(removed) - len(used)


def write_updates(result: Result, output: PathLike, overwrite: bool) -> Updates:
    from changecap.results.geopackage import write_layer  # a second GDAL, which a run loads late

    if result.run["task"] != "reconcile":
        raise ResultError(
            f"{result.path} is no comparison with a register. Name a result of reconcile."
        )
    inputs = [result.path, result.run["settings"]["register"]["path"]]
    guarded = Output(output_path(output, inputs), "", overwrite, discard_reviews=False)
    guarded.check()
    outlines = list(filter(counts, result.rows("changes")))
    accepted = list(filter(is_confirmed, outlines))
    additions = [_addition(result, row) for row in accepted if row["kind"] != "removed"]
    deletions, partly = _deletions(result, [row for row in accepted if row["kind"] == "removed"])
    with guarded.writing(), guarded.staged() as staged:
        for (name, layer), rows in zip(_LAYERS.items(), (additions, deletions), strict=True):
            write_layer(staged, name, layer, rows, result.grid.crs)
    unreviewed, warnings = len(outlines) - len(accepted), []
    if unreviewed:
        warnings.append(
            f"Only accepted outlines are exported. Left out: {counted(unreviewed, 'outline')} "
            "without a verdict, or marked for a check."
        )
    if partly:
        warnings.append(
            f"Left out: {counted(partly, 'removed outline')} under half the size of the recorded "
            "building, or on none. Edit those buildings in the register itself."
        )
    return Updates(str(guarded.path), len(additions), len(deletions), unreviewed, warnings)
