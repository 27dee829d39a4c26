"""The kinds of model."""

from __future__ import annotations

from typing import NamedTuple


class ModelKind(NamedTuple):
    bundled: tuple[str, ...]  # where no model is named, the first that is installed runs
    graphs: tuple[str, ...]  # in the order that a run uses them; not every model has them all


MODEL_KINDS = {
    "change": ModelKind(
        ("lbtcap-compact", "lbtcap-open"), ("detector", "sifter", "outliner", "encoder", "decoder")
    ),
    "scene": ModelKind(("scenes-compact",), ("encoder", "decoder")),
}
