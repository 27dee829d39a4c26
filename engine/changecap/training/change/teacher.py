"""Trains the roof teacher on the mapped places, and has it map imagery that has no map."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from changecap.arrays import Image
from changecap.errors import DatasetError
from changecap.events import Listener, progress
from changecap.imagery.grid import TILE
from changecap.nets.dino import DinoTokens
from changecap.nets.roof_teacher import TOKENS, RoofTeacher
from changecap.training.change.losses import map_loss, pixel_weights
from changecap.training.change.sampler import Sampler
from changecap.training.change.samples import BUILT_AFTER, BUILT_BEFORE, UNKNOWN, YES, Sample
from changecap.training.core.loop import Stage, Trainer, mixed_precision, planned_stage
from changecap.training.core.preparation import fetch_published
from changecap.training.core.recipe import StagePlan, TrainingRequest
from changecap.training.data.pairs import Kind, Pair
from changecap.training.language.tokens import stacked

_TILES_A_STEP = 2  # how many are cached; DINOv2 costs far more than the steps do
_TRIAL_DRAWS = 60


def _dates(sample: Sample) -> list[tuple[Image, Tensor]]:
    """Those whose buildings are partly known, each with its targets and weights."""
    layers = np.stack([sample.labels == YES, pixel_weights(sample.labels)])
    return [
        (image, torch.from_numpy(layers[..., channel]).bfloat16())
        for image, channel in ((sample.before, BUILT_BEFORE), (sample.after, BUILT_AFTER))
        if (sample.labels[..., channel] != UNKNOWN).mean() > 0.05
    ]


class Teacher:
    def __init__(self, device: torch.device, report: Listener) -> None:
        self.device, self.report = device, report
        self.dino = DinoTokens(TOKENS).to(device).eval()
        self.net = RoofTeacher().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def stage(self, draw: Callable[[Generator], Sample], plan: StagePlan) -> Stage:
        cached: list[tuple[Tensor, Tensor, Tensor]] = []
        rng, wanted = np.random.default_rng(0), _TILES_A_STEP * plan.steps
        while len(cached) < wanted:
            for image, labels in _dates(draw(rng)):
                if len(cached) % 100 == 0:
                    self.report(progress("features", len(cached), wanted))
                pixels = stacked([image], self.device)
                with mixed_precision(self.device):
                    cached.append((pixels, self.dino(pixels), labels[None].to(self.device)))

        def losses(rng: Generator) -> dict[str, Tensor]:
            rows = rng.integers(len(cached), size=plan.batch)
            pixels, tokens, labels = map(torch.cat, zip(*(cached[r] for r in rows), strict=True))
            targets, weights = labels.float().chunk(2, 1)
            return {"buildings": map_loss(self.net(pixels, tokens), targets, weights, 0.6)}

        return planned_stage(plan, [(self.net, plan.rate)], losses)

    @torch.no_grad()
    def roofs(self, image: Image) -> Image:
        """The probability of a building in 255ths, for a picture of any size."""
        height, width = image.shape[:2]
        whole = np.pad(image, ((0, -height % TILE), (0, -width % TILE), (0, 0)), "symmetric")
        logits = np.empty((len(whole) // 2, whole.shape[1] // 2), np.float32)
        for row, column in np.ndindex(len(whole) // TILE, whole.shape[1] // TILE):
            top, left = row * TILE, column * TILE
            pixels = stacked([whole[top : top + TILE, left : left + TILE]], self.device)
            with mixed_precision(self.device):
                own = self.net(pixels, self.dino(pixels))[0, 0].float().cpu().numpy()
            logits[top // 2 : (top + TILE) // 2, left // 2 : (left + TILE) // 2] = own
        enlarged = torch.from_numpy(cv2.resize(logits, None, fx=2, fy=2)[:height, :width])
        return (255 * enlarged.sigmoid()).byte().numpy()


def _check_for_buildings(draw: Callable[[Generator], Sample], plan: StagePlan) -> None:
    rng = np.random.default_rng(0)
    if not any((draw(rng).labels[..., BUILT_BEFORE:] == YES).any() for _ in range(_TRIAL_DRAWS)):
        raise DatasetError(
            f"The mix of the stage {plan.name} ({', '.join(plan.mix)}) gives the teacher no "
            "building labels. Add `standing` or `unrelated` to it, or remove the stage."
        )


def pairs_to_map(pairs: Sequence[Pair]) -> list[Pair]:
    """Not pairs labelled by tile: with no mask to check it, its errors would pass for change."""
    taught = any(pair.kind in (Kind.DAMAGE, Kind.BUILDINGS) for pair in pairs)
    return [pair for pair in pairs if taught and pair.kind is Kind.GROUND]


def mapped_roofs(
    sampler: Sampler,
    plan: StagePlan,
    request: TrainingRequest,
    device: torch.device,
    report: Listener,
) -> dict[Pair, Image]:
    """Both dates' `Teacher.roofs`. They are kept in files, so that a resumed run has them."""
    folder = request.scratch / "roofs"
    folder.mkdir(exist_ok=True)
    wanted = [pair for pair in pairs_to_map(sampler.pairs) if pair.after not in sampler.maps]
    files = {pair: folder / f"{row}.npy" for row, pair in enumerate(wanted)}
    if missing := [pair for pair, path in files.items() if not path.exists()]:
        draw = sampler.mixed(plan.mix, TILE, plan.halved)
        _check_for_buildings(draw, plan)
        torch.manual_seed(request.seed)
        teacher = fetch_published(lambda: Teacher(device, report))
        trainer = Trainer(teacher.net, folder / "teacher.safetensors", request.seed, report)
        if trainer.wants(plan.name, plan.steps):
            trainer.run(teacher.stage(draw, plan))
        teacher.net.eval()
        for done, pair in enumerate(missing):
            if done % 25 == 0:
                report(progress("mapping buildings", done, len(missing)))
            np.save(folder / "partial.npy", np.stack(list(map(teacher.roofs, pair.images()))))
            (folder / "partial.npy").replace(files[pair])
    return {pair: np.load(path) for pair, path in files.items()}
