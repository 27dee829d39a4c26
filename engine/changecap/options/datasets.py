"""The options of `dataset`."""

from typing import Annotated, Optional, TypedDict

from .option import Option, PathLike, declared
from .runs import Bands, NoData, PlanKeywords, Stretch

_OF_A_RUN = declared(PlanKeywords)


def _date(image: str) -> Option:
    help = f"When the {image} image was taken, for --year-field; otherwise the date in its file."
    return Option("text", f"Date of the {image} image", help, "", "DATE", advanced=False)


class OwnDataKeywords(TypedDict, total=False):
    after: Annotated[
        Optional[PathLike],
        Option(
            "raster",
            "Imagery",
            "The imagery that the footprints belong to: a raster or a folder of tiles.",
            metavar="IMAGE",
            advanced=False,
        ),
    ]
    buildings: Annotated[
        Optional[PathLike],
        Option(
            "shapes",
            "Building footprints",
            "Polygons of its buildings.",
            metavar="FOOTPRINTS",
            advanced=False,
        ),
    ]
    before: Annotated[
        Optional[PathLike],
        Option(
            "raster",
            "Older imagery",
            "Older imagery of the same ground, for real pairs.",
            metavar="IMAGE",
            advanced=False,
        ),
    ]
    before_buildings: Annotated[
        Optional[PathLike],
        Option(
            "shapes",
            "Older footprints",
            "The buildings of the older imagery, to mark real changes.",
            metavar="FOOTPRINTS",
            advanced=False,
        ),
    ]
    year_field: Annotated[
        str,
        Option(
            "text",
            "Year-built field",
            "The footprints' field with the year or date built, to mark real changes.",
            "",
            "NAME",
            advanced=False,
        ),
    ]
    before_date: Annotated[str, _date("before")]
    after_date: Annotated[str, _date("after")]
    max_km2: Annotated[
        float,
        Option(
            "number", "Most km² to sample", "Sample at most this much.", 30, "KM2", positive=True
        ),
    ]
    terms: Annotated[
        str,
        Option("text", "Terms of your data", "Your data's terms, for the model to carry.", ""),
    ]
    research_only: Annotated[
        bool,
        Option("flag", "Research only", "Your data is itself for research use only.", False),
    ]


class DatasetKeywords(OwnDataKeywords, total=False):
    """The imagery is read as `caption` reads it."""

    aoi: Annotated[Optional[PathLike], _OF_A_RUN["aoi"]]
    exclude: Annotated[Optional[PathLike], _OF_A_RUN["exclude"]]
    bands: Annotated[Bands, _OF_A_RUN["bands"]]
    crs: Annotated[Optional[str], _OF_A_RUN["crs"]]
    pixel_size: Annotated[Optional[float], _OF_A_RUN["pixel_size"]]
    before_bands: Annotated[Bands, _OF_A_RUN["before_bands"]]
    after_bands: Annotated[Bands, _OF_A_RUN["after_bands"]]
    before_stretch: Annotated[Stretch, _OF_A_RUN["before_stretch"]]
    after_stretch: Annotated[Stretch, _OF_A_RUN["after_stretch"]]
    before_crs: Annotated[Optional[str], _OF_A_RUN["before_crs"]]
    after_crs: Annotated[Optional[str], _OF_A_RUN["after_crs"]]
    before_nodata: Annotated[NoData, _OF_A_RUN["before_nodata"]]
    after_nodata: Annotated[NoData, _OF_A_RUN["after_nodata"]]
