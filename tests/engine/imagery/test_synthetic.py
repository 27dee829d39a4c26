import csv
import json
import shutil
from pathlib import Path

import numpy as np
import rasterio
from rasterio.features import geometry_mask

from changecap.imagery.synthetic import parcel_options, write_demo
from tests.helpers import TRANSFORM


def test_the_demo_replaces_an_older_one_and_two_of_its_changed_parcels_lack_a_permit(
    pair, tmp_path
):
    for path in pair:
        shutil.copy(path, tmp_path)
    images = write_demo(tmp_path)
    with rasterio.open(images[0]) as before, rasterio.open(images[1]) as after:
        changed = abs(after.read().astype(int) - before.read())[2] > 30
    options = parcel_options(tmp_path)
    built_on = set()
    for parcel in json.loads(Path(options["zones"]).read_text())["features"]:
        inside = geometry_mask([parcel["geometry"]], changed.shape, TRANSFORM, invert=True)
        if np.count_nonzero(changed & inside) > 180:  # 45 m²
            built_on.add(parcel["properties"]["parcel"])
    rows = csv.DictReader(Path(options["known"]).read_text().splitlines())
    permitted = {row["parcel"] for row in rows}
    assert permitted < built_on and built_on - permitted == {"N-10", "M-08"}  # a house, a pool
    written = images[0].stat().st_mtime_ns
    assert write_demo(tmp_path)[0].stat().st_mtime_ns == written
