"""`evaluate` on drawn datasets, where the stand-in model's right and wrong answers are known."""

import csv

import cv2
import numpy as np
import pytest

import changecap
from changecap.errors import InputError
from changecap.inference.beam_search import Caption
from changecap.inference.captioners import Prediction
from changecap.training.evaluation import erasing
from changecap.training.evaluation.grounding import against_masks
from changecap.training.evaluation.outlines import Found
from tests.helpers import DATA, ROOT, needs_data
from tests.stand_in import COLOURS, write_format_1_stand_in

HEADER = "dataset,split,file,x,y,cover,sample"
UNSEEN = (108, 148, 68)  # what the stand-in takes for the grass around it


def write_dataset(folder, marked, unmarked=(), side=256, pixel_m=0.5):
    """One picture, `a`, of (class or colour, cells) on grass."""
    folder.mkdir()
    image, mask = np.full((side, side, 3), UNSEEN, np.uint8), np.zeros((side, side), np.uint8)
    for colour, cells in (*marked, *unmarked):
        image[cells] = COLOURS.get(colour, colour)
    for _, cells in marked:
        mask[cells] = 1
    cv2.imwrite(str(folder / "a.tif"), image[..., ::-1])
    cv2.imwrite(str(folder / "a.png"), mask)
    (folder / "index.csv").write_text(f"file,split,pixel_m\na,test,{pixel_m}\n")
    return folder


@pytest.fixture(autouse=True)
def one_camera(monkeypatch):
    """The stand-in would take another light for change. Nor is METEOR's Java worth starting."""
    monkeypatch.setattr(erasing, "other_camera", lambda image, *_: image)
    monkeypatch.setattr("shutil.which", lambda _: None)


def counts(rate):
    return rate["count"], rate["of"]


def test_roads_and_new_pools(stand_in, tmp_path):
    roads = [("paved", np.s_[:30]), ("trees", np.s_[100:110])]
    pools = [("pool", np.s_[20:30, 20:36]), (UNSEEN, np.s_[90:100, 90:110])]
    data = [write_dataset(tmp_path / "roads", roads), write_dataset(tmp_path / "pools", pools)]
    scores = changecap.evaluate(data, model=stand_in, device="cpu")
    assert scores["roads: cover"] == {"marked pixels called paved": 0.75}
    found, false = map(counts, scores["pools: new pools"].values())
    assert (found, false) == ((1, 2), (0, 1))
    assert not any("buildings" in section for section in scores)


def test_erased_buildings_are_counted_by_size_and_joined_across_seams(stand_in, tmp_path):
    roofs = [
        ("building", np.s_[40:58, 40:58]),
        (UNSEEN, np.s_[40:52, 140:152]),
        ("building", np.s_[200:300, 200:320]),
        (UNSEEN, np.s_[200:300, 320:360]),  # a quarter of the large one
    ]
    data = write_dataset(tmp_path / "town", roofs, side=512)
    shapes = changecap.evaluate(data, model=stand_in, device="cpu")["all datasets: shapes"]
    assert counts(shapes["erased buildings of 50 to 100 m2 found"]) == (1, 1)
    assert counts(shapes["erased buildings of 20 to 50 m2 found"]) == (0, 1)
    outlined = shapes["erased roofs over 2000 m2: share outlined as one shape"]
    assert outlined == pytest.approx(0.75, abs=0.03)


@pytest.fixture
def at_points(stand_in, tmp_path):
    """On 1 m pixels, so that the pond lies in the last of four tiles."""
    data = write_dataset(tmp_path / "town", [], [("water", np.s_[200:220, 150:170])], pixel_m=1)

    def scores(*lines, model=stand_in, encoding="utf-8"):
        (tmp_path / "points.csv").write_text("\r\n".join(lines), encoding)
        options = {"model": model, "quick": True, "device": "cpu"}
        return changecap.evaluate(data, points=tmp_path / "points.csv", **options)

    return scores


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig")])
def test_points_are_looked_up_in_their_files_own_pixels(separator, encoding, at_points):
    lines = [
        HEADER,
        "town,test,a.tif,160,210,water,water",
        "town,test,a.tif,210,160,Water,random",
        "town,test,a.tif,5,5,vegetation,",
        "town,val,b.tif,5,5,trees,random",
    ]
    scores = at_points(*(line.replace(",", separator) for line in lines), encoding=encoding)
    assert {name: counts(rate) for name, rate in scores["all datasets: cover"].items()} == {
        "random points": (1, 2),
        "vegetation": (1, 1),
        "water": (1, 2),
        "in town": (1, 2),
    }


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["dataset,split,file,x,y", "town,test,a.tif,5,5"], "no column cover"),
        ([HEADER, "town,test,a.tif,-5,5,trees,"], "Row 2"),
        ([HEADER, "town,test,a.tif,256,5,trees,"], "lies outside"),
        ([HEADER, "town,test,b.tif,5,5,trees,"], "no image of this split"),
        ([HEADER, "city,test,a.tif,5,5,trees,"], "no point in the test split of town"),
    ],
)
def test_points_that_cannot_be_scored_are_refused(lines, said, at_points):
    with pytest.raises(InputError, match=said):
        at_points(*lines)


def test_points_need_a_model_that_maps_cover(at_points, tmp_path):
    with pytest.raises(InputError, match="maps no land cover"):
        at_points(HEADER, model=write_format_1_stand_in(tmp_path / "old"))


def test_attention_bands_are_measured_by_area():
    attention, mask = np.zeros((1, 16, 16)), np.zeros((256, 256), np.uint8)
    attention[0, :4] = 1  # the band ends near row 68
    mask[:18] = mask[-18:] = 1
    found = Found(Prediction(1, caption=Caption("houses", 1, attention)), [], [])
    scores = against_masks([found], [mask])
    assert scores["changed buildings under the attention bands"] == 0.5
    assert scores["attention bands within 8 m of one"] == pytest.approx(34 / 68, abs=0.02)


@needs_data
def test_the_labelled_points_lie_in_the_real_data():
    with (ROOT / "datasets" / "cover" / "points.csv").open() as file:
        points = list(csv.DictReader(file))
    assert all((DATA / point["dataset"] / point["file"]).is_file() for point in points)
    assert {point["cover"] for point in points} == set(COLOURS)
