"""Trains LBTCap from a request to a network."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, replace

import torch

from changecap.errors import DatasetError
from changecap.imagery.grid import TILE
from changecap.inference.model_folder import Manifest, ModelFolder
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.lbtcap import PRESETS, LBTCap, LBTCapConfig
from changecap.nets.weights import load_weights
from changecap.training.augment.roads import redeveloped_pairs
from changecap.training.change import self_labels
from changecap.training.change.consensus import ChangeConsensus
from changecap.training.change.features import ChangeFeatures
from changecap.training.change.sampler import RobustSampler, rewritten
from changecap.training.change.stages import crop_stage, joint_stage, paper_stage
from changecap.training.core.loop import Reporter, Trainer
from changecap.training.core.preparation import fetch_published, open_trainer, provenance
from changecap.training.core.recipe import (
    CHANGE_RECIPES,
    FINE_TUNING,
    ChangeRecipe,
    TrainingRequest,
    with_settings,
)
from changecap.training.data.pairs import (
    NO_CHANGE,
    Pair,
    read_extra_sentences,
    read_naip,
    read_pairs,
)
from changecap.training.evaluation.change import validator
from changecap.training.language.stages import cider_stage, word_stage


def _vocabulary(
    known: Vocabulary, pairs: list[Pair], extra_sentences: list[str], min_count: int
) -> Vocabulary:
    sentences = extra_sentences + [sentence for pair in pairs for sentence in pair.sentences]
    vocabulary = known.extended(sentences, min_count)
    # Turning and swapping bring words of their own, such as "disappear".
    for turn, swap in ((6, False), (0, True)):
        vocabulary = vocabulary.extended(rewritten(sentences, turn, swap), min_count)
    return vocabulary


def _teach_the_captioner(
    trainer: Trainer,
    net: LBTCap,
    pairs: list[Pair],
    elsewhere: list[Pair],
    extra_sentences: list[str],
    vocabulary: Vocabulary,
    recipe: ChangeRecipe,
) -> None:
    features = ChangeFeatures(net, pairs + elsewhere, extra_sentences, recipe.views, trainer.report)
    subjects, batch = vocabulary.building_ids(), 3 * recipe.batch
    subjects += vocabulary.encode("patch") if "patch" in vocabulary else []
    schedule = (recipe.word_steps, batch, recipe.word_rate)
    trainer.run(word_stage("words", net, features.draw, vocabulary, *schedule, subjects))
    if not recipe.consensus:
        schedule, weight = (recipe.cider_steps, batch, recipe.cider_rate), recipe.cider_word_weight
        trainer.run(cider_stage(net, features.draw, vocabulary, *schedule, weight, subjects))
    elif recipe.cider_steps:
        draw = ChangeConsensus(features, vocabulary, elsewhere).draw
        schedule = (recipe.cider_steps, batch, recipe.word_rate)
        trainer.run(word_stage("cider", net, draw, vocabulary, *schedule, subjects))


def train_change(
    request: TrainingRequest, parent: ModelFolder | None, report: Reporter
) -> tuple[LBTCap, Manifest]:
    pairs = [pair for folder in request.data for pair in read_pairs(folder, "train")]
    if not any(pair.changed and pair.sentences for pair in pairs):
        raise DatasetError(
            f"{request.data[0]} has no changed, captioned pair in its train split. Add some."
        )
    other_ground = read_naip(request.naip, "train") if request.naip else []
    extra_sentences = [
        sentence for folder in request.data for sentence in read_extra_sentences(folder)
    ]
    config, recipe = PRESETS[request.preset], CHANGE_RECIPES[request.preset]
    if parent:
        config = LBTCapConfig(**parent.manifest.network)
        recipe = FINE_TUNING if config.change_head else replace(FINE_TUNING, rate=5e-5)
    config, recipe = with_settings(config, recipe, request.settings)

    known = Vocabulary(parent.manifest.vocabulary) if parent else Vocabulary()
    made = redeveloped_pairs(other_ground) if recipe.consensus else []
    vocabulary = _vocabulary(known, pairs + other_ground + made, extra_sentences, recipe.min_count)
    quiet = Counter(sentence for pair in pairs if not pair.changed for sentence in pair.sentences)
    datasets = [folder.resolve().name for folder in (*request.data, request.naip) if folder]
    manifest = Manifest(
        "change",
        network=asdict(config),
        vocabulary=vocabulary.words,
        preprocessing={"side": TILE, "pixels": "uint8 RGB"},
        second_looks=3 if config.change_head else 0,
        no_change_sentences=[sentence for sentence, _ in quiet.most_common(5)] or [NO_CHANGE],
        **provenance(request, parent, datasets),
    )

    torch.manual_seed(request.seed)
    net = LBTCap(config, len(vocabulary))
    if parent:
        load_weights(net, parent.path, recipe.new_captioner)
    elif recipe.pretrained:
        fetch_published(net.backbone.load_imagenet)
    # Before the checkpoint is loaded, so that a resumed run gets the same labels.
    standing = []
    if parent and config.change_head and recipe.joint_steps:
        if not any(pair.mask is not None for pair in pairs):
            pairs = self_labels.with_predicted_masks(net, pairs)
        standing = self_labels.standing_buildings(net, pairs, other_ground)
    trainer = open_trainer(request, manifest, recipe, net, report)

    schedule = (recipe.joint_steps, recipe.batch, recipe.rate)
    if not config.change_head:
        validate = validator(net, manifest, request.data)
        trainer.run(paper_stage(net, pairs + other_ground, vocabulary, *schedule, validate))
        return net, manifest
    if trainer.wants("crops", recipe.crop_steps) or trainer.wants("joint", recipe.joint_steps):
        sampler = RobustSampler(pairs, other_ground, standing)
        trainer.run(crop_stage(net, sampler, recipe.crop_steps, 3 * recipe.batch // 2, recipe.rate))
        trainer.run(joint_stage(net, sampler, vocabulary, *schedule))
    if trainer.wants("words", recipe.word_steps) or trainer.wants("cider", recipe.cider_steps):
        _teach_the_captioner(
            trainer, net, pairs, other_ground + made, extra_sentences, vocabulary, recipe
        )
    return net, manifest
