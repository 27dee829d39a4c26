"""How well `dataset` copes with a building layer that is displaced and out of date.

Takes scenes of Hurricane Michael, spoils their outlines in known ways, and compares the masks that
would be taught with the unspoiled ones.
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
from benchmarks.own_model import SCENE_PIXELS, outlines, scenes, write_office
from changecap.arrays import Shapes
from changecap.training.data.pairs import read_pairs
from changecap.training.own.alignment import burned, moved
from changecap.training.own.labels import BUILDING, UNKNOWN

SIZE = (SCENE_PIXELS, SCENE_PIXELS)


def spoiled(true: Shapes, rng: Generator) -> tuple[Shapes, dict[str, Shapes]]:
    """The layer, and where its buildings are kept, missing or stale."""
    dropped = rng.random(len(true)) < 0.1
    spots = rng.uniform(40, SCENE_PIXELS - 40, (len(true) // 4, 2))
    copies = [
        shapely.affinity.translate(shape, *(spot - shape.centroid.coords[0]))
        for shape, spot in zip(rng.permutation(true), spots, strict=False)
    ]
    stale = np.array([one for one in copies if not shapely.dwithin(true, one, 8).any()], object)
    angle = rng.uniform(0, 2 * np.pi)
    common = 8 * np.array([np.cos(angle), np.sin(angle)])  # 4 m
    layer = [moved(one, common + rng.normal(0, 2, 2)) for one in [*true[~dropped], *stale]]
    return np.array(layer), {"kept": true[~dropped], "missing": true[dropped], "stale": stale}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds disasters")
    pairs, rng = scenes(parser.parse_args().data, "val"), np.random.default_rng(0)
    layers, truths = zip(*(spoiled(outlines(pair), rng) for pair in pairs), strict=True)
    pixels: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        office = write_office(pairs, layers, Path(folder))
        made = changecap.dataset(
            output=Path(folder, "set"), after=office.after, buildings=office.buildings
        )
        for chip in (p for split in ("train", "val") for p in read_pairs(Path(made.folder), split)):
            mask = np.asarray(chip.marks())
            scene, box = office.place_of(chip.after.stem, len(mask))
            parts = {name: burned(shapes, SIZE)[box] for name, shapes in truths[scene].items()}
            kept, others = parts["kept"], parts["missing"] | parts["stale"]
            parts["open ground"] = ~kept & ~others
            for name, part in parts.items():
                pixels[name] += part.sum()
                pixels[f"{name} withheld"] += (part & (mask == UNKNOWN)).sum()
            counted = ~others & (mask != UNKNOWN)
            given = burned(layers[scene], SIZE)[box]
            for name, marked in {"given": given, "taught": mask == BUILDING}.items():
                pixels[f"{name} both"] += (marked & kept & counted).sum()
                pixels[f"{name} either"] += ((marked | kept) & counted).sum()
    print(f"{len(pairs)} scenes, {sum(map(len, layers))} footprints")
    for name in ("given", "taught"):
        overlap = pixels[f"{name} both"] / pixels[f"{name} either"]
        print(f"IoU with the roofs, as {name}: {overlap:.2f}")
    for name in ("stale", "missing", "kept", "open ground"):
        print(f"Share withheld of {name}: {pixels[f'{name} withheld'] / pixels[name]:.2f}")


if __name__ == "__main__":
    main()
