"""Joins files that hold one band each into one colour raster."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405: it only writes

from rasterio.dtypes import dtype_rev, typename_fwd

from changecap.errors import RasterError
from changecap.imagery.delivery.listing import COLOURS, Raster
from changecap.imagery.rasters import open_raster

_BAND = re.compile(
    r"(?<![a-z])(?:(?:band|b)[_ -]?0*(?P<number>\d{1,2})(?!\d)"
    r"|(?P<colour>red|green|blue|grn|blu|r|g|b)(?![a-z0-9]))",
    re.IGNORECASE,
)
_SENSORS = (
    (r"L[TE]0?[457]", (3, 2, 1)),  # Landsat 4 to 7
    (r"L[CO]0?[89]|S2[A-D]|T\d\d[A-Z]{3}_|HLS|sentinel", (4, 3, 2)),
)


def _band_numbers(names: dict[str, Raster], wanted: Sequence[int] | None) -> Sequence[int]:
    """Of red, green and blue, among files that are told apart by a number."""
    name = next(iter(names.values())).name
    if wanted:
        return list(wanted) * (3 // len(wanted))
    for pattern, numbers in _SENSORS:
        if re.search(f"(?<![a-z])({pattern})", name, re.IGNORECASE):
            return numbers
    # Of the sensors that number blue as 1, none is delivered without it or has a ninth band.
    if "1" not in names or max(map(int, names)) > 8:
        return (4, 3, 2)
    raise RasterError(
        f"{name} is one of {len(names)} files with a band each, and their names do not say which "
        "are red, green and blue. Give those three numbers with --bands, for instance 3,2,1."
    )


def _stacked(bands: Sequence[Raster]) -> Raster:
    place = bands[0].placement
    root = Element("VRTDataset", rasterXSize=str(place.width), rasterYSize=str(place.height))
    SubElement(root, "GeoTransform").text = ",".join(map(repr, place.transform.to_gdal()))
    for colour, raster in zip(COLOURS, bands, strict=True):
        band = SubElement(root, "VRTRasterBand", dataType=typename_fwd[dtype_rev[raster.dtype]])
        with open_raster(raster.path) as dataset:
            facts = {
                "ColorInterp": colour,
                "NoDataValue": dataset.nodata,
                "Scale": dataset.scales[0],
                "Offset": dataset.offsets[0],
            }
        for tag, value in facts.items():
            if value is not None:
                SubElement(band, tag).text = str(value)
        SubElement(SubElement(band, "SimpleSource"), "SourceFilename").text = raster.path
    return replace(
        bands[0],
        path=tostring(root, "unicode"),
        names=tuple(raster.name for raster in bands),
        count=3,
        files=tuple(file for raster in bands for file in raster.files),
    )


def join_band_files(rasters: Sequence[Raster], wanted: Sequence[int] | None) -> list[Raster]:
    """Each set of red, green and blue becomes one raster. The others are returned as they are."""
    sets: defaultdict[object, dict[str, Raster]] = defaultdict(dict)
    for raster in (raster for raster in rasters if raster.count == 1):
        kind, bands_named = (raster.placement, raster.dtype), list(_BAND.finditer(raster.name))
        if raster.colour and not any(found["colour"] for found in bands_named):
            flight = (os.path.dirname(raster.name), frozenset(raster.years))
            sets[kind, flight][raster.colour[0]] = raster
            continue
        for found in bands_named:  # any of them may be the band: "Green Bay/b/sheet_r.tif"
            rest = (raster.name[: found.start()].lower(), raster.name[found.end() :].lower())
            band = found["number"] or found["colour"][0].lower()
            sets[kind, rest, band.isdigit()][band] = raster
    joined = []
    for bands in sets.values():
        numbered = next(iter(bands)).isdigit()
        if len(bands) < (2 if wanted else 3):
            continue
        keys = [str(number) for number in _band_numbers(bands, wanted)] if numbered else "rgb"
        if all(key in bands for key in keys):
            joined.append(_stacked([bands[key] for key in keys]))
    used = {name for raster in joined for name in raster.names}
    return joined + [raster for raster in rasters if raster.name not in used]
