"""How many of a register's known faults `reconcile` finds, and how many wrong candidates it gives.

Each scene's register is its true outlines, moved 2 m, without a tenth of them, and with as many
false ones at random places where no building stands. One run gives the counts at every threshold.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import shapely.affinity
from numpy.random import Generator

import changecap
from benchmarks.own_model import (
    NORTH,
    SCENE_PIXELS,
    SPACING_PIXELS,
    WEST,
    outlines,
    scenes,
    write_office,
)
from changecap.arrays import Mask, Shapes
from changecap.results.reading import Result
from changecap.training.data.pairs import PIXEL_M

_SHIFT_M, _CLEARANCE_M, _LEAST_M2 = 2, 3, 60
_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
_MATCH = 0.3  # of an outline's area


def spoiled(true: Shapes, rng: Generator) -> tuple[Shapes, Shapes, Shapes]:
    """The register, the buildings that it lacks, and its false ones; all in the scene's pixels."""
    lacking = rng.permutation(len(true)) < round(len(true) / 10)
    false: list[shapely.Geometry] = []
    while len(false) < lacking.sum():
        model, spot = rng.choice(true), rng.uniform(30, SCENE_PIXELS - 30, 2)
        copy = shapely.affinity.translate(model, *(spot - model.centroid.coords[0]))
        if not shapely.dwithin([*true, *false], copy, _CLEARANCE_M / PIXEL_M).any():
            false.append(copy)
    angle = rng.uniform(0, 2 * np.pi)
    shift = _SHIFT_M / PIXEL_M * np.array([np.cos(angle), np.sin(angle)])
    register = shapely.transform(np.array([*true[~lacking], *false]), lambda xy: xy + shift)
    return register, true[lacking], register[len(register) - len(false) :]


def _on_map(by_scene: tuple[Shapes, ...]) -> Shapes:
    placed = [
        shapely.affinity.affine_transform(
            shape, (PIXEL_M, 0, 0, -PIXEL_M, WEST + number * SPACING_PIXELS * PIXEL_M, NORTH)
        )
        for number, shapes in enumerate(by_scene)
        for shape in shapes
    ]
    return np.array(placed, object)


def _under(shapes: Shapes, others: list[shapely.Geometry] | Shapes, share: float) -> Mask:
    common = shapely.intersection(shapes, shapely.union_all(others))
    return np.asarray(shapely.area(common) >= share * shapely.area(shapes))


def _counts(result: Result, missing: Shapes, false: Shapes, least_score: float) -> Counter[str]:
    changes = result.rows("changes", "score >= ?", least_score)
    new = np.array([row["shape"] for row in changes if row["kind"] != "removed"], object)
    gone = np.array([row["shape"] for row in changes if row["kind"] == "removed"], object)
    trees = [row["shape"] for row in result.rows("register", "reason = 'trees'")]
    large = missing[shapely.area(missing) >= _LEAST_M2]
    return Counter(
        missing=len(large),
        missing_found=_under(large, new, _MATCH).sum(),
        new=len(new),
        new_wrong=(~_under(new, missing, _MATCH)).sum(),
        false=len(false),
        false_found=_under(false, gone, 0.9).sum(),
        false_under_trees=_under(false, trees, 0.9).sum(),
        gone=len(gone),
        gone_wrong=(~_under(gone, false, 0.9)).sum(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds disasters")
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--model")
    parser.add_argument("--registers", type=int, default=3, help="spoiled anew for each run")
    chosen = parser.parse_args()
    pairs, rng = scenes(chosen.data, chosen.split), np.random.default_rng(0)
    totals: dict[float, Counter[str]] = {least: Counter() for least in _THRESHOLDS}
    for _ in range(chosen.registers):
        registers, missing, false = zip(*(spoiled(outlines(p), rng) for p in pairs), strict=True)
        with tempfile.TemporaryDirectory() as folder:
            office, output = write_office(pairs, registers, Path(folder)), Path(folder, "out.gpkg")
            changecap.reconcile(
                office.after,
                office.buildings,
                output,
                model=chosen.model,
                threshold=_THRESHOLDS[0],
                scenes="none",
            )
            result, faults = Result(output), (_on_map(missing), _on_map(false))
            for least, count in totals.items():
                count.update(_counts(result, *faults, least))
    print(f"{len(pairs)} scenes of {sum(len(outlines(pair)) for pair in pairs)} buildings")
    for least, count in totals.items():
        print(
            "{0}: found {missing_found} of {missing} missing, with {new_wrong} wrong among {new} "
            "candidates; found {false_found} of {false} false ({false_under_trees} more under "
            "trees), with {gone_wrong} wrong among {gone}".format(least, **count)
        )


if __name__ == "__main__":
    main()
