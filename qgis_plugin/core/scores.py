"""The few held-out scores that tell an analyst whether a new model is better."""

from __future__ import annotations

from typing import Any

from .common import tr

Sections = dict[str, dict[str, Any]]


def _titles() -> dict[tuple[str, str], str]:
    return {
        ("detection", "recall, balanced"): tr("Changed tiles found"),
        ("detection", "false alarms, balanced"): tr("False alarms"),
        ("outlines", "F1 by building"): tr("Changed buildings, F1"),
        ("outlines", "F1 by pixel"): tr("Their outlines, F1"),
        ("buildings on one date", "F1 by pixel"): tr("All buildings, F1"),
        ("standing buildings", "all: tiles with one called changed"): tr(
            "False alarms on buildings"
        ),
    }


def _in_words(score: Any) -> str:
    if isinstance(score, dict):
        return tr("{count} of {of}").format(**score)
    return "–" if score is None else f"{score:.2f}"


def score_rows(*models: Sections) -> list[list[str]]:
    """A title, then each model's score. Datasets are named only if there are several."""
    titles, rows = _titles(), []
    shown = {topic for topic, _ in titles}
    parts = (section.rpartition(": ") for section in models[-1])
    datasets = {dataset for dataset, _, topic in parts if topic in shown}
    for section, measures in models[-1].items():
        dataset, _, topic = section.rpartition(": ")
        for measure in measures:
            if title := titles.get((topic, measure)):
                scores = [_in_words(model.get(section, {}).get(measure)) for model in models]
                rows.append([f"{dataset}: {title}" if len(datasets) > 1 else title, *scores])
    return rows
