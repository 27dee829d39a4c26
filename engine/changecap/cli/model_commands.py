"""The commands that list, make and measure models."""

from __future__ import annotations

from typing import Any

import click

import changecap
from changecap.cli import flags
from changecap.cli.console import Console, with_console
from changecap.training.core.recipe import parse_settings
from changecap.training.exporting.model_card import scores_markdown


@click.command()
@with_console
def models(console: Console) -> None:
    """List the installed models and their terms."""
    found = changecap.models(on_event=console)
    lines = [f"{m['name']} ({m['kind']})\n  {m['path']}\n  {m['terms']}" for m in found]
    console.finish({"models": found}, "\n".join(lines))


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FOLDER", help="The model folder to write.")
@click.option(
    "--recipe",
    metavar="NAME_OR_FILE",
    help="compact, own, paper, fine-tune or a TOML file. [default: fine-tune with --from]",
)
@click.option("--minutes", type=float, help="Fit the recipe own or fine-tune to this time.")
@click.option("--from", "parent", metavar="MODEL", help="Start from this model.")
@click.option(
    "--preset", type=click.Choice(["compact", "paper"]), default="compact", show_default=True
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Override the network or the recipe.",
)
@click.option(
    "--naip", metavar="FOLDER", help="Labelled pairs of other imagery, to learn its ground from."
)
@click.option(
    "--sentences", multiple=True, metavar="CSV", help="Sentences for tiles of the datasets' scenes."
)
@click.option(
    "--teacher", default="dinov2", show_default=True, help="dinov2, none or a scene model."
)
@click.option(
    "--unlabelled",
    multiple=True,
    metavar="FOLDER",
    help="Scenes: a change dataset for the teacher to caption.",
)
@click.option("--terms", default="", help="The terms of use of your data.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@flags.device
@with_console
def train(console: Console, settings: list[str], **arguments: Any) -> None:
    """Train, export and score a change or scene model. The same command resumes."""
    trained = changecap.train(settings=parse_settings(settings), on_event=console, **arguments)
    console.finish(
        trained, f"{scores_markdown(trained.scores)}\n\nWrote the model {trained.model}."
    )


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--model", metavar="NAME_OR_FOLDER", help="[default: the bundled one]")
@click.option("--split", default="test", show_default=True)
@click.option("--quick", is_flag=True, help="Leave out METEOR and the robustness checks.")
@click.option("--mask-rare-words", is_flag=True, help="Score as LEVIR-CC's reference code does.")
@flags.device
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
    help="Quantise and calibrate a change model on this dataset.",
)
@with_console
def export(console: Console, **arguments: Any) -> None:
    """Write a model's ONNX graphs from its weights."""
    folder = changecap.export(**arguments)
    console.finish({"model": str(folder)}, f"Wrote the model {folder}.")


COMMANDS = (models, train, evaluate, export)
