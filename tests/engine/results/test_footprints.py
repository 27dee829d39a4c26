import numpy as np
import pytest
import shapely

from changecap.imagery.grid import Grid
from changecap.results.contours import attention_bands, footprint_pieces
from changecap.results.footprints import whole_footprints
from changecap.results.records import TileResult

GRID = Grid(None, 0, 0, 1, 0.5, 3, 3)
X, Y = np.meshgrid(*[np.arange(2, 768, 4, dtype=np.float32)] * 2)


def footprints(logits, direction=None, without=()):
    direction = np.ones_like(logits) if direction is None else direction
    tiles = []
    for tile_id in sorted(set(range(1, 10)) - set(without)):
        row, column = GRID.position(tile_id)
        box = np.s_[64 * row : 64 * row + 64, 64 * column : 64 * column + 64]
        pieces = footprint_pieces(
            logits[box].copy(), direction[box][::2, ::2].copy(), None, (256 * column, 256 * row)
        )
        tiles.append(TileResult(tile_id, "changed", pieces=pieces))
    return list(whole_footprints(tiles, GRID))


def disc(x, y, radius):
    return radius - np.hypot(X - x, Y - y)


def test_a_shape_over_four_tiles_is_whole_and_smooth():
    (found,) = footprints(disc(262, 266, 40))
    assert (found.tile_id, found.kind, len(found.area_by_tile)) == (5, "appeared", 4)
    assert found.area_m2 == pytest.approx(np.pi * 20**2, rel=0.03)
    assert found.shape.length == pytest.approx(2 * np.pi * 40, rel=0.03)
    assert shapely.get_num_geometries(found.shape) == 1


def test_a_ring_over_three_rows_closes_and_keeps_its_hole():
    (found,) = footprints(np.minimum(disc(384, 384, 300), -disc(384, 384, 270)))
    assert len(shapely.get_parts(found.shape)[0].interiors) == 1


def test_nothing_reaches_into_an_unchanged_tile():
    (found,) = footprints(disc(256, 256, 40), without=[5])
    assert (found.shape & shapely.box(256, 256, 512, 512)).area == 0


def test_specks_go_but_not_the_slivers_of_a_building():
    (found,) = footprints(np.maximum(disc(100, 100, 4), disc(240, 100, 20)))
    assert set(found.area_by_tile) == {1, 2}


@pytest.mark.parametrize(("edge", "kind"), [(0, "appeared"), (100, "altered"), (200, "removed")])
def test_kinds(edge, kind):
    assert [found.kind for found in footprints(disc(100, 100, 30), X - edge)] == [kind]


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_valid_shapes(seed):
    noise = np.random.default_rng(seed).standard_normal(X.shape, np.float32).round() * 3 - 3
    found = footprints(noise)
    assert found and all(f.shape.is_valid and f.area_m2 >= 20 for f in found)


def test_attention_bands_circle_the_peak():
    attention = np.zeros((16, 16))
    attention[2, 12] = 1
    bands = attention_bands(attention, (256, 0))
    assert [band.level for band in bands] == [0.25, 0.5, 0.75]
    assert shapely.from_wkb(bands[-1].wkb).contains(shapely.Point(256 + 200, 40))
