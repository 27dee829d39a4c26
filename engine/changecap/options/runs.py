"""The options of the verbs that read imagery and write a result."""

from collections.abc import Sequence
from typing import Annotated, Optional, TypedDict, Union

from .option import Option, PathLike

# Processing stores a choice by its index, so new ones go last.
DEVICES = ("auto", "cpu", "cuda", "gpu", "webgpu")
SCENES = ("changed", "all", "none", "auto")
FLIGHTS = ("auto", "same", "other")

Bands = Union[Sequence[int], str, None]
Stretch = Union[Sequence[float], str, None]
NoData = Union[float, str, None]

DEVICE = Option("choice", "Device", "auto uses a GPU that works.", "auto", choices=DEVICES)
OVERWRITE = Option(
    "flag", "Replace an existing result", "Replace an existing output.", False, advanced=False
)


def bands_option(date: str) -> Option:
    label = f"Red, green and blue bands of the {date} image"
    return Option("numbers", label, f"--bands for the {date} image alone.", metavar="R,G,B")


def stretch_option(image: str) -> Option:
    label = f"Values for black and white in the {image}"
    return Option("numbers", label, f"The {image}'s values for black and white.", None, "LOW,HIGH")


def crs_option(image: str) -> Option:
    help = f"The {image}'s true CRS, whatever its file says."
    return Option("crs", f"CRS of the {image}", help, metavar="CODE")


def nodata_option(image: str) -> Option:
    help = f"The {image}'s no-data value, or none, whatever its file says."
    return Option("text", f"No-data value of the {image}", help, metavar="VALUE")


class ReplacingKeywords(TypedDict, total=False):
    overwrite: Annotated[bool, OVERWRITE]
    discard_reviews: Annotated[
        bool,
        Option(
            "flag",
            "Replace it even if it holds reviews",
            "With --overwrite: even one that holds reviews.",
            False,
        ),
    ]
    flights: Annotated[
        str,
        Option(
            "choice",
            "Flights of the earlier reviews",
            "Whether reviews that were made on other files are of the same flights. auto asks.",
            "auto",
            choices=FLIGHTS,
        ),
    ]


class WritingKeywords(ReplacingKeywords, total=False):
    reviews_from: Annotated[
        Optional[PathLike],
        Option(
            "file",
            "Keep the reviews of",
            "Carry this result's reviews and drawn outlines over, by place.",
            metavar="OLD.gpkg",
        ),
    ]


class ImageryKeywords(TypedDict, total=False):
    aoi: Annotated[
        Optional[PathLike],
        Option(
            "shapes",
            "Area of interest",
            "Only the tiles that this GeoPackage, Shapefile, GeoJSON or KML enters.",
            metavar="FILE",
            advanced=False,
        ),
    ]
    bbox: Annotated[
        Optional[Sequence[float]],
        Option(
            "box",
            "Extent",
            "Only this box, in degrees or the after image's CRS.",
            metavar="W S E N",
            advanced=False,
        ),
    ]
    exclude: Annotated[
        Optional[PathLike],
        Option(
            "shapes",
            "Ground to leave out",
            "Ground to leave out: polygons, or a raster that is non-zero there.",
            metavar="FILE",
        ),
    ]
    resolution: Annotated[
        Optional[float],
        Option(
            "number",
            "Pixel size in metres",
            "Pixel size to work at.",
            metavar="METRES",
            positive=True,
        ),
    ]
    bands: Annotated[
        Bands,
        Option(
            "numbers",
            "Red, green and blue bands",
            "Band numbers of red, green and blue, as 4,3,2.",
            metavar="R,G,B",
        ),
    ]
    crs: Annotated[
        Optional[str],
        Option(
            "crs",
            "CRS of files that have none",
            "The CRS of files that have a position but no CRS.",
            metavar="CODE",
        ),
    ]
    pixel_size: Annotated[
        Optional[float],
        Option(
            "number",
            "Pixel size of images without a CRS",
            "Pixel size of images without a CRS; otherwise 0.5.",
            metavar="METRES",
            positive=True,
        ),
    ]
    min_area: Annotated[
        float,
        Option("number", "Smallest outline in m²", "Drop smaller outlines.", 20, "M2", minimum=0),
    ]
    model: Annotated[
        Optional[PathLike],
        Option("model", "Model", "Another model than the default.", metavar="NAME_OR_FOLDER"),
    ]
    device: Annotated[str, DEVICE]
    threads: Annotated[
        Optional[int],
        Option("integer", "Cores to use", "Cores to use; otherwise all.", None, "N", positive=True),
    ]
    max_tiles: Annotated[
        int, Option("integer", "Most tiles", "Refuse larger runs.", 1_000_000, "N", positive=True)
    ]
    scheduler: Annotated[
        Optional[str],
        Option("text", "Dask scheduler", "Run on this Dask cluster.", metavar="ADDRESS"),
    ]


class PlanKeywords(ImageryKeywords, total=False):
    threshold: Annotated[
        Union[float, str],
        Option(
            "text",
            "Threshold",
            "0 to 1, or thorough, balanced or strict.",
            "balanced",
            "P",
            choices=("thorough", "balanced", "strict"),
            advanced=False,
        ),
    ]
    scenes: Annotated[
        str,
        Option(
            "choice",
            "Tiles that get scene captions",
            "Tiles whose two dates are described. auto is changed. Where a scene model would add "
            "research-only terms, the descriptions are measured from land cover.",
            "auto",
            choices=SCENES,
            advanced=False,
        ),
    ]
    scene_model: Annotated[
        Optional[PathLike],
        Option(
            "model",
            "Scene model",
            "Another scene model than the bundled one.",
            metavar="NAME_OR_FOLDER",
        ),
    ]
    before_bands: Annotated[Bands, bands_option("before")]
    after_bands: Annotated[Bands, bands_option("after")]
    before_stretch: Annotated[Stretch, stretch_option("before image")]
    after_stretch: Annotated[Stretch, stretch_option("after image")]
    before_crs: Annotated[Optional[str], crs_option("before image")]
    after_crs: Annotated[Optional[str], crs_option("after image")]
    before_nodata: Annotated[NoData, nodata_option("before image")]
    after_nodata: Annotated[NoData, nodata_option("after image")]
    register: Annotated[
        bool,
        Option(
            "flag",
            "Correct a shift between the dates",
            "Correct a shift between the dates of up to 15 m.",
            True,
        ),
    ]


class CaptionKeywords(WritingKeywords, PlanKeywords, total=False):
    dates: Annotated[
        Union[Sequence[str], Sequence[int], str, None],
        Option(
            "text",
            "Dates",
            "The year, date or label of each image, earliest first.",
            metavar="2018,2022",
            advanced=False,
        ),
    ]


class DescribeKeywords(WritingKeywords, ImageryKeywords, total=False):
    stretch: Annotated[Stretch, stretch_option("image")]
    image_crs: Annotated[Optional[str], crs_option("image")]
    nodata: Annotated[NoData, nodata_option("image")]


class _Image(TypedDict):
    path: PathLike


class SeriesImage(_Image, total=False):
    """One date of a series, with settings of its own."""

    bands: Bands
    stretch: Stretch
    crs: Optional[str]
    nodata: NoData


SeriesKeywords = CaptionKeywords
