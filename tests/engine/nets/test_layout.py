import pytest
import torch

from changecap.nets.layout import plan_of, summary_of_hint


def logits(*corners):
    change = torch.full((1, 1, 64, 64), -5.0)
    for top, left in corners:
        change[..., top : top + 7, left : left + 7] = 5
    return change


def test_the_plan_counts_buildings_and_not_specks():
    change = logits((0, 0), (20, 30), (24, 34), (57, 57))
    change[..., 10, 50] = 5
    count, cells = plan_of(change).sum((0, 2, 3)).tolist()
    assert count == 3
    assert 16 * cells == pytest.approx(4 * 49 - 9, rel=0.1)


def test_the_summary_tells_places_counts_and_removal_apart():
    def summary(corners, went=False):
        plan = plan_of(logits(*corners))
        kinds = torch.cat([plan[:, 1:], 0 * plan[:, 1:]], 1)
        return summary_of_hint(torch.cat([plan, kinds.flip(1) if went else kinds], 1))

    one = summary([(4, 4)])
    others = [summary([(4, 52)]), summary([(4, 4), (4, 14)]), summary([(4, 4)], True), summary([])]
    assert all((other - one).abs().max() > 0.8 for other in others)
    assert (summary([(4, 8)]) - one).abs().max() < 0.01
