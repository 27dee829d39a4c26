"""Results that earlier releases wrote. Add a file for each new version, and never alter one."""

import csv
import shutil

import changecap
from tests.helpers import ROOT


def test_format_1_opens_with_its_reviews(tmp_path):
    stored = shutil.copy(ROOT / "tests" / "data" / "format-1.gpkg", tmp_path)
    with open(changecap.report(stored, tmp_path / "r.csv").output, encoding="utf-8-sig") as file:
        (site,) = csv.DictReader(file)
    assert (site["caption"], site["review_note"]) == ("two farms went", "año")
    assert (site["review"], site["footprints"]) == ("accepted", "1")
