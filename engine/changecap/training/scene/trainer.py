"""Trains the scene captioner from a request to a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from changecap.errors import DatasetError
from changecap.events import Listener
from changecap.inference.model_folder import Manifest, ModelFolder, find_model
from changecap.inference.plain_sentences import plain_sentences
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.scene_captioner import (
    GRID,
    PRESETS,
    SceneCaptioner,
    TokenCaptioner,
)
from changecap.nets.weights import load_net, load_weights
from changecap.training.core.loop import Trainer
from changecap.training.core.preparation import (
    examples_digest,
    fetch_published,
    open_trainer,
    resolve_recipe,
)
from changecap.training.core.recipe import StagePlan, TrainingRequest
from changecap.training.data.scenes import Scene, read_scenes, read_unlabelled
from changecap.training.language.sentence_pool import Rarity
from changecap.training.language.stages import (
    Example,
    sample_words,
    self_critical_stage,
    word_stage,
)
from changecap.training.language.tokens import stacked
from changecap.training.own.provenance import trace
from changecap.training.scene import dino
from changecap.training.scene.cached_views import CachedViews, view_counts, view_tokens
from changecap.training.scene.consensus import SceneConsensus
from changecap.training.scene.ground import dataset_folders, read_ground
from changecap.training.scene.sampler import SceneSampler
from changecap.training.scene.stages import Probes, SceneStages, Teacher, language_stage

_CHUNK = 32


def _caption_the_unlabelled(teacher: Teacher, sampler: SceneSampler, words: Vocabulary) -> None:
    torch.manual_seed(0)
    net = teacher.captioner.eval()
    rows = [row for row, scene in enumerate(sampler.scenes) if not scene.sentences]
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        features = teacher.features[chunk].to(next(net.parameters()).device).float()
        with torch.no_grad():
            sampled = sample_words(net, net.encode([features]), 5, temperature=0.6)
        for row, sentences in zip(chunk, sampled.tolist(), strict=True):
            captions = tuple(words.decode(ids) for ids in sentences)
            sampler.scenes[row] = replace(sampler.scenes[row], sentences=captions)


def _teach_the_teacher(
    trainer: Trainer,
    teacher: Teacher,
    sampler: SceneSampler,
    words: Vocabulary,
    plan: StagePlan,
) -> None:
    def draw(rng: Generator) -> Example:
        while not sampler.scenes[row := sampler.index(rng)].sentences:
            pass
        return Example([teacher.features[row : row + 1]], sampler.scenes[row].sentences)

    trainer.run(word_stage(teacher.captioner, draw, words, plan))


def _learn_from_views(
    trainer: Trainer,
    net: SceneCaptioner,
    datasets: Sequence[Sequence[Scene]],
    sampler: SceneSampler,
    views: CachedViews,
    words: Vocabulary,
    plan: StagePlan,
) -> None:
    def two_references(rng: Generator) -> Example:
        tokens, sentences = views.draw(sampler.index(rng), rng)
        return Example([tokens[None]], [sentences[k] for k in rng.permutation(len(sentences))[:2]])

    agreed = plan.method == "consensus"
    draw = SceneConsensus(datasets, sampler, views, words).draw if agreed else two_references
    # On matrices as large as GPT-2's, Muon would cost more than the rest of the step.
    trainer.run(replace(word_stage(net, draw, words, plan), muon=not net.config.gpt_weights))


def _sample_for_rewards(
    trainer: Trainer,
    net: SceneCaptioner,
    datasets: Sequence[Sequence[Scene]],
    sampler: SceneSampler,
    words: Vocabulary,
    plan: StagePlan,
    word_weight: float,
) -> None:
    rarities = [Rarity(scene.sentences for scene in dataset) for dataset in datasets]
    owner = np.repeat(np.arange(len(datasets)), [len(dataset) for dataset in datasets])

    def draw(rng: Generator) -> Example:
        # Fresh views: on the plain images the backbone is surer than it will be on new ones.
        view = sampler.view(row := sampler.index(rng), rng)
        with torch.no_grad():
            features = net.backbone(stacked([view.pixels], trainer.device))
        labelled = bool(datasets[owner[row]][0].sentences)
        return Example([features], view.sentences, rarities[owner[row]] if labelled else None)

    trainer.run(self_critical_stage(net, draw, words, plan, word_weight))


def train_scene(
    request: TrainingRequest, parent: ModelFolder | None, report: Listener
) -> tuple[SceneCaptioner, Manifest]:
    datasets = [read_scenes(folder, "train") for folder in request.data]
    if not all(dataset and all(scene.sentences for scene in dataset) for dataset in datasets):
        raise DatasetError("Each dataset needs a train split whose images all have sentences.")
    ground = read_ground(request.cover, request.data) if request.cover else []
    if ground:
        datasets.append(ground)
    sentences = [s for dataset in datasets for scene in dataset for s in scene.sentences]
    recipe, config = resolve_recipe(request, "scene", PRESETS, parent)
    named = None if request.teacher in ("dinov2", "none") else find_model(request.teacher, "scene")
    if named:
        words = Vocabulary(named.manifest.vocabulary)
    else:
        words = Vocabulary(parent.manifest.vocabulary) if parent else Vocabulary()
        words = words.extended(sentences, recipe.min_count)
    folders = [*request.data, *dataset_folders(ground, request.data)]
    if request.teacher != "none":
        datasets += [read_unlabelled(folder) for folder in request.unlabelled]
        folders += request.unlabelled
    # Sentences written from maps say only what a map can check, so they are the best stand-ins.
    common = ground or [scene for dataset in datasets for scene in dataset]
    plain = plain_sentences((scene.sentences for scene in common), words)
    inherited = parent.manifest.plain_sentences if parent and not ground else []
    manifest = Manifest(
        "scene",
        network=asdict(config),
        vocabulary=words.words,
        preprocessing={"side": config.side, "pixels": "uint8 RGB", "edges": config.edges},
        pixel_range_m=[0.25, 2.0],
        plain_sentences=list(dict.fromkeys(plain + inherited)),
        recipe=asdict(recipe),
        **recipe.decoding,  # type: ignore[arg-type]
        **trace(request, parent, folders, recipe),
    )

    torch.manual_seed(request.seed)
    net, sampler = SceneCaptioner(config, len(words)), SceneSampler(datasets, config)
    if recipe.pretrained and (recipe.reshape or not parent):
        fetch_published(lambda: net.load_published(words.words))
    if parent:
        manifest.low_confidence = parent.manifest.low_confidence
        manifest.low_landmark_confidence = parent.manifest.low_landmark_confidence
        load_weights(net, parent.path, ("",) * recipe.reshape)
    modules = nn.ModuleDict({"student": net})
    if named:
        modules["teacher"] = load_net(named)
    elif request.teacher == "dinov2":
        modules["teacher"] = TokenCaptioner(config, len(words), dino.CHANNELS, 1 + GRID * GRID)
    tutor = getattr(modules, "teacher", None)
    taught = tutor.backbone.channels if isinstance(tutor, SceneCaptioner) else dino.CHANNELS
    modules["probes"] = probes = Probes(
        net.backbone.channels, taught, len(sampler.labels), len(words)
    )
    digest = examples_digest((scene.path, scene.sentences) for scene in sampler.scenes)
    trainer = open_trainer(request, manifest, recipe, digest, modules, report)

    teacher = None
    if isinstance(tutor, SceneCaptioner):
        # A teacher has its own image size and edges.
        once = [1] * len(sampler.scenes)
        tokens, _ = view_tokens(tutor, SceneSampler(datasets, tutor.config), once, report)
        teacher = Teacher(tutor, tokens)
        _caption_the_unlabelled(teacher, sampler, words)
    elif isinstance(tutor, TokenCaptioner):
        features = [dino.dino_features(dataset, trainer.device, report) for dataset in datasets]
        teacher = Teacher(tutor, torch.cat(features))
    own_teacher = None if named else teacher
    for plan in recipe.stages:
        starting = trainer.is_at_start_of(plan.name, plan.steps)
        if plan.method == "teacher" and own_teacher and plan.steps:
            if starting:
                own_teacher.captioner.decoder.load_state_dict(net.decoder.state_dict())
            _teach_the_teacher(trainer, own_teacher, sampler, words, plan)
            _caption_the_unlabelled(own_teacher, sampler, words)
        elif plan.method == "teacher" or not trainer.wants(plan.name, plan.steps):
            continue
        elif plan.method == "language":
            trainer.run(language_stage(net, sentences, words, plan))
        elif plan.method in ("words", "consensus"):
            counts = view_counts([len(dataset) for dataset in datasets], recipe.views)
            cache = request.scratch / f"views-{recipe.stages.index(plan)}.safetensors"
            views = CachedViews(net, sampler, counts, cache, report)
            _learn_from_views(trainer, net, datasets, sampler, views, words, plan)
            cache.unlink()
        elif plan.method == "self-critical":
            weight = recipe.cider_word_weight
            _sample_for_rewards(trainer, net, datasets, sampler, words, plan, weight)
        else:
            joint = plan.method == "joint"
            if joint and starting and own_teacher and not parent:
                learnt = own_teacher.captioner
                net.decoder.load_state_dict(learnt.decoder.state_dict())
                net.encoder.layers.load_state_dict(learnt.encoder.layers.state_dict())
            stages = SceneStages(net, probes, sampler, words, teacher, recipe.frozen_stem)
            trainer.run(stages.joint_stage(plan) if joint else stages.vision_stage(plan))
    return net, manifest
