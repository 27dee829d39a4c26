"""The options of `report`."""

from typing import Annotated, Optional, TypedDict

from .option import Option, PathLike
from .runs import OVERWRITE

ORDERS = ("score", "area", "zone")


def _date(date: str) -> Option:
    help = f"When the {date} image was taken."
    return Option("text", f"Date of the {date} image", help, "", "TEXT")


def _moved(date: str) -> Option:
    help = f"Where the {date} image is now, if it has moved."
    return Option("raster", f"The {date} image", help, metavar="RASTER")


class ReportKeywords(TypedDict, total=False):
    overwrite: Annotated[bool, OVERWRITE]
    title: Annotated[str, Option("text", "Title", "The report's title.", "Change report")]
    author: Annotated[str, Option("text", "Author", "Who it is from.", "")]
    before_date: Annotated[str, _date("before")]
    after_date: Annotated[str, _date("after")]
    min_score: Annotated[
        float,
        Option(
            "number",
            "Least score",
            "Leave out tiles that score less.",
            0,
            "P",
            minimum=0,
            maximum=1,
        ),
    ]
    accepted_only: Annotated[
        bool, Option("flag", "Accepted only", "Leave out what no reviewer vouched for.", False)
    ]
    max_cards: Annotated[
        int, Option("integer", "Most cards", "Cards in HTML and PDF.", 500, "N", minimum=0)
    ]
    sort: Annotated[str, Option("choice", "Order", "The cards' order.", "score", choices=ORDERS)]
    zones: Annotated[
        Optional[PathLike],
        Option(
            "shapes", "Zones", "Sum change by these parcels, wards or other polygons.", None, "FILE"
        ),
    ]
    zone_field: Annotated[
        str,
        Option("text", "Zone field", "The field that names a zone; otherwise guessed.", "", "NAME"),
    ]
    per_zone: Annotated[bool, Option("flag", "One card a zone", "One card for each zone.", False)]
    known: Annotated[
        Optional[PathLike],
        Option(
            "shapes", "Permits", "Permit points or polygons that account for change.", None, "FILE"
        ),
    ]
    known_distance: Annotated[
        float,
        Option("number", "Permit reach", "The reach of a permit point.", 10, "METRES", minimum=0),
    ]
    hide_known: Annotated[
        bool,
        Option("flag", "Hide what is permitted", "List only what is not accounted for.", False),
    ]
    before: Annotated[Optional[PathLike], _moved("before")]
    after: Annotated[Optional[PathLike], _moved("after")]
