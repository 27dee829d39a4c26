import csv
import shutil

import numpy as np
import openpyxl
import pyogrio.raw
import pypdf
import pytest
import shapely

import changecap
from tests.helpers import CRS
from tests.town import RULES, write_town


class Town:
    """A copy of the town's result to review, and ways to read reports of it."""

    def __init__(self, source, folder):
        self.folder, self.source = folder, source
        for name in ("town.gpkg", "town.heatmap.tif", "parcels.gpkg", "permits.csv"):
            shutil.copy(source / name, folder)
        self.result = folder / "town.gpkg"
        self.parcels = {"zones": folder / "parcels.gpkg", "zone_field": "PIN", "per_zone": True}
        self.job = self.parcels | {"known": folder / "permits.csv"} | RULES

    def draw(self, layer, shape, **fields):
        """As QGIS's own digitizing tools would."""
        columns = [np.array([value], object) for value in fields.values()]
        wkb = shapely.to_wkb([shapely.MultiPolygon([shape])])
        kind = {"geometry_type": "MultiPolygon", "crs": CRS}
        pyogrio.raw.write(self.result, wkb, columns, list(fields), layer=layer, append=True, **kind)

    def write(self, suffix, **options):
        output = self.folder / f"report.{suffix}"
        self.written = changecap.report(self.result, output, overwrite=True, **options)
        self.warnings = " ".join(self.written.warnings)
        return output

    def rows(self, **options):
        with self.write("csv", **options).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def by_parcel(self, **options):
        return {row["zone_id"]: row for row in self.rows(**self.parcels | options)}

    def unpermitted(self, **options):
        return sorted(self.by_parcel(**self.job | {"hide_known": True} | options))

    def sheets(self, **options):
        book = openpyxl.load_workbook(self.write("xlsx", **options))
        tables = {sheet.title: list(sheet.values) for sheet in book}
        return {
            name: [dict(zip(header, row, strict=True)) for row in rest]
            for name, (header, *rest) in tables.items()
        }

    def pages(self, **options):
        pages = pypdf.PdfReader(self.write("pdf", **options)).pages
        return [" ".join(page.extract_text().split()) for page in pages]


@pytest.fixture(scope="session")
def clean_town(tmp_path_factory, stand_in):
    return write_town(tmp_path_factory.mktemp("town"), stand_in)


@pytest.fixture
def town(clean_town, tmp_path):
    return Town(clean_town, tmp_path)
