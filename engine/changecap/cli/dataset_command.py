"""`changecap dataset`."""

from __future__ import annotations

from typing import Any

import click

import changecap
from changecap.cli import flags
from changecap.cli.console import Console, with_console
from changecap.options.datasets import DatasetKeywords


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
        start = "--from lbtcap-compact"
    lines.append(f'Next: changecap train "{made.folder}" {start} -o my-model')
    console.finish(made, "\n".join(lines))
