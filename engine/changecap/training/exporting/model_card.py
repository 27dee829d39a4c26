"""Scores as text, and the card that goes into a model folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from changecap.inference.model_folder import Manifest

CARD = "MODEL_CARD.md"
BACKBONE_LICENCE = "Apache-2.0"  # as the cards of timm's ResNets state it


def score_text(value: Any) -> str:
    if not isinstance(value, dict):
        return "-" if value is None else f"{value:g}"
    if "rate" in value:
        low, high = value["interval"]
        return f"{value['rate']:.3f} ({value['count']} of {value['of']}; {low:.2f} to {high:.2f})"
    return ", ".join(f"{name} {score:.1f}" for name, score in value.items()) or "-"


def scores_markdown(columns: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    """One table; `columns` holds the sections of each model that is compared."""
    lines = [f"| Measure | {' | '.join(columns)} |", f"|---|{'---|' * len(columns)}"]
    for section, rows in list(columns.values())[-1].items():
        lines.append(f"| **{section}** |{' |' * len(columns)}")
        for name in rows:
            cells = (score_text(column.get(section, {}).get(name)) for column in columns.values())
            lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _provenance(manifest: Manifest) -> list[str]:
    """What a card says of a model that learned from its user's own files."""
    facts = manifest.provenance
    if not facts.get("sources"):
        return []
    lines = [f"- Your data: {', '.join(f'`{name}`' for name in facts['sources'])}."]
    if facts["backbone"]:
        lines.append(
            f"- Backbone: `{facts['backbone']}`, trained on ImageNet-1k and published under "
            f"{BACKBONE_LICENCE}."
        )
    if facts["written_sentences"]:
        lines.append(
            "- Captions: the decoder learned from sentences that a program wrote from building "
            "masks (how many, how large, where, built or removed), mostly on pairs made by "
            "erasing and pasting buildings."
        )
    return [
        "## Provenance",
        "\n".join(lines),
        "ChangeCap recorded these sources as it read them. It cannot know what your files' own "
        "licences allow, and this card is not legal advice.",
    ]


def write_card(
    folder: Path, manifest: Manifest, parent: str | None, scores: Mapping[str, Any]
) -> None:
    origin = f"fine-tuned from `{parent}`, whose terms it inherits" if parent else "trained anew"
    parts = [
        f"# {manifest.name}",
        f"A ChangeCap {manifest.kind} model, {origin}.",
        f"Training data: {', '.join(manifest.training_data)}.",
        f"## Terms\n\n{manifest.terms}",
        *_provenance(manifest),
    ]
    if any(scores.values()):
        parts.append(
            "## Scores on the held-out split\n\nRates have their counts and 95% intervals. "
            "A change "
            f"model's score was calibrated on this split too.\n\n{scores_markdown(scores)}"
        )
    (folder / CARD).write_text("\n\n".join(parts) + "\n", "utf-8")
