"""Trains the scene captioner from a request to a network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from changecap.errors import DatasetError
from changecap.inference.model_folder import Manifest, ModelFolder, find_model
from changecap.inference.vocabulary import Vocabulary
from changecap.nets.scene_captioner import (
    GRID,
    PRESETS,
    SceneCaptioner,
    SceneConfig,
    TokenCaptioner,
)
from changecap.nets.weights import load_net, load_weights
from changecap.training.core.loop import Reporter, Trainer
from changecap.training.core.preparation import fetch_published, open_trainer, provenance
from changecap.training.core.recipe import (
    SCENE_RECIPES,
    SceneRecipe,
    TrainingRequest,
    with_settings,
)
from changecap.training.data.scenes import Scene, read_scenes, read_unlabelled
from changecap.training.language.rewards import Reward
from changecap.training.language.stages import Example, cider_stage, sample_words, word_stage
from changecap.training.language.tokens import stacked
from changecap.training.scene import dino
from changecap.training.scene.consensus import SceneConsensus, cached_views
from changecap.training.scene.stages import (
    Probes,
    SceneLessons,
    SceneSampler,
    Teacher,
    language_stage,
)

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
    recipe: SceneRecipe,
) -> None:
    def draw(rng: Generator) -> Example:
        while not sampler.scenes[row := sampler.index(rng)].sentences:
            pass
        return Example([teacher.features[row : row + 1]], sampler.scenes[row].sentences)

    schedule = (recipe.teacher_steps, recipe.batch // 2 + 1, recipe.rate)
    trainer.run(word_stage("teacher", teacher.captioner, draw, words, *schedule))


def _optimise_cider(
    trainer: Trainer,
    net: SceneCaptioner,
    datasets: Sequence[Sequence[Scene]],
    sampler: SceneSampler,
    words: Vocabulary,
    recipe: SceneRecipe,
) -> None:
    rewards = [Reward(scene.sentences for scene in dataset) for dataset in datasets]
    owner = np.repeat(np.arange(len(datasets)), [len(dataset) for dataset in datasets])

    def draw(rng: Generator) -> Example:
        # Fresh views: on the plain images the backbone is surer than it will be on new ones.
        row = sampler.index(rng)
        with torch.no_grad():
            features = net.backbone(stacked([sampler.view(row, rng).pixels], trainer.device))
        labelled = bool(datasets[owner[row]][0].sentences)
        return Example(
            [features], sampler.scenes[row].sentences, rewards[owner[row]] if labelled else None
        )

    schedule = (recipe.cider_steps, recipe.batch // 2 + 1, recipe.cider_rate)
    trainer.run(cider_stage(net, draw, words, *schedule, recipe.cider_word_weight))


def train_scene(
    request: TrainingRequest, parent: ModelFolder | None, report: Reporter
) -> tuple[SceneCaptioner, Manifest]:
    datasets = [read_scenes(folder, "train") for folder in request.data]
    if not all(dataset and all(scene.sentences for scene in dataset) for dataset in datasets):
        raise DatasetError("Each dataset needs a train split whose images all have sentences.")
    sentences = [s for dataset in datasets for scene in dataset for s in scene.sentences]
    config, recipe = PRESETS[request.preset], SCENE_RECIPES[request.preset]
    if parent:
        config = SceneConfig(**parent.manifest.network)
        recipe = replace(recipe, language_steps=0, vision_steps=0, joint_steps=300, cider_steps=0)
    config, recipe = with_settings(config, recipe, request.settings)
    named = None if request.teacher in ("dinov2", "none") else find_model(request.teacher, "scene")
    if named:
        words = Vocabulary(named.manifest.vocabulary)
    else:
        words = Vocabulary(parent.manifest.vocabulary) if parent else Vocabulary()
        words = words.extended(sentences, recipe.min_count)
    folders = list(request.data)
    if request.teacher != "none":
        datasets += [read_unlabelled(folder) for folder in request.unlabelled]
        folders += request.unlabelled
    manifest = Manifest(
        "scene",
        network=asdict(config),
        vocabulary=words.words,
        preprocessing={"side": config.side, "pixels": "uint8 RGB", "edges": config.edges},
        pixel_range_m=[0.25, 2.0],
        **provenance(request, parent, [folder.resolve().name for folder in folders]),
    )

    torch.manual_seed(request.seed)
    net, sampler = SceneCaptioner(config, len(words)), SceneSampler(datasets, config)
    if parent:
        load_weights(net, parent.path)
    elif recipe.pretrained:
        fetch_published(lambda: net.load_published(words.words))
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
    trainer = open_trainer(request, manifest, recipe, modules, report)

    trainer.run(language_stage(net, sentences, words, recipe.language_steps, recipe.rate))
    teacher = None
    if isinstance(tutor, SceneCaptioner):
        teacher = Teacher(tutor, cached_views(tutor, sampler, report, views=1)[:, 0])
    elif isinstance(tutor, TokenCaptioner):
        features = [dino.dino_features(dataset, trainer.device, report) for dataset in datasets]
        teacher = Teacher(tutor, torch.cat(features))
        if trainer.is_at_start_of("teacher", recipe.teacher_steps):
            tutor.decoder.load_state_dict(net.decoder.state_dict())
        _teach_the_teacher(trainer, teacher, sampler, words, recipe)
    if teacher and (named or recipe.teacher_steps):
        _caption_the_unlabelled(teacher, sampler, words)

    lessons = SceneLessons(net, probes, sampler, words, teacher, recipe.frozen_stem)
    trainer.run(lessons.vision_stage(recipe.vision_steps, recipe.batch, recipe.vision_rate))
    if teacher and not named and not parent and trainer.is_at_start_of("joint", recipe.joint_steps):
        net.decoder.load_state_dict(teacher.captioner.decoder.state_dict())
        net.encoder.layers.load_state_dict(teacher.captioner.encoder.layers.state_dict())
    trainer.run(lessons.joint_stage(recipe.joint_steps, recipe.batch, recipe.rate))
    if not trainer.wants("cider", recipe.cider_steps):
        return net, manifest
    if recipe.consensus:
        draw = SceneConsensus(datasets, sampler, cached_views(net, sampler, report), words).draw
        schedule = (recipe.cider_steps, recipe.batch, recipe.rate)
        trainer.run(word_stage("cider", net, draw, words, *schedule))
    else:
        _optimise_cider(trainer, net, datasets, sampler, words, recipe)
    return net, manifest
