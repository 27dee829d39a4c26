"""Reviews to a better model: NAIP's training labels stand in for a reviewer."""

from __future__ import annotations

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

import changecap
from changecap.training.core.recipe import parse_settings
from changecap.training.data.pairs import Pair, read_naip
from changecap.training.exporting.model_card import scores_markdown


def review(result: Path, pair: Pair) -> None:
    right, wrong = ("accepted", "missed") if pair.changed else ("rejected", "accepted")
    with closing(sqlite3.connect(result)) as database, database:
        for name in (
            "IsEmpty",
            "MinX",
            "MaxX",
            "MinY",
            "MaxY",
        ):  # named by triggers that do not fire
            database.create_function(f"ST_{name}", 1, lambda _: 0)
        database.execute(
            "UPDATE tiles SET review = iif(status = 'changed', ?, ?), "
            "review_caption = ? WHERE tile_id = 1",
            (right, wrong, "".join(pair.sentences[:1]) if pair.changed else ""),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("naip", type=Path)
    parser.add_argument("model", help="a model that has seen no NAIP")
    parser.add_argument("folder", type=Path, help="a new folder to work in")
    parser.add_argument("--set", action="append", default=[], help="as for `changecap train`")
    given, results = parser.parse_args(), []
    for number, pair in enumerate(read_naip(given.naip, "train")):
        results.append(given.folder / "results" / f"{number}.gpkg")
        changecap.caption(pair.before, pair.after, results[-1], model=given.model, scenes="none")
        review(results[-1], pair)
    print(made := changecap.dataset(results, given.folder / "dataset"))
    tuned = changecap.train(
        made.folder, given.folder / "tuned", parent=given.model, settings=parse_settings(given.set)
    )
    models = {"before": given.model, "after": tuned.model}
    print(
        scores_markdown(
            {
                name: changecap.evaluate(given.naip, model=model, quick=True)
                for name, model in models.items()
            }
        )
    )


if __name__ == "__main__":
    main()
