"""A street of 24 parcels with known houses and permits, for the tests of reports."""

import csv

import numpy as np
import pyogrio.raw
import shapely

import changecap
from changecap.imagery.projection import WGS84, project
from tests.helpers import CRS, pixel_box, write_raster

# In pixels of 0.5 m. Parcels are 64 wide and 128 deep, twelve to a row.
BUILT = {
    "permitted": (16, 32, 48, 64),
    "fence permit": (80, 32, 112, 64),
    "old permit": (144, 32, 176, 64),
    "no permit": (208, 32, 240, 72),
    "2 m over the line": (292, 32, 324, 64),
    "terrace on two parcels": (416, 32, 480, 64),
}
REMOVED = (528, 160, 560, 192)
PINS = [f"{number:05d}" for number in range(24)]
LOTS = [pixel_box(x, y, x + 64, y + 128) for y in (0, 128) for x in range(0, 768, 64)]
CHANGED = ["00000", "00001", "00002", "00003", "00004", "00006", "00007", "00020"]
UNPERMITTED = ["00001", "00002", "00003", "00004", "00007", "00020"]
RULES = {"known_types": "New house", "known_since": "2016-01-01"}
HEADER = ["Parcel", "Type", "Issued", "Latitude", "Longitude"]


def _permit(pin, kind, issued, lot):
    # At the back of the garden, out of any house's reach.
    lon, lat = project(lot.centroid.x, lot.bounds[1] + 2, CRS, WGS84)
    return [pin, kind, issued, round(float(lat), 7), round(float(lon), 7)]


PERMITS = [
    _permit("00000", "New house", "03/14/2021", LOTS[0]),
    _permit("00001", "Fence", "05/20/2021", LOTS[1]),
    _permit("00002", "New house", "06/30/2009", LOTS[2]),
    _permit("00006", "New house", "01/02/2021", LOTS[6]),
    _permit("00010", "New house", "04/15/2021", LOTS[10]),  # nothing was built
    _permit("99999", "New house", "04/16/2021", pixel_box(2000, 0, 2064, 128)),  # another street
]


def picture(*roofs):
    image = np.random.default_rng(0).integers(70, 90, (256, 768, 3), np.uint8)
    for left, top, right, bottom in roofs:
        image[top:bottom, left:right] = 200
    return image


def write_table(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_vector(path, shapes, crs=CRS, **columns):
    fields = [np.array(column, object) for column in columns.values()]
    wkb = shapely.to_wkb(shapes)
    pyogrio.raw.write(path, wkb, fields, list(columns), geometry_type=shapes[0].geom_type, crs=crs)
    return path


def write_parcels(path, **columns):
    addresses = [f"{number + 1} Cañon Rd" for number in range(24)]
    usual = {"COUNTY": ["Travis"] * 24, "PIN": PINS, "OWNER": [f"Owner {n}" for n in range(24)]}
    return write_vector(path, LOTS, **usual | {"ADDRESS": addresses} | columns)


def write_town(folder, model):
    """Leaves town.gpkg (the result), parcels.gpkg and permits.csv in `folder`."""
    before = write_raster(folder / "before.tif", picture(REMOVED))
    after = write_raster(folder / "after.tif", picture(*BUILT.values()))
    changecap.caption(before, after, folder / "town.gpkg", model=model, scenes="none", device="cpu")
    write_parcels(folder / "parcels.gpkg")
    write_table(folder / "permits.csv", [HEADER, *PERMITS])
    return folder
