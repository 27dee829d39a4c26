"""A recipe is a TOML file: the network, the stages in order, and how the model decodes."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from changecap.errors import InputError
from changecap.keywords import checked_options
from changecap.options.training import Setting, TrainKeywords

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

RECIPES = Path(__file__).parents[1] / "recipes"
Settings = Mapping[str, Setting]
Record = TypeVar("Record")

METHODS = {
    "change": ("crops", "teacher", "joint", "paper", "words", "consensus", "self-critical"),
    "scene": ("language", "teacher", "vision", "joint", "words", "consensus", "self-critical"),
}
SOURCES = (
    "changed sharp quiet other_quiet other_changed standing erased erased_single erased_predicted "
    "erased_lone unrelated pasted cleared cloud ground any_ground described unlabelled covered "
    "swapped pool filled_pool warehouse single swapped_single estate developed wooded farmed"
).split()
# Users' recipes may still name these, and get the nearest source that there is.
RETIRED_SOURCES = {"slight": "changed", "small": "sharp", "road": "cleared"}
# Settings that reach every stage of certain methods: the field, and those methods.
_SHORTHANDS = {
    "crop_steps": ("steps", ("crops",)),
    "joint_steps": ("steps", ("joint", "paper")),
    "word_steps": ("steps", ("words",)),
    "cider_steps": ("steps", ("consensus", "self-critical")),
    "language_steps": ("steps", ("language",)),
    "teacher_steps": ("steps", ("teacher",)),
    "vision_steps": ("steps", ("vision",)),
    "batch": ("batch", (*METHODS["change"], *METHODS["scene"])),
    "rate": ("rate", ("crops", "joint", "paper", "language", "teacher")),
    "word_rate": ("rate", ("words", "consensus")),
    "vision_rate": ("rate", ("vision",)),
    "cider_rate": ("rate", ("self-critical",)),
}
_WRITTEN_TILES_A_MINUTE = 40
_NEVER_ZERO = re.compile(r"batch|views|side|beams|max_tokens|.*(heads|width|hidden|layers)")


@dataclass(frozen=True)
class StagePlan:
    name: str
    method: str
    steps: int
    batch: int = 8
    rate: float = 1e-3
    final_rate: float = 0.02  # as a share of `rate`
    backbone_share: float = 0.5  # likewise
    time_share: float = 0.0  # of `--minutes`, which then replaces `steps`
    side: int = 256
    halved: float = 0.0  # the share of samples seen at half scale, as the first look sees them
    restyled: float = 0.0  # the share of dates that get another season, or other roofs
    predict_buildings: bool = False  # first lets the model map the buildings of quiet pairs
    mix: Mapping[str, float] = field(default_factory=dict)
    seconds: float | None = None


@dataclass(frozen=True)
class Decoding:
    beams: int = 3
    length_penalty: float = 1.0
    second_looks: int = 0


@dataclass(frozen=True)
class Recipe:
    kind: str
    preset: str = "compact"  # the network; with a parent, only where `reshape` is set
    reshape: bool = False
    min_count: int = 5
    pretrained: bool = True
    views: int = 2
    new_captioner: bool = False  # from a parent, take only the backbone and the head
    frozen_stem: bool = False  # scenes: also stage 1; a step then costs a third less
    cider_word_weight: float = 0.5
    own_data_only: bool = False  # refuses data and teachers that have research-only terms
    open_data_only: bool = False  # also refuses such a parent, and data that its owner marked so
    written_tiles: int = 0  # synthetic tiles whose sentences are written from their masks
    network: Settings = field(default_factory=dict)
    decoding: Settings = field(default_factory=dict)  # what it leaves out comes from a parent
    stages: Sequence[StagePlan] = ()


@dataclass(frozen=True)
class TrainingRequest:
    """`options/training.py` declares all but the first two."""

    data: tuple[Path, ...]
    output: Path
    preset: str
    parent: str | None
    naip: Path | None
    teacher: str
    unlabelled: tuple[Path, ...]
    settings: Settings | None
    seed: int
    device: str
    terms: str
    recipe: str | None
    minutes: float | None
    sentences: tuple[Path, ...]
    cover: tuple[Path, ...]

    @classmethod
    def of(cls, data: tuple[Path, ...], output: Path, **keywords: object) -> TrainingRequest:
        values = checked_options(TrainKeywords, keywords)
        for name in ("unlabelled", "sentences", "cover"):
            values[name] = tuple(map(Path, values[name]))
        values["naip"] = Path(values["naip"]) if values["naip"] else None
        values["recipe"] = os.fspath(values["recipe"]) if values["recipe"] else None
        if isinstance(values["settings"], str):  # as Processing gives them
            values["settings"] = parse_settings(values["settings"].split())
        return cls(data, output, **values)

    @property
    def folders(self) -> tuple[Path, ...]:
        return (*self.data, self.naip) if self.naip else self.data

    @property
    def scratch(self) -> Path:
        """Holds the checkpoint; it is no part of the model."""
        return self.output / "training"


def parse_settings(assignments: Sequence[str]) -> dict[str, Setting]:
    settings = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        try:
            settings[name.strip()] = json.loads(text)
        except ValueError:
            settings[name.strip()] = text.strip()
    return settings


def _fits(value: object, default: object) -> bool:
    if isinstance(default, tuple | list):
        return isinstance(value, tuple | list)
    if isinstance(default, bool | str | dict):
        return isinstance(value, type(default))
    return isinstance(value, int | float) and isinstance(value, int | type(default)) and value >= 0


def with_values(record: Record, values: Mapping[str, Any]) -> Record:
    """A copy of a dataclass, whose own values show what type each new one must have."""
    defaults = vars(record)
    for name, value in values.items():
        if name not in defaults:
            raise InputError(f"There is no setting {name}. Use one of: {', '.join(defaults)}.")
        if not _fits(value, defaults[name]) or (value == 0 and _NEVER_ZERO.fullmatch(name)):
            raise InputError(
                f"{name}={value} is not usable. Give a value such as {defaults[name]}."
            )
    try:
        return replace(record, **values)  # type: ignore[type-var]
    except ValueError as error:
        raise InputError(f"The settings do not make a network: {error}.") from error


def bundled_recipes(kind: str) -> dict[str, Path]:
    return {
        path.stem.removesuffix("-scene"): path
        for path in sorted(RECIPES.glob("*.toml"))
        if path.stem.endswith("-scene") == (kind == "scene")
    }


def read_recipe(name_or_file: str, kind: str) -> Recipe:
    path = bundled_recipes(kind).get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise InputError(
            f"There is no {kind} recipe {name_or_file}. Name a TOML file or one of: "
            f"{', '.join(bundled_recipes(kind))}."
        )
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
        stages = [with_values(StagePlan("", "", 0), stage) for stage in content.pop("stages", [])]
        recipe = replace(with_values(Recipe(kind), content), stages=stages)
        with_values(Decoding(), recipe.decoding)
        _check(recipe, kind)
    except (OSError, ValueError, AttributeError, InputError) as error:
        raise InputError(f"The recipe {path} is not usable. {error}") from error
    return recipe


def _check(recipe: Recipe, kind: str) -> None:
    if recipe.kind != kind:
        raise InputError(f"It trains a {recipe.kind} model, but the data is {kind} data.")
    names = [stage.name for stage in recipe.stages]
    if not names or not all(names) or len(set(names)) < len(names):
        raise InputError("Give it [[stages]], each with a name of its own.")
    for stage in recipe.stages:
        if stage.method not in METHODS[kind]:
            raise InputError(f"Give {stage.name} one of the methods {', '.join(METHODS[kind])}.")
        if unknown := set(stage.mix) - {*SOURCES, *RETIRED_SOURCES}:
            raise InputError(f"There is no source {min(unknown)}. Use: {', '.join(SOURCES)}.")
        if stage.side % 64:
            raise InputError(f"Give {stage.name} a side that 64 divides.")


def _shorthand(stages: Sequence[StagePlan], name: str, value: Setting) -> list[StagePlan]:
    """Steps are shared among the stages that it reaches, as the recipe shares them."""
    target, methods = _SHORTHANDS[name]
    total = sum(stage.steps for stage in stages if stage.method in methods)
    changed = []
    for stage in stages:
        if stage.method in methods:
            new = with_values(stage, {target: value})
            if target == "steps" and total:
                new = replace(new, steps=-(-new.steps * stage.steps // total))
            stage = new
        changed.append(stage)
    return changed


def with_settings(recipe: Recipe, network: object, settings: Settings | None) -> Recipe:
    """Applies `--set`. `network` is a config, which tells what a network setting is."""
    settings, stages = dict(settings or {}), list(recipe.stages)
    if (consensus := settings.pop("consensus", None)) is not None:
        old, new = ("self-critical", "consensus")[:: 1 if consensus else -1]
        rate = 1e-3 if consensus else 1.5e-4
        stages = [replace(s, method=new, rate=rate) if s.method == old else s for s in stages]
    plain = [f.name for f in fields(recipe) if isinstance(getattr(recipe, f.name), int | float)]
    for name, value in settings.items():
        stage_name, _, own = name.rpartition(".")
        if name in _SHORTHANDS:
            stages = _shorthand(stages, name, value)
        elif stage_name in (stage.name for stage in stages):
            stages = [with_values(s, {own: value}) if s.name == stage_name else s for s in stages]
        elif name in vars(network):
            recipe = replace(recipe, network={**recipe.network, name: value})
        elif name in vars(Decoding()):
            with_values(Decoding(), {name: value})
            recipe = replace(recipe, decoding={**recipe.decoding, name: value})
        elif name in plain:
            recipe = with_values(recipe, {name: value})
        else:
            known = [*vars(network), *plain, *vars(Decoding()), *_SHORTHANDS, "consensus"]
            raise InputError(
                f"There is no setting {name}. Use STAGE.FIELD or one of: {', '.join(known)}."
            )
    recipe = replace(recipe, stages=stages)
    _check(recipe, recipe.kind)
    return recipe


def fitted_to(recipe: Recipe, minutes: float | None) -> Recipe:
    """Each stage gets its share of the time. What the shares leave is for reading and export."""
    if minutes is None:
        return recipe
    if not any(stage.time_share for stage in recipe.stages):
        raise InputError("This recipe counts steps. Leave out --minutes, or give it time shares.")
    timed = [replace(s, seconds=60 * minutes * s.time_share or None) for s in recipe.stages]
    tiles = min(recipe.written_tiles, math.ceil(_WRITTEN_TILES_A_MINUTE * minutes))
    return replace(recipe, stages=timed, written_tiles=tiles)
