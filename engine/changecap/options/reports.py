"""The options of `report`."""

from collections.abc import Sequence
from typing import Annotated, Optional, TypedDict, Union

from .option import Option, PathLike
from .runs import OVERWRITE

ORDERS = ("score", "area", "zone")
Names = Union[str, Sequence[str]]  # a list, or A,B


def _text(label: str, help: str, metavar: Optional[str] = None) -> Option:
    return Option("text", label, help, "", metavar)


def _flag(label: str, help: str) -> Option:
    return Option("flag", label, help, False)


def _choice(label: str, help: str, *choices: str) -> Option:
    return Option("choice", label, help, choices[0], choices=choices)


def _file(label: str, help: str) -> Option:
    return Option("shapes", label, help, None, "FILE")


def _date(date: str) -> Option:
    return _text(f"Date of the {date} image", f"When the {date} image was taken.", "TEXT")


def _crs(what: str) -> Option:
    help = f"The CRS of the {what}, where the file names none or a wrong one."
    return Option("crs", f"CRS of the {what}", help, "", "CODE")


def _permit_field(what: str) -> Option:
    help = f"The field with a permit's {what}; otherwise guessed."
    return _text(f"Permit {what} field", help, "FIELD")


def _cover(label: str, verb: str, example: str) -> Option:
    return _text(label, f"Only what {verb} one of these classes, such as {example}.", "A,B")


def _moved(date: str) -> Option:
    help = f"Where the {date} image is now, if it has moved."
    return Option("raster", f"The {date} image", help, metavar="RASTER")


_MIN_SCORE = Option(
    "number", "Minimum score", "Leave out what scores less.", 0, "P", minimum=0, maximum=1
)
_MAX_CARDS = Option("integer", "Most cards", "Cards in HTML and PDF.", 500, "N", minimum=0)
_PAPER = Option(
    "choice", "Paper", "By default Letter with US units, else A4.", choices=("a4", "letter")
)
_ZONE_KIND = _choice(
    "Kind of polygons",
    "A permit point accounts for all of its parcel, but not for all of a zone such as a ward.",
    "auto",
    "parcel",
    "zone",
)
_DATE_ORDER = _choice(
    "Order in dates", "Whether 01/02/2024 has the day or the month first.", "auto", "dmy", "mdy"
)
_REACH = Option(
    "number", "Permit reach", "The reach of a permit point on no parcel.", 10, "METRES", minimum=0
)
_SINCE = _text("Permits issued from", "By default two years before the first image.", "YYYY-MM-DD")


class ReportKeywords(TypedDict, total=False):
    overwrite: Annotated[bool, OVERWRITE]
    title: Annotated[str, Option("text", "Title", "The report's title.", "Change report")]
    author: Annotated[str, _text("Author", "Who it is from.")]
    before_date: Annotated[str, _date("before")]
    after_date: Annotated[str, _date("after")]
    units: Annotated[str, _choice("Units", "m² or sq ft.", "metric", "us")]
    paper: Annotated[Optional[str], _PAPER]
    min_score: Annotated[float, _MIN_SCORE]
    accepted_only: Annotated[
        bool, _flag("Accepted only", "Leave out what no reviewer vouched for.")
    ]
    buildings_only: Annotated[
        bool, _flag("Buildings only", "Leave out all but buildings and new pools.")
    ]
    cover_before: Annotated[Names, _cover("Cover before", "was", "trees,vegetation")]
    cover_after: Annotated[Names, _cover("Cover after", "became", "building,paved")]
    max_cards: Annotated[int, _MAX_CARDS]
    sort: Annotated[str, _choice("Sort by", "The order of cards and rows.", *ORDERS)]
    zones: Annotated[
        Optional[PathLike],
        _file("Parcels", "Sum change by these parcels, wards or other polygons."),
    ]
    zone_field: Annotated[
        str, _text("Parcel number field", "The field that names a zone; otherwise guessed.", "NAME")
    ]
    zone_columns: Annotated[
        Names, _text("Parcel fields to show", "Fields to carry through, such as the owner.", "A,B")
    ]
    zone_kind: Annotated[str, _ZONE_KIND]
    zones_crs: Annotated[str, _crs("parcels")]
    per_zone: Annotated[bool, _flag("One card for each parcel", "A card and a row for each zone.")]
    known: Annotated[
        Optional[PathLike], _file("Permits", "Permits: points, polygons, or a CSV or XLSX table.")
    ]
    known_key: Annotated[
        str,
        _text("Permit's parcel field", "The permits' field that matches --zone-field.", "FIELD"),
    ]
    known_type_field: Annotated[str, _permit_field("type")]
    known_types: Annotated[
        Names, _text("Permit types that count", "The types that count; otherwise all.", "A,B")
    ]
    known_date_field: Annotated[str, _permit_field("date")]
    known_since: Annotated[str, _SINCE]
    known_until: Annotated[
        str, _text("Permits issued up to", "By default the last image's date.", "YYYY-MM-DD")
    ]
    known_date_order: Annotated[str, _DATE_ORDER]
    known_crs: Annotated[str, _crs("permits")]
    known_distance: Annotated[float, _REACH]
    hide_known: Annotated[bool, _flag("Hide what is permitted", "List only what has no permit.")]
    register: Annotated[
        Optional[PathLike],
        _file("Building register", "Your own building outlines, to compare with."),
    ]
    register_crs: Annotated[str, _crs("register")]
    encoding: Annotated[
        str,
        _text("Encoding", "Of tables and Shapefiles that are not UTF-8, such as cp1251.", "NAME"),
    ]
    before: Annotated[Optional[PathLike], _moved("before")]
    after: Annotated[Optional[PathLike], _moved("after")]
