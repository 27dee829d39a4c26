"""The options of `report`."""

from collections.abc import Sequence
from typing import Annotated, Optional, TypedDict, Union

from .option import Option, PathLike
from .runs import OVERWRITE

ORDERS = ("score", "area", "zone")
Names = Union[str, Sequence[str]]  # a list, or A,B
NO_COLUMN = "none"
# The roles of a permit table's columns, each with the option that fills it.
ROLES = {
    "number": "known_number_field",
    "parcel": "known_key",
    "address": "known_address_field",
    "place": "known_place_field",
    "type": "known_type_field",
    "date": "known_date_field",
    "status": "known_status_field",
}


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


def _permit_field(role: str, what: str, metavar: str = "FIELD") -> Option:
    help = f"The field with a permit's {what}, or `none`; otherwise guessed."
    return _text(f"Permit {role} field", help, metavar)


def _where(label: str, rows: str, example: str) -> Option:
    return _text(label, f"Only the {rows} that pass this filter, such as {example}.", "SQL")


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
    "Order in dates", "The order of day, month and year in 01-02-24.", "auto", "dmy", "mdy", "ymd"
)
_KEY = _text(
    "Permit's parcel field",
    "The permits' field that matches --zone-field, or several as A,B, or `none`.",
    "A,B,C",
)
_STATUSES = _text(
    "Statuses that count",
    "The statuses that count; otherwise all but refused, withdrawn, void and pending ones.",
    "A,B",
)
_CHOICES = Option(
    "file", "Saved choices", "Take the options that are not given from this file.", None, "FILE"
)
_SAVE_CHOICES = Option(
    "file", "Save the choices as", "Keep these options, but for the dates, in a file.", None, "FILE"
)
_REACH = Option(
    "number", "Permit reach", "The reach of a permit point on no parcel.", 10, "METRES", minimum=0
)
_SINCE = _text("Permits issued from", "By default two years before the first image.", "YYYY-MM-DD")


class ReportKeywords(TypedDict, total=False):
    overwrite: Annotated[bool, OVERWRITE]
    choices: Annotated[Optional[PathLike], _CHOICES]
    save_choices: Annotated[Optional[PathLike], _SAVE_CHOICES]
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
        str,
        _text("Number or name field", "The field that names a zone; otherwise guessed.", "NAME"),
    ]
    zone_address_field: Annotated[
        str, _text("Parcel address field", "The field with its address; otherwise guessed.", "NAME")
    ]
    zones_where: Annotated[str, _where("Parcel filter", "zones", "TYPE <> 'road'")]
    zone_columns: Annotated[
        Names, _text("Parcel fields to show", "Fields to carry through, such as the owner.", "A,B")
    ]
    zone_kind: Annotated[str, _ZONE_KIND]
    zones_crs: Annotated[str, _crs("parcels")]
    per_zone: Annotated[bool, _flag("One card for each parcel", "A card and a row for each zone.")]
    known: Annotated[
        Optional[PathLike], _file("Permits", "Permits: points, polygons, or a CSV or XLSX table.")
    ]
    known_where: Annotated[str, _where("Permit filter", "permits", "Value > 5000")]
    known_number_field: Annotated[str, _permit_field("number", "own number")]
    known_key: Annotated[Names, _KEY]
    known_address_field: Annotated[Names, _permit_field("address", "street address")]
    known_place_field: Annotated[Names, _permit_field("place", "coordinates (or two)", "X,Y")]
    known_status_field: Annotated[str, _permit_field("status", "status")]
    known_statuses: Annotated[Names, _STATUSES]
    known_type_field: Annotated[str, _permit_field("type", "kind of work")]
    known_types: Annotated[
        Names, _text("Permit types that count", "The types that count; otherwise all.", "A,B")
    ]
    known_date_field: Annotated[str, _permit_field("date", "date of issue")]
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
    register_where: Annotated[str, _where("Register filter", "buildings", "status = 'standing'")]
    register_crs: Annotated[str, _crs("register")]
    encoding: Annotated[
        str,
        _text("Encoding", "Of tables and Shapefiles that are not UTF-8, such as cp1251.", "NAME"),
    ]
    before: Annotated[Optional[PathLike], _moved("before")]
    after: Annotated[Optional[PathLike], _moved("after")]
