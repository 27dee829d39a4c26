"""What an outline is called in the list, and the units of its area."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProject, QgsUnitTypes

from ..common import tr
from ..parcel_choice import suggested_options
from ..result_format import Row, cover_words, units


def kind_titles(task: str) -> dict[str, str]:
    if task == "reconcile":
        return {
            "appeared": tr("Not in the register"),
            "removed": tr("Gone"),
            "altered": tr("Extended"),
        }
    return {"appeared": tr("Appeared"), "removed": tr("Removed"), "altered": tr("Altered")}


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _ground_title(row: Row) -> str:
    """What it became comes first, since a narrow list cuts off the end."""
    before, after = row["cover_before"], row["cover_after"]
    if cover_words.is_pool(row):
        return tr("New pool") if cover_words.is_new_pool(row) else tr("Pool removed")
    title = capitalised(cover_words.class_name(after)) if after else tr("Ground")
    return tr("{0}, was {1}").format(title, cover_words.class_name(before)) if before else title


def shape_title(task: str, layer: str, row: Row) -> str:
    if layer == "ground":
        what = _ground_title(row)
    elif layer == "changes":
        titles = kind_titles(task)
        what = titles.get(row["kind"], titles["altered"])
    else:
        what = tr("Building")
    return f"{what} {row['first_seen']}" if row.get("first_seen") else what


def chosen_units(result: Path | None) -> units.Units:
    """Those chosen for the report, or else those in which the project measures areas."""
    area = QgsUnitTypes.AreaUnit
    in_feet = QgsProject.instance().areaUnits() in (area.AreaSquareFeet, area.AreaAcres)
    chosen = suggested_options(result).get("units") if result else None
    return units.UNITS[chosen or ("us" if in_feet else "metric")]
