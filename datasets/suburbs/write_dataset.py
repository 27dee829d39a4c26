"""Writes a scene dataset of LEVIR and NAIP training tiles: python write_dataset.py DATA OUTPUT

RSICD and UCM show landmarks, so a captioner that knows only them takes a track through scrub for a
river. `labels.csv` gives the land cover of ordinary tiles. It is model-labelled, from one viewing.
"""

from __future__ import annotations

import csv
import json
import sys
from pathlib import Path

SENTENCES = {
    "woods": "many green trees are in a piece of forest",
    "road in woods": "a road goes through the trees",
    "scrub": "some trees and bushes are scattered on open land",
    "bare land": "it is a piece of bare land",
    "road on open land": "a road goes across open land",
    "grass": "it is a piece of green meadow",
    "cleared land": "a piece of land is cleared to bare ground",
    "pond": "there is a pond",
    "golf course": "it is a part of a golf course",
    "sports field": "there is a sports field",
    "lone building": "a building stands on open land",
    "houses in woods": "a few houses stand among many trees",
    "houses by woods": "some houses are next to a piece of forest",
    "houses by open land": "some houses are next to open land",
    "leafy suburb": "houses and green trees are along the streets in a residential area",
    "dense suburb": "many houses are close together in a dense residential area",
    "town": "many buildings are along the streets of a town",
    "roadside buildings": "some buildings are beside a road",
    "large buildings": "there are large buildings with paved ground around them",
    "parking lot": "there is a large parking lot",
}


def write_dataset(data: Path, output: Path) -> None:
    """`data` holds the folders levir-cc and naip."""
    with Path(__file__).with_name("labels.csv").open(encoding="utf-8", newline="") as file:
        images = [
            {
                "filename": str((data / row["image"]).resolve()),
                "split": "train",
                "label": row["cover"],
                "sentences": [{"raw": SENTENCES[row["cover"]]}],
            }
            for row in csv.DictReader(file)
        ]
    output.mkdir(parents=True, exist_ok=True)
    (output / "dataset.json").write_text(json.dumps({"images": images}), "utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    write_dataset(Path(sys.argv[1]), Path(sys.argv[2]))
