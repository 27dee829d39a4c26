"""The blocks of the reconcile task: each tile's map of roofs. They never see the register."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from changecap.imagery.tiles import Tile
from changecap.inference.detection import Standing
from changecap.inference.model_folder import ModelFolder
from changecap.outlines.records import TileResult
from changecap.pipeline.describe import DescribeWorker
from changecap.pipeline.job import Job
from changecap.pipeline.register.roof_maps import CELL, NO_ROOF, SIDE, RoofMap, View

TREES = "trees"


@dataclass(frozen=True)
class ReconcileJob(Job):
    """`model` is a change model that maps one date."""

    task = "reconcile"

    scene_model: ModelFolder | None = None
    register_digest: str = ""

    def settings(self) -> dict[str, float | str]:
        return super().settings() | {"digest": self.register_digest}

    def worker(self, threads: int) -> ReconcileWorker:
        return ReconcileWorker(self, threads)


class ReconcileWorker(DescribeWorker):
    def with_standing(self, result: TileResult, tile: Tile, standing: Standing) -> TileResult:
        view = np.full((SIDE, SIDE), View.CLEAR, np.uint8)
        if standing.cover is not None and TREES in self.classes:
            view[standing.cover == self.classes.index(TREES)] = View.TREES
        if tile.cloud is not None:
            # With its thin rim, which is not white enough to be found.
            cloud = cv2.dilate(tile.cloud.astype(np.uint8), np.ones((7, 7), np.uint8))
            view[cv2.resize(cloud, view.shape) > 0] = View.CLOUD
        if tile.valid is not None:
            view[~tile.valid.reshape(SIDE, CELL, SIDE, CELL).all((1, 3))] = View.NO_IMAGERY
        roofs = RoofMap(np.where(view == View.NO_IMAGERY, NO_ROOF, standing.buildings), view)
        return replace(result, maps=roofs.packed())
