"""The change task: what differs in each tile between two dates."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from changecap.arrays import FloatMap, Mask
from changecap.imagery.tiles import Tile
from changecap.inference.captioners import (
    ChangeCaptioner,
    Prediction,
    SceneDescriber,
    content_attention,
)
from changecap.inference.cover import building_pairs
from changecap.inference.detection import OutlineDetector
from changecap.inference.model_folder import ModelFolder
from changecap.inference.regions import leans
from changecap.inference.scene_claims import Shares, cover_shares
from changecap.outlines.contours import (
    attention_bands,
    footprint_pieces,
    ground_pieces,
    patch_pieces,
)
from changecap.outlines.records import Piece, TileResult
from changecap.pipeline.descriptions import descriptions
from changecap.pipeline.job import Job, Worker
from changecap.resultfile.schema import CHANGED, UNCHANGED
from changecap.results import heatmap

_UNFAMILIAR_SHARE, _LEANING_SHARE = 0.4, 0.2


@dataclass(frozen=True)
class ChangeJob(Job):
    """`model` is a change model. Without a `scene_model`, the `scenes` are measured from cover."""

    task = "caption"

    scene_model: ModelFolder | None = None

    def worker(self, threads: int) -> ChangeWorker:
        return ChangeWorker(self, threads)

    @property
    def outline_threshold(self) -> float:
        """A format 1 model's outlines have no calibrated score for the threshold to act on."""
        return self.threshold if self.model.manifest.has_outlines else 0.0

    def warnings(self, tiles: Iterable[TileResult]) -> list[str]:
        counts: Counter[str] = Counter()
        for tile in (one for one in tiles if one.status in (CHANGED, UNCHANGED)):
            counts.update(tiles=1, unfamiliar=int(tile.unfamiliar))
            counts.update(built_up=int(tile.leaning is not None), leaning=int(bool(tile.leaning)))
        warnings = []
        if counts["unfamiliar"] > _UNFAMILIAR_SHARE * counts["tiles"]:
            warnings.append(
                f"{counts['unfamiliar']:,} of {counts['tiles']:,} tiles look unlike the imagery "
                "that the model learnt from, so what it finds and misses there is doubtful. Check "
                "that the bands are red, green and blue, and audit the result; or train a model "
                "on your own imagery."
            )
        if counts["leaning"] >= max(2, _LEANING_SHARE * counts["built_up"]):
            warnings.append(
                f"In {counts['leaning']:,} of {counts['built_up']:,} built-up tiles that may have "
                "changed, the roofs lie about 4 m or more apart on the two dates. Strong lean or a "
                "misalignment can make a standing building look new or removed. Check those "
                "finds, or use true orthophotos."
            )
        return warnings


@dataclass(frozen=True)
class ChangeFinding:
    prediction: Prediction
    scene_before: str = ""
    scene_after: str = ""


class ChangeWorker(Worker[ChangeFinding]):
    def __init__(self, job: ChangeJob, threads: int) -> None:
        super().__init__(job, threads)
        self.job = job
        self.captioner = ChangeCaptioner(self.graphs[0], job.model.manifest, job.coarse)
        scene = job.scene_model
        self.describer = SceneDescriber(self.graphs[1], scene.manifest) if scene else None

    def explain(self, tile: Tile) -> tuple[TileResult, list[FloatMap], FloatMap]:
        """The tile's result, the attention of each word of its caption, and the after map."""
        (finding,) = self.predict([tile])
        caption = finding.prediction.caption
        words = list(caption.attention) if caption else []
        return self.trace(tile, finding), words, self.captioner.after_map(*tile.dates)

    def predict(self, tiles: Sequence[Tile]) -> list[ChangeFinding]:
        before, after = ([tile.dates[date] for tile in tiles] for date in (0, 1))
        findings = list(map(ChangeFinding, self.captioner(before, after, self.job.threshold)))
        if self.job.scenes != "none":
            everywhere = self.job.scenes == "all"
            rows = [row for row, one in enumerate(findings) if everywhere or one.prediction.caption]
            covers = [own for row in rows for own in self._covers(tiles[row], findings[row])]
            images = [date for row in rows for date in tiles[row].dates]
            sentences = (one.text for one in descriptions(self.describer, images, covers))
            for row in rows:
                findings[row] = replace(
                    findings[row], scene_before=next(sentences), scene_after=next(sentences)
                )
        return findings

    def _covers(self, tile: Tile, finding: ChangeFinding) -> list[Shares]:
        """Of both dates. A quiet tile has not been mapped yet."""
        detector, maps = self.captioner.detector, finding.prediction.maps
        classes = detector.manifest.cover_classes
        if not classes or not isinstance(detector, OutlineDetector):
            return [cover_shares(None, classes, tile.valid, detector.coarse)] * 2
        if maps and maps.buildings is not None and maps.cover is not None:
            dates = list(map(detector.one_date, maps.buildings, maps.cover))
        else:
            dates = detector.standing(tile.dates)
        return [cover_shares(date.cover, classes, tile.valid, detector.coarse) for date in dates]

    def trace(self, tile: Tile, finding: ChangeFinding) -> TileResult:
        prediction = finding.prediction
        corner, maps = self.corner(tile), prediction.maps
        heat = np.zeros((1, 1)) if prediction.heat is None else prediction.heat
        result = replace(
            with_shapes(tile.tile_id, prediction, tile.valid, corner),
            change_score=prediction.score,
            caption=self.job.model.manifest.no_change_sentences[0],
            confidence=round(1 - prediction.score, 3),
            scene_before=finding.scene_before,
            scene_after=finding.scene_after,
            shift_x_px=tile.shift[0],
            shift_y_px=tile.shift[1],
            unfamiliar=prediction.unfamiliar and tile.valid is None,
            leaning=leans(maps.buildings) if maps and maps.buildings is not None else None,
            heat=heatmap.pack(heat, tile.valid),
        )
        if prediction.caption is None:
            return result
        return replace(
            result,
            caption=prediction.caption.text,
            confidence=round(prediction.caption.confidence, 3),
            bands=attention_bands(content_attention(prediction.caption), corner),
        )


def with_shapes(
    tile_id: int, prediction: Prediction, valid: Mask | None, corner: tuple[int, int]
) -> TileResult:
    """A tile's status and shapes. An unchanged one keeps its pieces for its neighbours' sake."""
    result = TileResult(tile_id, CHANGED if prediction.caption else UNCHANGED)
    maps, scores, changes = prediction.maps, prediction.outline_scores, prediction.changes
    if maps is None or (scores is None and not prediction.caption):
        return result
    names = None
    ground: tuple[Piece, ...] = ()
    if changes and maps.cover is not None and maps.ground is not None:
        pairs = building_pairs(maps.change > 0, maps.direction, maps.cover, changes.classes)
        names = np.array(changes.classes, object)[pairs]
        ground = patch_pieces(changes, maps.ground, valid, corner)
    elif prediction.caption and maps.ground is not None and prediction.changed_buildings:
        ground = ground_pieces(maps.ground, prediction.changed_buildings.mask, valid, corner)
    pieces = footprint_pieces(maps.change, maps.direction, valid, corner, scores, names=names)
    return replace(result, pieces=pieces, ground=ground)
