import pytest

from changecap.resultfile import reviews
from changecap.resultfile.summaries import summarize


@pytest.mark.parametrize(
    ("status", "verdict", "own", "of_tile", "of_shapes"),
    [
        ("changed", "", ["", "accepted"], "", ["", "accepted"]),
        ("changed", " Accepted", ["", "rejected"], "accepted", ["accepted", "rejected"]),
        ("changed", "rejected", ["", ""], "rejected", ["rejected", "rejected"]),
        ("changed", "rejected", ["", "accepted"], "accepted", ["rejected", "accepted"]),
        ("changed", "", ["rejected", "rejected"], "rejected", ["rejected", "rejected"]),
        ("changed", "", ["rejected", "check"], "check", ["rejected", "check"]),
        ("changed", "check", [""], "check", ["check"]),
        ("changed", "missed", [""], "missed", ["accepted"]),
        ("changed", "maybe", [], "", []),
        ("unchanged", "accepted", [], "no change", []),
        ("unchanged", "accepted", ["accepted"], "missed", ["accepted"]),
        ("unchanged", "rejected", [], "missed", []),
        ("unchanged", "", ["rejected"], "", ["rejected"]),
        ("described", "rejected", [""], "rejected", [""]),
    ],
)
def test_what_verdicts_mean(status, verdict, own, of_tile, of_shapes):
    tile, shapes = {"status": status, "review": verdict}, [{"review": one} for one in own]
    assert reviews.tile_outcome(tile, shapes) == of_tile
    assert [reviews.shape_outcome(shape, tile) for shape in shapes] == of_shapes


def test_the_summary_counts_by_kind():
    changes = [{"kind": "appeared", "area_m2": 204}] * 3 + [{"kind": "removed", "area_m2": 90}]
    assert (
        summarize(changes, [{"area_m2": 4049}])
        == "3 buildings appeared (612 m²), 1 removed; 0.4 ha of ground changed"
    )
    assert summarize([], [{"area_m2": 340}]) == "340 m² of ground changed"
