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
from changecap.results.carrying.flights import Periods, shared_periods
from changecap.results.carrying.outlines import carry_outlines
from changecap.results.carrying.tiles import carry_tiles
from changecap.results.carrying.transfer import OTHER_FLIGHTS, Transfer
from changecap.results.carrying.user_data import carry_fields, copy_history, copy_layers
from changecap.results.reading import Result
from changecap.results.shapes import ShapelyGeometry


@dataclass(frozen=True)
class Carried:
    reviews: int
    unmatched: int
    conflicts: int
    warnings: list[str]


def check_comparable(earlier: Result, run: Row, flights: str) -> Periods:
    """Raises unless its reviews can go into the result of `run`."""
    task, crs = run["task"], run["grid"]["crs"]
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
    return shared_periods(earlier, run, flights)


def _carry(target: Database, earlier: Result, flights: str) -> Transfer:
    periods = check_comparable(earlier, target.run, flights)
    # The file that is read is a private copy, in which a user's layer may have to be renamed.
    with opened(earlier.file.readable, writing=True) as source, target.transaction():
        transfer = Transfer(source, target, earlier.path.name, periods)
        copy_layers(transfer)
        carry_tiles(transfer)
        for layer in target.shape_layers:
            carry_outlines(transfer, layer)
        refresh(target, ShapelyGeometry())
        for layer in filter(target.has_layer, ("sites", "attention", "cover", "register")):
            carry_fields(transfer, layer)
        copy_history(transfer)
    if transfer.set_aside:
        images = ", ".join(source["name"] for source in earlier.run["sources"])
        transfer.warnings.append(
            f"{counted(transfer.set_aside, 'review')} of {earlier.path.name} cannot be carried "
            f"over, being about other flights ({images}). The layer unmatched_reviews lists them."
        )
    return transfer


def carry_over(target: Database, earlier: Sequence[Result], flights: str) -> Carried:
    """`target` must be current, and is so afterwards."""
    target.use_geometry(ShapelyGeometry())
    transfers = [_carry(target, one, flights) for one in earlier]
    warnings = [warning for transfer in transfers for warning in transfer.warnings]
    reasons = [row["reason"] for row in target.rows("unmatched_reviews")]
    conflicts = sum(
        target.count(layer, "conflict <> '' AND review = ?", CHECK)
        for layer in ("tiles", *target.shape_layers)
    )
    if unmatched := len(reasons) - reasons.count(OTHER_FLIGHTS):
        warnings.append(
            f"{counted(unmatched, 'review')} matched nothing in this result. The layer "
            "unmatched_reviews keeps and lists them."
        )
    if conflicts:
        warnings.append(
            f"Reviews disagree at {counted(conflicts, 'place')}. Each has the verdict check, and "
            "its conflict field says who decided what."
        )
    return Carried(
        sum(transfer.carried for transfer in transfers), len(reasons), conflicts, warnings
    )
