"""The time and size of a report with 500 cards of real imagery."""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import shapely

import changecap
from benchmarks.hardware import describe_hardware
from benchmarks.mosaic import write_mosaic
from changecap.imagery.synthetic import CRS, NORTH, WEST
from changecap.resultfile.schema import Layer
from changecap.results.geopackage import write_layer

_SIDE = 32  # tiles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levir", type=Path, help="a LEVIR-CC folder")
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        before, after = write_mosaic(parser.parse_args().levir, folder, _SIDE**2)
        # The black squares of a chessboard have no neighbours, so each is a site.
        squares = [
            {"shape": shapely.Point(WEST + 128 * x + 64, NORTH - 128 * y - 64).buffer(9)}
            for x in range(_SIDE)
            for y in range(x % 2, _SIDE, 2)
        ]
        write_layer(folder / "board.gpkg", "board", Layer("Polygon", {}), squares, CRS)
        changecap.caption(before, after, folder / "r.gpkg", aoi=folder / "board.gpkg", threshold=0)
        for name in ("r.html", "r.pdf"):
            started = time.perf_counter()
            cards = min(500, changecap.report(folder / "r.gpkg", folder / name).sites)
            megabytes = (folder / name).stat().st_size / 1e6
            print(
                f"{name}: {cards} cards, {time.perf_counter() - started:.0f} s, {megabytes:.1f} MB"
            )


if __name__ == "__main__":
    main()
