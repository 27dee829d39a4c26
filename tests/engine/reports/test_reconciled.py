"""Reports on one image against a register."""

import re

import pytest

import changecap
from changecap.reports.frames import PLAN, RECORDED
from tests import village
from tests.helpers import pixel_box
from tests.town import write_table, write_vector


@pytest.fixture(scope="module")
def reconciled(tmp_path_factory, stand_in):
    folder = tmp_path_factory.mktemp("village")
    output = folder / "village.gpkg"
    changecap.reconcile(*village.write_village(folder), output, model=stand_in, scenes="none")
    return output


def test_each_building_is_listed_with_the_register_s_id(town, reconciled):
    town.result = reconciled
    listed = {(row["What changed"], row["Register id"]) for row in town.sheets()["List"]}
    assert listed == {
        ("1 building not in the register", None),
        ("1 unrecorded extension", village.id_of(village.EXTENDED)),
        *(("1 recorded building gone", village.id_of(box)) for box in village.GONE),
    }
    assert town.written.sites == 5
    assert town.written.headline.startswith("2 buildings not in the register (")


def test_the_register_stands_where_the_first_picture_would(town, reconciled):
    town.result = reconciled
    first, second, *rest = town.pages(after_date="2024")
    assert "The image of 2024 against the register buildings.gpkg" in first
    assert "Differences from the register" in second
    assert "cannot tell: " in " ".join(rest)
    page = town.write("html").read_text("utf-8")
    card = next(card for card in page.split("<article")[1:] if "Recorded building" in card)
    plan, image = re.findall(r"<figure>(.*?)</figure>", card, re.DOTALL)[:2]
    assert "<figcaption>Register" in plan and f'fill="{PLAN.colour}"' in plan
    assert "<figcaption>Image" in image and f'stroke="{RECORDED.colour}"' in image


def test_parcels_and_permits_work_on_it(town, reconciled):
    town.result = reconciled
    lots = [pixel_box(*box).buffer(8) for box in village.UNRECORDED]
    zones = write_vector(town.folder / "lots.gpkg", lots, PIN=["A1", "A2"])
    known = write_table(town.folder / "p.csv", [["PIN", "Permit"], ["A1", "B-7"]])
    found = town.by_parcel(zones=zones, known=known, hide_known=True)
    assert sorted(found) == ["", "A2"] and found["A2"]["before_image"] == "buildings.gpkg"
    assert re.fullmatch(r"1 building not in the register, .*, no permit", found["A2"]["summary"])
