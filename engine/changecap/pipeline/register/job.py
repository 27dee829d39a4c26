"""The blocks of the reconcile task: each tile's map of roofs. They never see the register."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from changecap.imagery.tiles import Tile
from changecap.inference.captioners import SceneDescriber
from changecap.inference.detection import OutlineDetector, Standing
from changecap.inference.model_folder import ModelFolder
from changecap.inference.scene_claims import cover_shares
from changecap.outlines.records import TileResult
from changecap.pipeline.descriptions import Description, descriptions
from changecap.pipeline.job import Job, Worker
from changecap.pipeline.register.roof_maps import CELL, NO_ROOF, SIDE, RoofMap, View
from changecap.resultfile.schema import DESCRIBED

TREES = "trees"
Finding = tuple[Standing, Description | None]


@dataclass(frozen=True)
class ReconcileJob(Job):
    """`model` is a change model that maps one date."""

    task = "reconcile"

    describes: bool = False
    scene_model: ModelFolder | None = None
    register_digest: str = ""

    def settings(self) -> dict[str, float | str]:
        scenes = "all" if self.describes else "none"
        return {"threshold": self.threshold, "scenes": scenes, "digest": self.register_digest}

    def worker(self, threads: int) -> ReconcileWorker:
        return ReconcileWorker(self, threads)


class ReconcileWorker(Worker[Finding]):
    def __init__(self, job: ReconcileJob, threads: int) -> None:
        super().__init__(job, threads)
        self.detector = OutlineDetector(self.graphs[0], job.model.manifest, job.coarse)
        scene, self._describes = job.scene_model, job.describes
        self.describer = SceneDescriber(self.graphs[1], scene.manifest) if scene else None

    def predict(self, tiles: Sequence[Tile]) -> list[Finding]:
        images = [tile.dates[0] for tile in tiles]
        maps, classes = self.detector.standing(images), self.detector.manifest.cover_classes
        covers = [
            cover_shares(own.cover, classes, tile.valid, self.detector.coarse)
            for tile, own in zip(tiles, maps, strict=True)
        ]
        if not self._describes:
            return [(own, None) for own in maps]
        return list(zip(maps, descriptions(self.describer, images, covers), strict=True))

    def trace(self, tile: Tile, finding: Finding) -> TileResult:
        standing, scene = finding
        maps = self._roof_map(tile, standing).packed()
        result = TileResult(tile.tile_id, DESCRIBED, valid_m2=self.valid_m2(tile), maps=maps)
        return scene.added_to(result) if scene else result

    def _roof_map(self, tile: Tile, standing: Standing) -> RoofMap:
        view = np.full((SIDE, SIDE), View.CLEAR, np.uint8)
        classes = self.detector.manifest.cover_classes
        if standing.cover is not None and TREES in classes:
            view[standing.cover == classes.index(TREES)] = View.TREES
        if tile.cloud is not None:
            # With its thin rim, which is not white enough to be found.
            cloud = cv2.dilate(tile.cloud.astype(np.uint8), np.ones((7, 7), np.uint8))
            view[cv2.resize(cloud, view.shape) > 0] = View.CLOUD
        if tile.valid is not None:
            view[~tile.valid.reshape(SIDE, CELL, SIDE, CELL).all((1, 3))] = View.NO_IMAGERY
        return RoofMap(np.where(view == View.NO_IMAGERY, NO_ROOF, standing.buildings), view)
