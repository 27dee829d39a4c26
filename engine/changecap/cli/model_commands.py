"""The commands that list, make and measure models."""

from __future__ import annotations

from typing import Any

import click

import changecap
from changecap.cli import flags
from changecap.cli.console import Console, with_console
from changecap.inference.kinds import MODEL_KINDS
from changecap.options.datasets import DatasetKeywords
from changecap.options.training import EvaluateKeywords, TrainKeywords
from changecap.results.reading import Result
from changecap.training.core.recipe import parse_settings
from changecap.training.exporting.model_card import scores_markdown


@click.command()
@with_console
def models(console: Console) -> None:
    """List the installed models and their terms."""
    found = changecap.models(on_event=console)
    lines = [f"{m['name']} ({m['kind']})\n  {m['path']}\n  {m['terms']}" for m in found]
    console.finish({"models": found}, "\n".join(lines))


def _reviewed_model(result: str) -> str:
    """Starting from any other could put its terms on the new model."""
    (used,) = (model for model in Result(result).run["models"] if model["kind"] == "change")
    is_bundled = used["name"] in MODEL_KINDS["change"].bundled
    return used["name"] if is_bundled else f'"{used["path"]}"'


@click.command()
@click.argument("results", nargs=-1)
@click.option("-o", "--output", required=True, metavar="FOLDER", help="A new folder.")
@flags.of(DatasetKeywords)
@with_console
def dataset(console: Console, **arguments: Any) -> None:
    """Make a training set, split by place, from imagery and footprints or reviewed RESULTS."""
    from changecap.training.own.dataset import OwnDataset

    made = changecap.dataset(on_event=console, **arguments)
    console.warn(made.warnings)
    wrote = f"Wrote {made.train:,} training and {made.val:,} held-out"
    if isinstance(made, OwnDataset):
        lines = [
            f"{wrote} picture(s), with {made.buildings:,} building(s) and {made.changed:,} tile(s) "
            "of real change.",
            f"The footprints were typically moved {made.shift_m:g} m onto the roofs. Withheld as "
            f"doubtful: {made.doubted:,} footprint(s), and {made.unmapped:,} roof-like patch(es) "
            "that have none.",
            f"Look at {made.contact_sheet}.",
        ]
        start = "--recipe own --minutes 60"
    else:
        lines = [f"{wrote} pair(s), {made.changed:,} of them changed."]
        start = f"--from {_reviewed_model(arguments['results'][0])}"
    lines.append(f'Next: changecap train "{made.folder}" {start} -o my-model')
    console.finish(made, "\n".join(lines))


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FOLDER", help="The model folder to write.")
@flags.of(TrainKeywords)
@with_console
def train(console: Console, settings: list[str], **arguments: Any) -> None:
    """Train, export and score a change or scene model. The same command resumes."""
    trained = changecap.train(settings=parse_settings(settings), on_event=console, **arguments)
    console.finish(
        trained, f"{scores_markdown(trained.scores)}\n\nWrote the model {trained.model}."
    )


@click.command()
@click.argument("data", nargs=-1, required=True)
@flags.of(EvaluateKeywords)
@with_console
def evaluate(console: Console, **arguments: Any) -> None:
    """Score an exported model on one or more datasets."""
    scores = changecap.evaluate(on_event=console, **arguments)
    console.finish({"scores": scores}, scores_markdown({arguments["split"]: scores}))


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="FOLDER", help="[default: in place]")
@click.option(
    "--data",
    multiple=True,
    metavar="FOLDER",
    help="Quantise on this dataset, and fit a change model's scores and early exits.",
)
@with_console
def export(console: Console, **arguments: Any) -> None:
    """Write a model's ONNX graphs from its weights."""
    folder = changecap.export(**arguments)
    console.finish({"model": str(folder)}, f"Wrote the model {folder}.")


COMMANDS = (models, dataset, train, evaluate, export)
