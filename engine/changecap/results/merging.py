"""Joins the copies of a result that colleagues have reviewed."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from changecap.resultfile.database import count_reviews, opened
from changecap.resultfile.schema import heatmap_path
from changecap.results.carrying import carry_over
from changecap.results.geopackage import add_styles
from changecap.results.reading import Result, relative_path, result_errors


@dataclass(frozen=True)
class Merged:
    """`reviews` counts those in the output. `conflicts` of them have the verdict `check`."""

    output: str
    reviews: int
    conflicts: int
    unmatched: int
    warnings: list[str]


def merge_results(results: Sequence[Result], staged: Path, output: Path, flights: str) -> Merged:
    """The first finished result gives the tiles and the model's shapes."""
    base = min(results, key=lambda result: bool(result.run["partial"]))
    others = [result for result in results if result is not base]
    shutil.copyfile(base.file.readable, staged)
    copies = [one for one in results if one.run["fingerprint"] == base.run["fingerprint"]]
    heatmaps = [
        heatmap_path(one.path) for one in copies if one.run["partial"] <= base.run["partial"]
    ]
    if heatmap := next(filter(Path.exists, heatmaps), None):
        shutil.copyfile(heatmap, heatmap_path(staged))
    sources = [
        source | {"relative_path": relative_path(base.locate(source), output)}
        for source in base.run["sources"]
    ]
    with result_errors(), opened(staged, writing=True) as database:
        database.path = output  # for messages
        database.execute("UPDATE run SET sources = ?", json.dumps(sources))
        add_styles(database)
        carried = carry_over(database, others, flights)
        add_styles(database)
    warnings = [
        f"{other.path.name} is of another run than {base.path.name}, whose tiles and shapes were "
        "kept. Its reviews were matched by place."
        for other in others
        if other not in copies
    ]
    reviews = count_reviews(staged)
    return Merged(
        str(output), reviews, carried.conflicts, carried.unmatched, warnings + carried.warnings
    )
