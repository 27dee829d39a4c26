"""Keeps another program's PROJ_LIB or PROJ_DATA from replacing the database that GDAL needs.

PostGIS, OSGeo4W and conda set them for their own PROJ. With a database of another version GDAL
reads every EPSG code as a local CRS in metres, and says so only in its log.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

import rasterio
from rasterio.env import PROJDataFinder, set_proj_data_search_path
from rasterio.errors import CRSError

from changecap.errors import RasterError

_VARIABLES = ("PROJ_DATA", "PROJ_LIB")


def use_own_proj_data() -> None:
    """The variables are changed, since rasterio keeps rereading them, but only if they break it."""
    foreign = [name for name in _VARIABLES if name in os.environ]
    try:
        if foreign:
            check_proj_data()
    except RasterError:
        conda = (Path(sys.prefix, "share", "proj"), Path(sys.prefix, "Library", "share", "proj"))
        for folder in filter(None, (PROJDataFinder().search_wheel(), *conda)):
            if Path(folder, "proj.db").is_file():
                os.environ.update(dict.fromkeys(foreign, str(folder)))
                set_proj_data_search_path(str(folder))
                return


def check_proj_data() -> None:
    """Call it before believing GDAL that a CRS is a local one."""
    try:
        rasterio.CRS.from_epsg(2277)
    except CRSError as error:
        raise RasterError(
            f"GDAL cannot read its list of CRSs ({error}). Unset {' and '.join(_VARIABLES)}, "
            "or reinstall ChangeCap."
        ) from error
