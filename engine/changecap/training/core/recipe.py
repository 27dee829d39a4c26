"""How long and how fast each preset learns, and the overrides that `--set` makes."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from changecap.errors import InputError


@dataclass(frozen=True)
class TrainingRequest:
    data: tuple[Path, ...]
    output: Path
    preset: str = "compact"
    parent: str | None = None
    naip: Path | None = None
    teacher: str = "dinov2"
    unlabelled: tuple[Path, ...] = ()
    settings: Mapping[str, Any] | None = None
    seed: int = 0
    device: str = "auto"
    terms: str = ""

    @property
    def scratch(self) -> Path:
        """Holds the checkpoint; it is no part of the model."""
        return self.output / "training"


@dataclass(frozen=True)
class ChangeRecipe:
    joint_steps: int
    batch: int
    rate: float
    crop_steps: int = 0
    word_steps: int = 0
    word_rate: float = 8e-4
    cider_steps: int = 0
    cider_rate: float = 1.5e-4
    cider_word_weight: float = 0.5
    views: int = 8
    min_count: int = 5
    pretrained: bool = True
    new_captioner: bool = False  # from a parent, take only the backbone and the head
    consensus: bool = False  # the CIDEr stage learns consensus sentences instead of sampling


@dataclass(frozen=True)
class SceneRecipe:
    language_steps: int
    teacher_steps: int
    vision_steps: int
    joint_steps: int
    cider_steps: int
    batch: int
    vision_rate: float
    rate: float
    cider_rate: float = 1e-4
    cider_word_weight: float = 0.5
    min_count: int = 5
    pretrained: bool = True
    frozen_stem: bool = False  # also stage 1: a step then costs a third less
    consensus: bool = False


CHANGE_RECIPES = {
    # The step count is only a ceiling: the paper stops on validation.
    "paper": ChangeRecipe(joint_steps=100_000, batch=16, rate=1e-4),
    "compact": ChangeRecipe(
        1800,
        8,
        1e-3,
        crop_steps=4000,
        word_steps=120,
        word_rate=1e-3,
        cider_steps=1000,
        views=2,
        min_count=8,
        consensus=True,
    ),
}
FINE_TUNING = ChangeRecipe(200, 8, 5e-4, word_steps=40, word_rate=3e-4, views=4, min_count=2)
SCENE_RECIPES = {
    "paper": SceneRecipe(1000, 3000, 0, 15_000, 0, 32, 1e-4, 1e-4),
    "compact": SceneRecipe(40, 450, 4000, 420, 1800, 32, 3e-3, 1.2e-3, consensus=True),
}

_NEVER_ZERO = re.compile(r"batch|views|max_tokens|.*(heads|width|hidden|layers)")
Config = TypeVar("Config")
Recipe = TypeVar("Recipe")


def parse_settings(assignments: list[str]) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        try:
            settings[name.strip()] = json.loads(text)
        except ValueError:
            settings[name.strip()] = text.strip()
    return settings


def _fits(value: Any, default: Any) -> bool:
    if isinstance(default, tuple | list):
        return isinstance(value, tuple | list)
    if isinstance(default, bool | str):
        return isinstance(value, type(default))
    return isinstance(value, int | type(default)) and value >= 0


def with_settings(
    config: Config, recipe: Recipe, settings: Mapping[str, Any] | None
) -> tuple[Config, Recipe]:
    parts: list[Any] = [config, recipe]
    owners = {field.name: index for index, part in enumerate(parts) for field in fields(part)}
    changes: list[dict[str, Any]] = [{}, {}]
    for name, value in (settings or {}).items():
        if name not in owners:
            raise InputError(f"There is no setting {name}. Use one of: {', '.join(owners)}.")
        default = getattr(parts[owners[name]], name)
        if not _fits(value, default) or (value == 0 and _NEVER_ZERO.fullmatch(name)):
            raise InputError(f"{name}={value} is not usable. Give a value such as {default}.")
        changes[owners[name]][name] = value
    try:
        return replace(parts[0], **changes[0]), replace(parts[1], **changes[1])
    except ValueError as error:
        raise InputError(f"The settings do not make a network: {error}.") from error
