"""One image of a village, and a register that is out of date in known ways."""

import numpy as np
import shapely.affinity

from tests.helpers import pixel_box, write_raster
from tests.stand_in import COLOURS
from tests.town import write_vector

# Left, top, right and bottom, in pixels of 0.5 m.
HOUSES = [(x, y, x + 26, y + 22) for y in (30, 440) for x in range(30, 740, 70)]
TERRACE = [(x, 120, x + 12, 144) for x in range(220, 292, 12)]  # one roof, over a seam
CHURCH = (600, 230, 650, 290)
UNRECORDED = [(100, 120, 128, 144), (498, 244, 526, 268)]  # the second lies in four tiles
EXTENDED, EXTENSION = (380, 120, 410, 144), (386, 144, 404, 162)
GONE = [(100, 330, 128, 354), TERRACE[2]]
UNDER_TREES, WOOD = (300, 330, 326, 352), (270, 300, 360, 380)
SHED = (420, 330, 426, 336)  # gone, but of 9 m²
RECORDED = [*HOUSES, *TERRACE, CHURCH, EXTENDED, GONE[0], UNDER_TREES, SHED]


def id_of(box):
    return f"{RECORDED.index(box) * 7 + 100:06d}"


def draw(roofs, size=(512, 768)):
    picture = np.random.default_rng(0).normal(COLOURS["vegetation"], 2, (*size, 3))
    picture[WOOD[1] : WOOD[3], WOOD[0] : WOOD[2]] = COLOURS["trees"]
    for left, top, right, bottom in roofs:
        picture[top - 2 : bottom + 2, left - 2 : right + 2] = COLOURS["building"]  # with eaves
    return picture.astype(np.uint8)


def picture():
    standing = [box for box in RECORDED if box not in (*GONE, UNDER_TREES, SHED)]
    return draw([*standing, *UNRECORDED, EXTENSION])


def footprints(boxes=RECORDED, off_m=(1.5, -1.5)):
    return [shapely.affinity.translate(pixel_box(*box), *off_m) for box in boxes]


def write_village(folder):
    """The image and the register."""
    columns = {"PARCEL_ID": [str(n) for n in range(len(RECORDED))]}
    columns["BLDG_ID"] = list(map(id_of, RECORDED))
    return (
        write_raster(folder / "village.tif", picture()),
        write_vector(folder / "buildings.gpkg", footprints(), **columns),
    )
