"""Trains a model of one's own, with Hurricane Michael's scenes standing in for an office's data.

xBD's outlines follow the roofs before the storm, so that date is the office's current imagery and
the date after the storm is its second flight. The damage grades are not used. The stand-in is
itself for research only, and the model is marked so.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio.features
import shapely.affinity
import shapely.geometry

import changecap
from benchmarks.claims import bears_out
from benchmarks.hardware import describe_hardware
from changecap.arrays import Image, Mask, Shapes
from changecap.events import ignore
from changecap.inference.captioners import ChangeCaptioner
from changecap.inference.model_folder import find_model
from changecap.inference.runtime import OnnxGraphs
from changecap.training.core.recipe import parse_settings
from changecap.training.data.pairs import PIXEL_M, Pair, read_pairs
from changecap.training.evaluation.change import ChangeEvaluation, predicted
from changecap.training.evaluation.metrics import CaptionScorer, Scores, rate
from changecap.training.evaluation.outlines import Found, drawn, pixel_f1
from changecap.training.exporting.model_card import scores_markdown
from changecap.training.language.rewriting import says_removed

EVENT, CRS = "hurricane-michael", "EPSG:32616"
DIRECTIONS = ("appeared", "removed")
WEST, NORTH = 410_000, 3_360_000
SCENE_PIXELS, SPACING_PIXELS = 1024, 4096  # each scene is a place of its own


def scenes(data: Path, split: str) -> list[Pair]:
    return [pair for pair in read_pairs(data / "disasters", split) if EVENT in pair.before.name]


def write_raster(path: Path, picture: Image, transform: rasterio.Affine) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, bands = picture.shape
    with rasterio.open(path, "w", "GTiff", width, height, bands, CRS, transform, "uint8") as file:
        file.write(picture.transpose(2, 0, 1))


def outlines(pair: Pair) -> Shapes:
    """In the scene's pixels."""
    built = np.asarray(pair.marks()) > 0
    traced = rasterio.features.shapes(built.view(np.uint8), built)
    return np.array([shapely.geometry.shape(outline) for outline, _ in traced], object)


@dataclass(frozen=True)
class Office:
    """Two folders of tiles and a building layer. The scenes lie in a row from west to east."""

    after: Path
    before: Path
    buildings: Path

    @staticmethod
    def place_of(chip: str, side: int) -> tuple[int, tuple[slice, slice]]:
        """The scene that a dataset's chip was cut from, and where."""
        top, across = (side * int(index) for index in chip.split("-"))
        scene, left = divmod(across, SPACING_PIXELS)
        return scene, np.s_[top : top + side, left : left + side]


def write_office(pairs: Sequence[Pair], layers: Sequence[Shapes], folder: Path) -> Office:
    office, features = Office(folder / "after", folder / "before", folder / "buildings.geojson"), []
    for number, (pair, layer) in enumerate(zip(pairs, layers, strict=True)):
        west = WEST + number * SPACING_PIXELS * PIXEL_M
        transform = rasterio.Affine(PIXEL_M, 0, west, 0, -PIXEL_M, NORTH)
        for date, picture in zip((office.after, office.before), pair.images(), strict=True):
            write_raster(date / f"{number:03}.tif", picture, transform)
        for outline in layer:
            placed = shapely.affinity.affine_transform(outline, transform.to_shapely())
            geometry = shapely.geometry.mapping(placed)
            features.append({"type": "Feature", "properties": {}, "geometry": geometry})
    crs = {"type": "name", "properties": {"name": CRS}}
    content = {"type": "FeatureCollection", "crs": crs, "features": features}
    office.buildings.write_text(json.dumps(content))
    return office


def _directions(tile: Found) -> list[Mask]:
    return [drawn([one for one in tile.footprints if one.kind == kind]) for kind in DIRECTIONS]


def new_houses(captioner: ChangeCaptioner, pairs: Sequence[Pair]) -> Scores:
    """Of LEVIR-CC's pairs that have a mask. A caption is judged where the model outlines any."""
    masks = {pair: mask for pair in pairs if (mask := pair.building_mask()) is not None}
    threshold = captioner.manifest.thresholds["balanced"]
    predictions = predicted(captioner, (pair.images() for pair in masks), threshold)
    found = [Found.of(prediction, threshold) for prediction in predictions]
    f1 = pixel_f1((drawn(tile.footprints) for tile in found), masks.values())
    if captioner.manifest.cover_classes:  # its captions also name ground, which no mask shows
        return {"F1 by pixel": f1}
    own, true, unmapped = [], [], []
    for tile, (pair, mask) in zip(found, masks.items(), strict=True):
        if caption := tile.prediction.caption:
            unmapped.append(not tile.footprints)
            if tile.footprints:
                dates = (mask > 0, np.zeros_like(mask, bool))
                removal = any(map(says_removed, pair.sentences))
                own.append(bears_out(caption.text, *_directions(tile)))
                true.append(bears_out(caption.text, *(dates[::-1] if removal else dates)))
    return {
        "F1 by pixel": f1,
        "captions that the model's own mask bears out": rate(own),
        "captions that the true mask bears out": rate(true),
        "captioned tiles without an outline, not judged": rate(unmapped),
    }


def scores(model: Path, data: Path, split: str, every: int) -> dict[str, Scores]:
    folder = find_model(model, "change")
    captioner = ChangeCaptioner(OnnxGraphs(folder), folder.manifest)
    evaluation = ChangeEvaluation(captioner, CaptionScorer(False), ignore)
    return evaluation(EVENT, scenes(data, split)[::every], False) | {
        "levir-cc": new_houses(captioner, read_pairs(data / "levir-cc", split)[::every])
    }


def make_dataset(data: Path, folder: Path, single: bool) -> None:
    pairs = scenes(data, "train")
    if single:
        pairs = [max(pairs, key=lambda pair: len(outlines(pair)))]
    office = write_office(pairs, [outlines(pair) for pair in pairs], folder.with_name("office"))
    made = changecap.dataset(
        output=folder,
        after=office.after,
        before=None if single else office.before,
        buildings=office.buildings,
        terms="xBD, with imagery by Maxar: CC BY-NC-SA 4.0",
        research_only=True,
    )
    print(made, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds disasters and levir-cc")
    parser.add_argument("folder", type=Path, help="to work in; a dataset there is used again")
    parser.add_argument("--minutes", type=float, default=60, help="0 only makes the dataset")
    parser.add_argument("--single", action="store_true", help="one date of the most built-up scene")
    parser.add_argument("--from", dest="parent", help="a model to start from, as lbtcap-open")
    parser.add_argument("--split", default="test", help="val, while choosing settings")
    parser.add_argument("--every", type=int, default=1, help="score only every nth pair")
    parser.add_argument("--set", action="append", default=[], help="as for `changecap train`")
    given = parser.parse_args()
    print(describe_hardware())
    start = f"-from-{Path(given.parent).name}" if given.parent else ""
    dataset, model = given.folder / "dataset", given.folder / f"model-{given.minutes:g}{start}"
    if not dataset.exists():
        make_dataset(given.data, dataset, given.single)
    if not given.minutes:
        return
    started, settings = time.monotonic(), parse_settings(given.set)
    changecap.train(
        dataset, model, recipe="own", parent=given.parent, minutes=given.minutes, settings=settings
    )
    print(f"Trained, exported and calibrated in {(time.monotonic() - started) / 60:.1f} minutes.")
    print(scores_markdown({given.split: scores(model, given.data, given.split, given.every)}))


if __name__ == "__main__":
    main()
