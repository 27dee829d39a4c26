"""The roof teacher, and the labels that are made from its maps."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from changecap.events import ignore
from changecap.training.change import teacher
from changecap.training.change.sampler import Sampler
from changecap.training.change.samples import (
    BUILT_AFTER,
    BUILT_BEFORE,
    CHANGE,
    GROUND,
    NO,
    UNKNOWN,
    YES,
)
from changecap.training.change.taught_labels import taught_labels
from changecap.training.core.recipe import StagePlan, TrainingRequest
from changecap.training.data.pairs import Kind, Pair

NEW, STANDING, UNMARKED, POND, GREENHOUSE = (30, 30), (30, 130), (130, 30), (130, 130), (30, 330)


def box(centre, reach=10):
    return np.s_[centre[0] - reach : centre[0] + reach, centre[1] - reach : centre[1] + reach]


@pytest.fixture
def farmland(tmp_path):
    """The labels of a scene of two tiles, and of its second tile, whose sentence is known."""
    mask, roofs = np.zeros((256, 512), np.uint8), np.zeros((2, 256, 512), np.uint8)
    mask[box(NEW, 20)] = mask[box(GREENHOUSE, 20)] = 255
    for centre in (NEW, STANDING, UNMARKED, GREENHOUSE):
        roofs[1][box(centre)] = 220
    roofs[0][box(STANDING)], roofs[0][box(POND)] = 220, 135
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    pair = Pair(tmp_path / "a", tmp_path / "b", None, (), tmp_path / "mask.png", kind=Kind.GROUND)
    tile = replace(pair, changed=True, corner=(0, 256), topics=("greenhouse",))
    taught = taught_labels({pair: roofs}, [tile])
    return taught[pair], taught[tile]


def test_a_new_roof_on_changed_ground_is_a_new_building(farmland):
    labels, _ = farmland
    assert labels[NEW].tolist() == [YES, YES, NO, YES]
    assert (labels[..., CHANGE] == YES).sum() == 20 * 20
    assert labels[NEW[0] + 15, NEW[1]].tolist() == [NO, YES, NO, NO]


def test_off_the_mask_the_dates_check_each_other(farmland):
    labels, _ = farmland
    assert labels[STANDING].tolist() == [NO, NO, YES, YES]
    assert labels[POND][[BUILT_BEFORE, BUILT_AFTER]].tolist() == [NO, NO]
    assert labels[UNMARKED][[CHANGE, BUILT_AFTER]].tolist() == [UNKNOWN, UNKNOWN]


def test_a_sentence_overrules_the_teacher(farmland):
    labels, tile = farmland
    assert labels[GREENHOUSE][[CHANGE, GROUND, BUILT_AFTER]].tolist() == [NO, YES, NO]
    assert np.array_equal(tile, labels[:, 256:])


def test_the_teacher_learns_roofs_and_keeps_its_maps(tmp_path, monkeypatch):
    def picture(name, top):
        rng = np.random.default_rng(top)
        image = cv2.resize(rng.integers(40, 90, (16, 16, 3), "uint8"), (300, 256))
        image[top : top + 80, 100:200] = 235
        cv2.imwrite(str(tmp_path / f"{name}.png"), image)
        cv2.imwrite(str(tmp_path / f"{name}-mask.png"), (image[..., 0] == 235).view(np.uint8))
        return tmp_path / f"{name}.png"

    known, before, after = picture("known", 90), picture("before", 20), picture("after", 150)
    mapped = Pair(known, known, False, (), tmp_path / "known-mask.png", kind=Kind.BUILDINGS)
    field = Pair(before, after, None, (), kind=Kind.GROUND)
    plan = StagePlan("teacher", "teacher", 12, 2, 1e-2, mix={"standing": 1})
    request = TrainingRequest.of((), tmp_path / "model")
    request.scratch.mkdir(parents=True)
    arguments = Sampler([mapped, field]), plan, request, torch.device("cpu"), ignore
    roofs = teacher.mapped_roofs(*arguments)
    assert list(roofs) == [field] and roofs[field].shape == (2, 256, 300)
    for date, name in zip(roofs[field], ("before", "after"), strict=True):
        roof = cv2.imread(str(tmp_path / f"{name}-mask.png"), cv2.IMREAD_GRAYSCALE) > 0
        assert date[roof].mean() > date[~roof].mean() + 40

    monkeypatch.delattr(teacher, "Teacher")
    assert np.array_equal(teacher.mapped_roofs(*arguments)[field], roofs[field])
    assert teacher.pairs_to_map([field]) == []
