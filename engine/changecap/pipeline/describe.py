"""The describe task: what each tile of one date shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from changecap.imagery.tiles import Tile
from changecap.inference.captioners import SceneDescriber
from changecap.inference.detection import OutlineDetector, Standing
from changecap.inference.model_folder import ModelFolder
from changecap.inference.scene_claims import cover_shares
from changecap.outlines.contours import cover_pieces, footprint_pieces
from changecap.outlines.records import TileResult
from changecap.pipeline.descriptions import Description, descriptions
from changecap.pipeline.job import Job, Worker
from changecap.resultfile.schema import DESCRIBED


@dataclass(frozen=True)
class DescribeJob(Job):
    """`model` is of either kind. Beside a scene model, `building_model` maps the date."""

    task = "describe"

    building_model: ModelFolder | None = None

    def worker(self, threads: int) -> DescribeWorker:
        return DescribeWorker(self, threads)


@dataclass(frozen=True)
class SceneFinding:
    scene: Description
    standing: Standing | None = None


class DescribeWorker(Worker[SceneFinding]):
    def __init__(self, job: Job, threads: int) -> None:
        super().__init__(job, threads)
        self.describer, self.detector, self._coarse = None, None, job.coarse
        self._describes = job.scenes != "none"
        for model, graphs in zip(job.models, self.graphs, strict=True):
            if model.manifest.kind == "scene":
                self.describer = SceneDescriber(graphs, model.manifest)
            else:
                self.detector = OutlineDetector(graphs, model.manifest, job.coarse)
        self.classes = self.detector.manifest.cover_classes if self.detector else []

    def predict(self, tiles: Sequence[Tile]) -> list[SceneFinding]:
        images = [tile.dates[0] for tile in tiles]
        maps = self.detector.standing(images) if self.detector else [None] * len(images)
        if not self._describes:
            return [SceneFinding(Description(""), own) for own in maps]
        covers = [
            cover_shares(own.cover if own else None, self.classes, tile.valid, self._coarse)
            for tile, own in zip(tiles, maps, strict=True)
        ]
        return list(map(SceneFinding, descriptions(self.describer, images, covers), maps))

    def trace(self, tile: Tile, finding: SceneFinding) -> TileResult:
        result, (text, confidence) = TileResult(tile.tile_id, DESCRIBED), finding.scene
        if confidence is None:  # only a model's words are a `caption`
            result = replace(result, scene_after=text)
        else:
            result = replace(result, caption=text, confidence=round(confidence, 3))
        return self.with_standing(result, tile, finding.standing) if finding.standing else result

    def with_standing(self, result: TileResult, tile: Tile, standing: Standing) -> TileResult:
        """With what the task keeps of the tile's maps: here, outlines and land cover."""
        place = (tile.valid, self.corner(tile))
        result = replace(result, pieces=footprint_pieces(standing.buildings, None, *place))
        if standing.cover is None:
            return result
        return replace(result, cover=cover_pieces(standing.cover, self.classes, *place))
