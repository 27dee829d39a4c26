"""Outlines for `boxes.csv`: SAM finds the edges of the roof or the pool in each box."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from transformers import SamModel

from changecap.arrays import FloatMap, Image, Mask
from changecap.imagery.grid import TILE
from changecap.nets.resnet import ImageNetScaling
from changecap.training.change.samples import UNKNOWN, YES, grown
from changecap.training.data.images import read_rgb

POOL = 2  # in an outline's marks, beside NO, YES and UNKNOWN for a roof
_SAM_SIDE = 1024


class Box(NamedTuple):
    corners: tuple[int, ...]  # left, top, right, bottom
    holds: str

    def mask(self, reach: int = 0) -> Mask:
        left, top, right, bottom = self.corners
        inside = np.zeros((TILE, TILE), bool)
        inside[max(0, top - reach) : bottom + reach, max(0, left - reach) : right + reach] = True
        return inside


def read_boxes(*holding: str) -> dict[str, list[Box]]:
    boxes = defaultdict(list)
    with Path(__file__).with_name("boxes.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["holds"] in holding:
                corners = tuple(int(row[name]) for name in ("x0", "y0", "x1", "y1"))
                boxes[row["file"]].append(Box(corners, row["holds"]))
    return boxes


def _marks(boxes: Sequence[Box], logits: Sequence[FloatMap]) -> Image:
    """Neighbours are parted by a line, so that no two roofs become one."""
    scores = [np.where(box.mask(2), own, -1) for box, own in zip(boxes, logits, strict=True)]
    owner = np.argmax([np.zeros((TILE, TILE)), *scores], 0)
    marks = np.zeros((TILE, TILE), np.uint8)
    for number, box in enumerate(boxes, 1):
        own = cv2.morphologyEx((owner == number).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))
        if box.holds == "unknown" or (box.holds == "building" and own[box.mask()].mean() < 0.3):
            marks[box.mask() & (marks == 0)] = UNKNOWN
        elif box.holds != "none":
            marks[grown(own > 0, 2) & (marks == YES)] = 0
            marks[own > 0] = YES if box.holds == "building" else POOL
    return marks


@torch.no_grad()
def _outline_mosaic(
    sam: SamModel, pictures: Sequence[Image], boxes: Sequence[Sequence[Box]], across: int
) -> Iterator[Image]:
    """SAM takes one size only, so several tiles share a pass."""
    side, mosaic = _SAM_SIDE // across, np.zeros((_SAM_SIDE, _SAM_SIDE, 3), np.uint8)
    corners = [(side * (cell % across), side * (cell // across)) for cell in range(len(pictures))]
    for (left, top), picture in zip(corners, pictures, strict=True):
        mosaic[top : top + side, left : left + side] = cv2.resize(picture, (side, side))
    embedded = sam.get_image_embeddings(ImageNetScaling()(torch.from_numpy(mosaic)[None]))
    for (left, top), own in zip(corners, boxes, strict=True):
        prompts = torch.tensor([box.corners for box in own]) * side / TILE
        prompts += torch.tensor([left, top, left, top])
        found = sam(image_embeddings=embedded, input_boxes=prompts[None], multimask_output=False)
        whole = (cv2.resize(low, mosaic.shape[:2]) for low in found.pred_masks[0, :, 0].numpy())
        cut = [cv2.resize(one[top : top + side, left : left + side], (TILE, TILE)) for one in whole]
        yield _marks(own, cut)


def outlines(data: Path, cache: Path) -> dict[str, Image]:
    """The marks of each tile on which every building has a box."""
    boxes, kept = read_boxes("building", "pool", "unknown", "none"), cache / "outlines.npy"
    if not kept.exists():
        sam = SamModel.from_pretrained("facebook/sam-vit-base").eval()  # nosec B615
        marks: list[Image] = []
        for dataset, across in (("naip", 2), ("ucm", 3)):
            files = [file for file in boxes if file.startswith(dataset)]
            for start in range(0, len(files), across**2):
                own = files[start : start + across**2]
                pictures = [read_rgb(data / file, TILE) for file in own]
                marks += _outline_mosaic(sam, pictures, [boxes[file] for file in own], across)
        np.save(kept, marks)
    return dict(zip(boxes, np.load(kept), strict=True))
