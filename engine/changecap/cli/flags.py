"""Groups of flags that commands share. Defaults and checks live with the options themselves."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

from click import Choice, option

Decorator = Callable[[Any], Any]


def _group(*flags: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, flag: flag(inner), reversed(flags), command)


device = option(
    "--device",
    type=Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="auto uses a GPU that works.",
)
overwrite = option("--overwrite", is_flag=True, help="Replace an existing output.")

writing = _group(
    option("-o", "--output", required=True, metavar="OUT.gpkg", help="The GeoPackage to write."),
    overwrite,
    option(
        "--discard-reviews", is_flag=True, help="With --overwrite: even one that holds reviews."
    ),
)
imagery = _group(
    option(
        "--aoi",
        metavar="FILE",
        help="Only the tiles that this GeoPackage, Shapefile, GeoJSON or KML enters.",
    ),
    option(
        "--bbox",
        type=float,
        nargs=4,
        metavar="W S E N",
        help="Only this box, in degrees or the after image's CRS.",
    ),
    option(
        "--exclude",
        metavar="FILE",
        help="Ground to leave out: polygons, or a raster that is non-zero there.",
    ),
    option("--resolution", type=float, metavar="METRES", help="Pixel size to work at."),
    option("--bands", metavar="R,G,B", help="Band numbers of red, green and blue."),
    option("--crs", metavar="CODE", help="The CRS of files that have a position but no CRS."),
    option(
        "--pixel-size",
        type=float,
        metavar="METRES",
        help="Pixel size of plain images. [default: 0.5]",
    ),
    option("--model", metavar="NAME_OR_FOLDER", help="Another model than the bundled one."),
    device,
    option("--threads", type=int, help="Cores to use. [default: all]"),
    option("--max-tiles", type=int, help="Refuse larger runs. [default: 1000000]"),
    option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
comparing = _group(
    option(
        "--threshold",
        metavar="P",
        help="0 to 1, or thorough, balanced or strict. [default: balanced]",
    ),
    option(
        "--scenes",
        type=Choice(["changed", "all", "none"]),
        help="Tiles that get scene captions. [default: changed]",
    ),
    option(
        "--scene-model", metavar="NAME_OR_FOLDER", help="Another scene model than the bundled one."
    ),
    option("--min-area", type=float, metavar="M2", help="Drop smaller footprints. [default: 20]"),
    option("--before-bands", metavar="R,G,B", help="--bands for the before image alone."),
    option("--after-bands", metavar="R,G,B", help="--bands for the after image alone."),
    option(
        "--before-stretch",
        metavar="LOW,HIGH",
        help="The before image's values for black and white.",
    ),
    option(
        "--after-stretch", metavar="LOW,HIGH", help="The after image's values for black and white."
    ),
    option(
        "--register/--no-register",
        default=True,
        help="Correct a shift between the dates of up to 15 m.",
    ),
)
reporting = _group(
    option(
        "-o", "--output", required=True, metavar="FILE", help=".html, .pdf, .csv, .xlsx or .geojson"
    ),
    overwrite,
    option("--title", help="[default: Change report]"),
    option("--author"),
    option("--before-date", metavar="TEXT", help="When the before image was taken."),
    option("--after-date", metavar="TEXT", help="When the after image was taken."),
    option("--min-score", type=float, metavar="P", help="Leave out tiles that score less."),
    option("--accepted-only", is_flag=True, help="Leave out what no reviewer vouched for."),
    option("--max-cards", type=int, metavar="N", help="Cards in HTML and PDF. [default: 500]"),
    option("--sort", type=Choice(["score", "area", "zone"]), help="[default: score]"),
    option("--zones", metavar="FILE", help="Sum change by these parcels, wards or other polygons."),
    option("--zone-field", metavar="NAME", help="The field that names a zone. [default: guessed]"),
    option("--per-zone", is_flag=True, help="One card for each zone."),
    option("--known", metavar="FILE", help="Permit points or polygons that account for change."),
    option(
        "--known-distance",
        type=float,
        metavar="METRES",
        help="The reach of a permit point. [default: 10]",
    ),
    option("--hide-known", is_flag=True, help="List only what is not accounted for."),
    option("--before", metavar="RASTER", help="Where the before image is now, if it has moved."),
    option("--after", metavar="RASTER", help="Where the after image is now, if it has moved."),
)
