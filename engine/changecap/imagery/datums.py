"""Warns where PROJ, for want of a grid, moves coordinates between datums only roughly."""

from __future__ import annotations

import math
import warnings

import shapely
from pyproj.datadir import get_user_data_dir
from pyproj.transformer import AreaOfInterest, TransformerGroup

from changecap.imagery.projection import WGS84, crs_name, parse_crs, project

_HARMLESS_M = 1.5  # three of the model's pixels
_SAME_DATUM_M = 4  # what EPSG allows datums that are used as one, such as NAD83 and WGS 84


def datum_warning(source: str | None, target: str | None, ground: shapely.Geometry) -> str:
    """Empty where the shift is exact enough on `ground`, a shape in `target`."""
    if not source or not target or ground.is_empty:
        return ""
    old, new = (parse_crs(crs).geodetic_crs for crs in (source, target))
    if old is None or new is None or old.equals(new, ignore_axis_order=True):
        return ""
    centre = ground.envelope.centroid
    lon, lat = map(float, project(centre.x, centre.y, target, WGS84))
    if not math.isfinite(lon + lat):
        return ""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pyproj's own word on the missing grid
        ways = TransformerGroup(
            parse_crs(source),
            parse_crs(target),
            area_of_interest=AreaOfInterest(lon, lat, lon, lat),
        )
    known = [way.accuracy for way in ways.transformers if way.accuracy >= 0]
    error = min(known, default=math.inf)
    axes = [crs.ellipsoid.semi_major_metre for crs in (old, new) if crs.ellipsoid]
    modern = max(axes) - min(axes) < 1  # both on GRS 80 or WGS 84, hence centred on the Earth
    if error <= _HARMLESS_M or (modern and (error <= _SAME_DATUM_M or not known)):
        return ""
    better = [way for way in ways.unavailable_operations if 0 <= way.accuracy < error]
    grids = [grid.short_name for way in better[:1] for grid in way.grids if not grid.available]
    shift = f"The datum shift from {crs_name(source)} to {crs_name(target)}"
    amount = f"{error:g} m" if known else "tens of metres or more"
    if grids:
        return (
            f"{shift} lacks its grid ({', '.join(grids)}), so positions may be off by {amount}. "
            f"Put the grid in {get_user_data_dir()}, or reproject the data to one CRS with a "
            "program that has it."
        )
    if not known:
        return (
            f"{shift} is not known here, so positions may be off by {amount}. Check the CRSs, or "
            "reproject the data to one CRS first."
        )
    return ""
