"""Trains LBTCap from a request to a network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import torch

from changecap.arrays import Image
from changecap.errors import DatasetError, InputError
from changecap.events import Listener
from changecap.imagery.grid import TILE
from changecap.inference.detection import halved
from changecap.inference.model_folder import Manifest, ModelFolder
from changecap.inference.phrases import phrases_of
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.lbtcap import PRESETS, LBTCap
from changecap.nets.outline_head import OutlineHead
from changecap.nets.resnet import published_name
from changecap.nets.weights import load_weights
from changecap.training.change import self_labels
from changecap.training.change.consensus import PLAIN_SENTENCES, ChangeConsensus
from changecap.training.change.cover_labels import cover_of, roofs_of
from changecap.training.change.cover_lessons import CoverLessons
from changecap.training.change.cover_sources import only_mapped, read_cover_maps
from changecap.training.change.features import ChangeFeatures
from changecap.training.change.sampler import Sampler
from changecap.training.change.samples import rewritten
from changecap.training.change.stages import detector_stage, paper_stage
from changecap.training.change.taught_labels import taught_labels
from changecap.training.change.teacher import mapped_roofs
from changecap.training.core.loop import Stage
from changecap.training.core.preparation import (
    examples_digest,
    fetch_published,
    open_trainer,
    resolve_recipe,
)
from changecap.training.core.recipe import Recipe, StagePlan, TrainingRequest
from changecap.training.data.pairs import (
    NO_CHANGE,
    Kind,
    Pair,
    read_extra_sentences,
    read_pairs,
    read_sentences,
)
from changecap.training.data.tiles import spread_tiles
from changecap.training.evaluation.change import validator
from changecap.training.language.stages import self_critical_stage, word_stage
from changecap.training.language.tokens import stacked
from changecap.training.language.transitions import PHRASES
from changecap.training.own.provenance import trace
from changecap.training.own.sentences import WORDS

_STYLE_TILES = 120  # of each dataset


def _vocabulary(
    known: Vocabulary, sentences: Sequence[str], recipe: Recipe, classes: Sequence[str]
) -> Vocabulary:
    vocabulary = known.extended(sentences, recipe.min_count)
    # Turning and swapping bring words of their own, such as "disappear".
    for turn, swap in ((6, False), (0, True)):
        vocabulary = vocabulary.extended(rewritten(sentences, turn, swap), recipe.min_count)
    if any(stage.method == "consensus" and stage.steps for stage in recipe.stages):
        vocabulary = vocabulary.extended(PLAIN_SENTENCES, 1)
    if classes:
        vocabulary = vocabulary.extended([*PHRASES, *PLAIN_SENTENCES, *classes], 1)
    return vocabulary.extended(WORDS, 1) if recipe.written_tiles else vocabulary


@dataclass
class _Stages:
    """Prepares each stage of a recipe when its turn comes."""

    net: LBTCap
    manifest: Manifest
    request: TrainingRequest
    recipe: Recipe
    sampler: Sampler
    extra_sentences: Sequence[str]
    report: Listener

    @cached_property
    def _features(self) -> ChangeFeatures:
        pairs = [*self.sampler.pairs, *self.sampler.described]
        captioned = [pair for pair in pairs if pair.changed and pair.sentences]
        written = []
        if self.recipe.written_tiles:
            mix = next((s.mix for s in self.recipe.stages if s.method == "words"), {})
            written = [self.sampler.mixed(mix, TILE, 0.0)] * self.recipe.written_tiles
        extra, views = self.extra_sentences, self.recipe.views
        features = ChangeFeatures(
            self.net, [*captioned, *written], extra, views, self.report, self.manifest
        )
        if not features.cached and self.manifest.cover_classes:
            raise DatasetError(
                "The model finds no change in its own training pairs, so it has nothing to write "
                "about. Train it for longer, into a new folder."
            )
        if not features.cached:
            raise DatasetError("The data shows no changed building to write about. Add some.")
        return features

    @cached_property
    def _taught(self) -> dict[Pair, Image]:
        """Labels for the buildings on changed ground: from its cover maps, or from a teacher."""
        sampler, roofs = self.sampler, {}
        lesson = next((s for s in self.recipe.stages if s.method == "teacher" and s.steps), None)
        if lesson and self.recipe.pretrained and self.request.teacher != "none":
            device = next(self.net.parameters()).device
            roofs = mapped_roofs(sampler, lesson, self.request, device, self.report)
        for pair in sampler.pairs:
            if pair.kind is Kind.GROUND and pair not in roofs and pair.after in sampler.maps:
                roofs[pair] = roofs_of(cover_of(pair, np.asarray(pair.marks()).shape, sampler.maps))
        return taught_labels(roofs, sampler.described)

    def _detector_stage(self, plan: StagePlan, vocabulary: Vocabulary) -> Stage:
        vars(self).pop("_features", None)  # the backbone is about to move
        first = next(one for one in self.recipe.stages if one.method != "teacher")
        trained = self.request.parent or plan is not first
        wanted = self_labels.pairs_to_complete(self.sampler.pairs, plan.predict_buildings)
        kept = self.request.scratch / f"labels-{self.recipe.stages.index(plan)}.npy"
        own = self_labels.predicted_labels(self.net, wanted if trained else [], kept)
        self.sampler.predict(self._taught | own)
        return detector_stage(self.net, self.sampler, vocabulary, plan)

    def _cover_stage(self, plan: StagePlan, vocabulary: Vocabulary) -> Stage:
        best = None
        if plan.method == "consensus":
            best = ChangeConsensus(self._features, vocabulary).best
        lessons = CoverLessons(self._features, vocabulary, best)
        taught = "\n".join(set(lessons.sentences(plan.steps * plan.batch)))
        (self.request.scratch / f"taught-{self.recipe.stages.index(plan)}.txt").write_text(
            taught, "utf-8"
        )
        if plan.method == "self-critical":
            weight = self.recipe.cider_word_weight
            return self_critical_stage(self.net, lessons.draw, vocabulary, plan, weight)
        return word_stage(self.net, lessons.draw, vocabulary, plan)

    def __call__(self, plan: StagePlan) -> Stage:
        net, vocabulary = self.net, Vocabulary(self.manifest.vocabulary)
        if plan.method == "paper" or not net.head:
            validate = validator(net, self.manifest, self.request.data)
            captioned = [pair for pair in self.sampler.pairs if pair.sentences]
            return paper_stage(net, captioned, vocabulary, plan, validate)
        if plan.method in ("crops", "joint"):
            return self._detector_stage(plan, vocabulary)
        if self.manifest.cover_classes:
            return self._cover_stage(plan, vocabulary)
        features, subjects = self._features, vocabulary.subject_ids()
        if plan.method == "self-critical":
            weight = self.recipe.cider_word_weight
            return self_critical_stage(net, features.draw, vocabulary, plan, weight, subjects)
        source = ChangeConsensus(features, vocabulary) if plan.method == "consensus" else features
        return word_stage(net, source.draw, vocabulary, plan, subjects)


@torch.no_grad()
def _learn_the_style(net: LBTCap, head: OutlineHead, datasets: Sequence[Sequence[Pair]]) -> None:
    """What the training imagery looks like, so that a run can warn of imagery that does not."""
    device, means = next(net.parameters()).device, []
    for tile in (tile for pairs in datasets for tile in spread_tiles(pairs, _STYLE_TILES)):
        pixels = stacked(list(map(halved, tile.images())), device)
        means.append(net.eval().backbone(pixels)[0].mean((2, 3)))
    head.style.fit(torch.cat(means).float())


def train_change(
    request: TrainingRequest, parent: ModelFolder | None, report: Listener
) -> tuple[LBTCap, Manifest]:
    recipe, config = resolve_recipe(request, "change", PRESETS, parent)
    datasets = [
        read_pairs(folder, "train") + read_pairs(folder, "unlabelled") for folder in request.folders
    ]
    pairs = [pair for dataset in datasets for pair in dataset]
    described = [tile for path in request.sentences for tile in read_sentences(path, pairs)]
    captioned = any(pair.changed and pair.sentences for pair in pairs + described)
    if not captioned and not (recipe.written_tiles and any(pair.mask for pair in pairs)):
        raise DatasetError(
            f"{request.data[0]} has no changed, captioned pair in its train split. Add some, or "
            "learn from its buildings with --recipe own."
        )
    if config.change_head and any(stage.method == "paper" for stage in recipe.stages):
        raise InputError("The paper's method trains no head. Use --recipe compact for one.")
    extra = [sentence for folder in request.data for sentence in read_extra_sentences(folder)]
    sentences = extra + [sentence for pair in pairs + described for sentence in pair.sentences]
    known = Vocabulary(parent.manifest.vocabulary) if parent else Vocabulary()
    inherited = parent.manifest.cover_classes if parent and config.can_map_cover else []
    fixed = not config.can_map_cover or bool(parent and not recipe.reshape)
    maps = read_cover_maps(request, inherited, fixed, report)
    config = replace(config, classes=len(maps.classes))
    vocabulary = _vocabulary(known, sentences, recipe, maps.classes)
    quiet = Counter(sentence for pair in pairs if not pair.changed for sentence in pair.sentences)
    manifest = Manifest(
        "change",
        network=asdict(config),
        vocabulary=vocabulary.words,
        preprocessing={"side": TILE, "pixels": "uint8 RGB"},
        format_version=3 if config.classes else 2 if config.change_head and config.outlines else 1,
        cover_classes=maps.classes,
        no_change_sentences=[sentence for sentence, _ in quiet.most_common(5)] or [NO_CHANGE],
        recipe=asdict(recipe),
        **recipe.decoding,  # type: ignore[arg-type]
        **trace(request, parent, request.folders, recipe, published_name(config.depth)),
    )

    torch.manual_seed(request.seed)
    net = LBTCap(config, len(vocabulary))
    if parent:
        manifest.thresholds = parent.manifest.thresholds
        partly = ("backbone.", "head.") if recipe.new_captioner else ("",) * recipe.reshape
        load_weights(net, parent.path, partly)
    elif recipe.pretrained:
        fetch_published(net.backbone.load_imagenet)
    if inherited and inherited == maps.classes:
        maps.guessed = self_labels.guessed_cover(net, pairs)
    digest = examples_digest(
        (path, (pair.changed, pair.sentences))
        for pair in pairs + described
        for path in (pair.after, pair.mask)
    )
    trainer = open_trainer(request, manifest, recipe, digest, net, report)
    sampler = Sampler(pairs + only_mapped(maps, request.folders), described, maps)
    stages = _Stages(net, manifest, request, recipe, sampler, extra, report)
    for plan in recipe.stages:
        # Without a head there is nothing to crop for, and the words are learnt from pixels.
        fits = net.head or plan.method in ("paper", "joint")
        # A teacher is trained when a stage first needs its labels.
        if fits and plan.method != "teacher" and trainer.wants(plan.name, plan.steps):
            trainer.run(stages(plan))
    if isinstance(net.head, OutlineHead):
        _learn_the_style(net, net.head, datasets)
    taught = (path.read_text("utf-8") for path in sorted(request.scratch.glob("taught-*.txt")))
    known_phrases = parent.manifest.phrases if parent and inherited else {}
    manifest.phrases = phrases_of(
        (line for text in taught for line in text.splitlines()), known_phrases
    )
    return net, manifest
