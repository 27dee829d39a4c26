"""Which of a parcel layer's fields is its id, and which its address."""

from __future__ import annotations

import re

from changecap.reports.options import ReportOptions
from changecap.vectors.stored import Columns, Features, FieldFilter
from changecap.vectors.tables import addresses, cells

_PARCEL_ID = re.compile(
    r"(tax|assessors?)?(parcel|parcelle|parcela|perceel|flurstuck|lot|prop|property|account|acct)"
    r"(id|no|nr|num|number|pin|key|code)?"
    r"|apn|ain|pin|pid|pidn|parid|bbl|folio|taxid|maplot|uprn|refcat|idu|egrid"
)
_DISTRICT = re.compile(r"ward|district|precinct|tract|neighbou?rhood|township|county|borough")
_PLAIN_IDS = "name id code text".split()  # `Text` is the label inside a DXF outline
_MEASURE = re.compile(r"area|acre|len|perim|value|price|owner|^shape")
_ADDRESS = re.compile(r"situs|addr|adres|direccion|indirizzo|endereco|anschrift")
_NOT_THE_PLACE = re.compile(r"mail|own|city|zip|state|id$|num$|no$")
# Real parcel layers repeat a few numbers, for parcels that a road cuts in two.
_MOSTLY_DISTINCT = 0.9


def is_parcel_id(name: str) -> bool:
    return bool(_PARCEL_ID.fullmatch(cells.folded(name)))


def kind_named(id_field: str) -> str:
    if is_parcel_id(id_field):
        return "parcel"
    return "zone" if _DISTRICT.search(cells.folded(id_field)) else ""


def district_noun(id_field: str) -> str:
    """What to call zones that are no parcels."""
    found = _DISTRICT.search(cells.folded(id_field))
    return found[0] if found and found[0] != "county" else "zone"  # whose plural takes no plain s


def _is_named_address(name: str) -> bool:
    folded = cells.folded(name)
    return bool(_ADDRESS.search(folded)) and not _NOT_THE_PLACE.search(folded)


def address_field(columns: Columns) -> str:
    """The place's address, which is not its owner's. Values tell among fields of like names."""

    def share(name: str) -> float:
        return cells.share(addresses.names_a_street, cells.sample(columns[name], 50))

    if named := list(filter(_is_named_address, columns)):
        return max(named, key=lambda name: share(name) >= 0.5)
    others = (name for name in columns if not _NOT_THE_PLACE.search(cells.folded(name)))
    return next((name for name in others if share(name) >= 0.5), "")


def wanted(options: ReportOptions) -> FieldFilter:
    """A county's layer has dozens of fields; all are read only to guess among them."""
    given = (options.zone_field, options.zone_address_field)
    parts = (name for names in given for name in cells.listed(names))
    named = {cells.folded(name) for name in (*given, *parts, *options.zone_columns)}
    return lambda name: (
        not options.zone_field or cells.folded(name) in named or _is_named_address(name)
    )


def _distinct_share(column: list[str]) -> float:
    filled = list(filter(None, column))
    return len(set(filled)) / len(filled) if 2 * len(filled) >= len(column) else 0.0


def _guess(features: Features) -> str:
    fields = list(features.columns)
    likely = [
        *cells.named(fields, ["zoneid"]),
        *filter(is_parcel_id, fields),
        *(name for name in fields if kind_named(name) and "county" not in name.lower()),
        *cells.named(fields, _PLAIN_IDS),
    ]
    others = [name for name in fields if not _MEASURE.search(cells.folded(name))]
    for names, share in ((likely, _MOSTLY_DISTINCT), (others, 1)):
        for name in names:
            if _distinct_share(features.columns[name]) >= share:
                return name
    return ""


def id_fields(features: Features, given: str, warnings: list[str]) -> tuple[str, ...]:
    """One, several that make the id together, or none. A guess is announced in `warnings`."""
    if given:
        return features.fields(given)
    if guess := _guess(features):
        warnings.append(
            f"The field {guess} was taken as the id in {features.file}. "
            "Name another with --zone-field."
        )
    else:
        warnings.append(
            f"No field of {features.file} tells its polygons apart, so they are numbered by row. "
            "Name one with --zone-field; polygons of one name are then one zone."
        )
    return (guess,) if guess else ()
