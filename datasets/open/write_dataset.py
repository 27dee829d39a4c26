"""Writes the open model's dataset: the open pictures, their labels, and a record of their sources.

python -m datasets.open.write_dataset DATA OUTPUT
"""

from __future__ import annotations

import argparse
import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from changecap.arrays import Image
from changecap.resultfile.cover_words import CLASSES, POOL
from changecap.training.change.cover_labels import opened
from changecap.training.change.samples import NO, UNKNOWN, YES, grown
from changecap.training.data.cover_maps import UNREVIEWED_MAPS, CoverMaps, write_cover_maps
from changecap.training.data.images import read_mask, read_rgb
from changecap.training.data.pairs import BUILDINGS_INDEX, LEVIR_INDEX, NAIP_INDEX, PIXEL_M
from changecap.training.own.provenance import Record
from datasets.open.boxes import read_boxes
from datasets.open.tiles import HERE, open_buildings, rows_of, ucm_classes

_UCM_SIDE = 154  # its pixels are a foot wide
_NAIP_PIXEL_M = 0.6
# On these land uses, much of what the roof teacher marks is no building.
_MISTAKEN = (
    "airplane",
    "baseballdiamond",
    "freeway",
    "golfcourse",
    "harbor",
    "overpass",
    "river",
    "storagetanks",
    "tenniscourt",
)
_RECORD = Record(
    [
        "NAIP (USDA; cut by Ventura et al.)",
        "UC Merced's images (USGS)",
        "Open Cities AI Challenge (GFDRR Labs)",
        "OpenAerialMap and OpenStreetMap contributors",
        "Humans in the Loop's Dubai imagery",
    ],
    "They allow any use, with credit: CC BY 4.0, ODbL, CC0 or public domain",
)
Row = Mapping[str, object]


def _write_table(path: Path, columns: Sequence[str], rows: Sequence[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)


class Writer:
    def __init__(self, data: Path, output: Path) -> None:
        self.data, self.output = data.resolve(), output
        self._roofs, self._cover = CoverMaps(), CoverMaps()
        self._roofs.add(HERE / "roofs.zip", data)
        self._cover.add(HERE / "maps.zip", data)
        self._overgrown = (HERE / "overgrown.txt").read_text("utf-8").split()
        self.maps: dict[str, Image] = {}

    def _save(self, name: str, pixels: Image) -> None:
        (self.output / name).parent.mkdir(parents=True, exist_ok=True)
        colours = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        cv2.imencode(Path(name).suffix, colours)[1].tofile(self.output / name)

    def picture(self, file: str, stem: str) -> Image:
        """Copies it, without loss, and keeps its cover map."""
        pixels = read_rgb(self.data / file, _UCM_SIDE if file.startswith("ucm/") else None)
        self._save(f"{stem}.tif", pixels)
        if self.data / file in self._cover:
            cover = self._cover.of(self.data / file, pixels.shape)
            if file in self._overgrown:
                cover[cover == CLASSES.index("bare")] = CLASSES.index("vegetation")
            self.maps[f"{stem}.tif"] = cover
        return pixels

    def roofs(self, file: str, shape: Sequence[int]) -> Image:
        mapped = self._roofs.of(self.data / file, shape)
        roof = self._roofs.classes.index("building")
        return np.where(mapped == UNKNOWN, UNKNOWN, mapped == roof).astype(np.uint8)

    def pools(self, file: str, pixel_m: float) -> Iterator[Row]:
        """A cover map is too coarse for a pool's edge, so its colour gives that."""
        pixels = read_rgb(self.data / file, _UCM_SIDE if file.startswith("ucm/") else None)
        near = grown(self._cover.of(self.data / file, pixels.shape) == CLASSES.index(POOL), 3)
        water = opened(near & (pixels[..., 1:].min(-1) > pixels[..., 0] + 18.0), 1)
        if water.sum() > 45:
            stem = f"pools/{Path(file).with_suffix('')}"
            self.picture(file, stem)
            self._save(f"{stem}.png", water.view(np.uint8))
            yield {"file": stem, "split": "train", "pixel_m": pixel_m, "cover": POOL}

    def single_dates(self) -> Iterator[Row]:
        for row in open_buildings(self.data, "train", "val"):
            stem = f"buildings/{row['file']}"
            self.picture(f"{stem}.webp", stem)
            self._save(f"{stem}.png", read_mask(self.data / f"{stem}.png"))
            yield row | {"file": stem}
        uses = ucm_classes(self.data)
        for path in self._cover.pictures:
            file = path.relative_to(self.data).as_posix()
            stem = file.removesuffix(path.suffix)
            if file.startswith("ucm/"):
                roofs = self.roofs(file, self.picture(file, stem).shape)
                if uses[file] in _MISTAKEN:
                    roofs[grown(roofs == YES, 2)] = UNKNOWN
                self._save(f"{stem}.png", roofs)
                yield {"file": stem, "split": "train", "pixel_m": PIXEL_M}
                yield from self.pools(file, PIXEL_M)
            elif file.startswith("landcover/"):
                # Its buildings are marked by the block, so it teaches the other classes alone.
                shape = self.picture(file, stem).shape
                built = grown(read_mask(path.with_suffix(".png")) == 1, 2)
                self._save(
                    f"{stem}.png", np.where(built, UNKNOWN, np.full(shape[:2], NO)).astype(np.uint8)
                )
                yield {"file": stem, "split": "train", "pixel_m": PIXEL_M}

    def unchanged_pairs(self) -> Iterator[Row]:
        boxed = read_boxes("building")
        for row in rows_of(self.data / "naip/labels.csv", "train", "val"):
            if row["label"] == "same":
                other, stem = (f"naip/{row['site']}/{row[date]}" for date in ("before", "after"))
                if f"{other}.tif" in boxed:  # those outlines are the best
                    other, stem = stem, other
                shape = [self.picture(f"{date}.tif", date) for date in (other, stem)][0].shape
                self._save(f"{stem}.png", self.roofs(f"{stem}.tif", shape))
                yield {
                    "file": stem,
                    "before": other,
                    "split": row["split"],
                    "pixel_m": _NAIP_PIXEL_M,
                }
                if row["split"] == "train":
                    yield from self.pools(f"{stem}.tif", _NAIP_PIXEL_M)

    def changed_pairs(self) -> tuple[Sequence[Row], Sequence[Row]]:
        """Those whose changed buildings have boxes, and those that are labelled by tile."""
        boxes, masked, labelled = read_boxes("changed"), [], []
        for row in rows_of(self.data / "naip/labels.csv", "train", "val"):
            files = [f"naip/{row['site']}/{row[date]}.tif" for date in ("before", "after")]
            if marked := [file for file in files if file in boxes]:
                for file, date in zip(files, "AB", strict=True):
                    shape = self.picture(file, f"images/train/{date}/{row['site']}").shape
                inside = np.any([box.mask(1) for box in boxes[marked[0]]], 0)
                changed = inside & (self.roofs(marked[0], shape) == YES)
                self._save(f"images/train/label/{row['site']}.png", 255 * changed.view(np.uint8))
                entry = {"filename": f"{row['site']}.tif", "filepath": "train", "split": "train"}
                masked.append(entry | {"changeflag": 1, "sentences": [{"raw": row["sentence"]}]})
            elif row["label"] == "changed" or (row["label"], row["split"]) == ("same", "train"):
                for file in files:
                    self.picture(file, file.removesuffix(".tif"))
                labelled.append(row | {"site": f"naip/{row['site']}"})
        return masked, labelled


def write_dataset(data: Path, output: Path) -> None:
    writer = Writer(data, output)
    mapped = [*writer.single_dates(), *writer.unchanged_pairs()]
    _write_table(output / BUILDINGS_INDEX, ("file", "before", "split", "pixel_m", "cover"), mapped)
    masked, labelled = writer.changed_pairs()
    (output / LEVIR_INDEX).write_text(json.dumps({"images": masked}), "utf-8")
    _write_table(output / NAIP_INDEX, list(labelled[0]), labelled)
    write_cover_maps(output / UNREVIEWED_MAPS, CLASSES, writer.maps.items())
    _RECORD.write(output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the datasets")
    parser.add_argument("output", type=Path, help="a new folder")
    write_dataset(**vars(parser.parse_args()))
