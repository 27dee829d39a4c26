"""Carries people's work from one result into another, by place. A rerun and a merge both do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from changecap.errors import ResultError
from changecap.resultfile.database import opened
from changecap.resultfile.refreshing import refresh
from changecap.resultfile.schema import CHECK, Row
from changecap.resultfile.summaries import counted
from changecap.resultfile.tables import Database
from changecap.results.carrying.outlines import carry_outlines
from changecap.results.carrying.tiles import carry_tiles
from changecap.results.carrying.transfer import Transfer
from changecap.results.carrying.user_data import carry_fields, copy_history, copy_layers
from changecap.results.reading import Result
from changecap.results.shapes import ShapelyGeometry


@dataclass(frozen=True)
class Carried:
    reviews: int
    unmatched: int
    conflicts: int
    warnings: list[str]


def check_comparable(earlier: Result, task: str, crs: str | None) -> None:
    if earlier.run["task"] != task:
        raise ResultError(
            f"{earlier.path} was made by {earlier.run['task']}, so its reviews say nothing about "
            f"a result of {task}. Name results of one kind."
        )
    if bool(earlier.grid.crs) != bool(crs):
        raise ResultError(
            f"{earlier.path} and the other result cannot be laid over each other, since only one "
            "has a CRS. Caption both with the imagery's CRS named."
        )


def _imagery(run: Row) -> set[str]:
    return {source["name"] for source in run["sources"]}


def _carry(target: Database, earlier: Result) -> Transfer:
    check_comparable(earlier, target.run["task"], target.run["grid"]["crs"])
    # The file that is read is a private copy, in which a user's layer may have to be renamed.
    with opened(earlier.file.readable, writing=True) as source, target.transaction():
        transfer = Transfer(source, target, earlier.path.name)
        copy_layers(transfer)
        carry_tiles(transfer)
        for layer in target.shape_layers:
            carry_outlines(transfer, layer)
        refresh(target, ShapelyGeometry())
        for layer in filter(target.has_layer, ("sites", "attention", "cover", "register")):
            carry_fields(transfer, layer)
        copy_history(transfer)
    if transfer.carried and not _imagery(earlier.run) <= _imagery(target.run):
        transfer.warnings.append(
            f"The reviews of {earlier.path.name} were made on imagery of other names "
            f"({', '.join(sorted(_imagery(earlier.run)))}). Make sure of its dates."
        )
    return transfer


def carry_over(target: Database, earlier: Sequence[Result]) -> Carried:
    """`target` must be current, and is so afterwards."""
    target.use_geometry(ShapelyGeometry())
    transfers = [_carry(target, one) for one in earlier]
    warnings = [warning for transfer in transfers for warning in transfer.warnings]
    unmatched = target.count("unmatched_reviews") if target.has_layer("unmatched_reviews") else 0
    conflicts = sum(
        target.count(layer, "conflict <> '' AND review = ?", CHECK)
        for layer in ("tiles", *target.shape_layers)
    )
    if unmatched:
        warnings.append(
            f"{counted(unmatched, 'review')} matched nothing in this result. The layer "
            "unmatched_reviews keeps and lists them."
        )
    if conflicts:
        warnings.append(
            f"Reviews disagree at {counted(conflicts, 'place')}. Each has the verdict check, and "
            "its conflict field says who decided what."
        )
    return Carried(sum(transfer.carried for transfer in transfers), unmatched, conflicts, warnings)
