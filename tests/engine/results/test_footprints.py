import numpy as np
import pytest
import shapely
from shapely import affinity

from changecap.imagery.grid import Grid
from changecap.outlines.contours import attention_bands, footprint_pieces, ground_pieces
from changecap.outlines.cover import cover_rows
from changecap.outlines.footprints import whole_footprints, whole_patches
from changecap.outlines.records import Piece, TileResult

GRID = Grid(None, 0, 0, 1, 0.5, 3, 3)
X, Y = np.meshgrid(*[np.arange(2, 768, 4, dtype=np.float32)] * 2)


def footprints(logits, direction=None, without=(), quiet=(), threshold=0):
    direction = np.ones_like(logits) if direction is None else direction
    tiles = []
    for tile_id in sorted(set(range(1, 10)) - set(without)):
        row, column = GRID.position(tile_id)
        box = np.s_[64 * row : 64 * row + 64, 64 * column : 64 * column + 64]
        pieces = footprint_pieces(
            logits[box].copy(), direction[box][::2, ::2].copy(), None, (256 * column, 256 * row)
        )
        tiles.append(
            TileResult(tile_id, "unchanged" if tile_id in quiet else "changed", pieces=pieces)
        )
    return list(whole_footprints(tiles, GRID, threshold=threshold))


def disc(x, y, radius):
    return radius - np.hypot(X - x, Y - y)


def test_a_shape_over_four_tiles_is_whole_and_smooth():
    (found,) = footprints(disc(262, 266, 40))
    assert (found.tile_id, found.kind) == (5, "appeared")
    assert found.area_m2 == pytest.approx(np.pi * 20**2, rel=0.03)
    assert found.shape.length == pytest.approx(2 * np.pi * 40, rel=0.03)
    assert shapely.get_num_geometries(found.shape) == 1


def test_a_ring_over_three_rows_closes_and_keeps_its_hole():
    (found,) = footprints(np.minimum(disc(384, 384, 300), -disc(384, 384, 270)))
    assert len(shapely.get_parts(found.shape)[0].interiors) == 1


def test_nothing_reaches_into_a_tile_that_has_no_part_of_it():
    (found,) = footprints(disc(256, 256, 40), without=[5])
    assert (found.shape & shapely.box(256, 256, 512, 512)).area == 0


def test_specks_go_but_not_the_slivers_of_a_building():
    (found,) = footprints(np.maximum(disc(100, 100, 4), disc(240, 100, 20)))
    assert found.shape.bounds[0] > 200 and found.shape.bounds[2] > 256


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


def blurred(shape):
    """Logits as a network gives them: the corners are rounded off."""
    soft = shape.buffer(-4).buffer(4)
    distance = shapely.distance(soft.boundary, shapely.points(X, Y))
    return np.where(shapely.contains_xy(soft, X, Y), distance, -distance).astype(np.float32)


ELL = shapely.box(0, 0, 50, 24) | shapely.box(0, 0, 22, 48)


@pytest.mark.parametrize("degrees", [0, 17, 45, 71])
@pytest.mark.parametrize("place", [(100, 100), (235, 240)], ids=["inside", "over seams"])
@pytest.mark.parametrize(("house", "corners"), [(shapely.box(0, 0, 40, 26), 4), (ELL, 6)])
def test_a_house_gets_its_corners_back(house, corners, place, degrees):
    true = affinity.translate(affinity.rotate(house, degrees), *place)
    (found,) = footprints(blurred(true))
    assert shapely.get_num_coordinates(found.shape.simplify(1e-6)) == corners + 1
    assert (found.shape & true).area / (found.shape | true).area > 0.93


def test_the_edge_of_the_imagery_is_no_wall():
    true = affinity.rotate(shapely.box(-14, 100, 40, 130), 30) & shapely.box(0, 0, 768, 768)
    (found,) = footprints(blurred(affinity.rotate(shapely.box(-14, 100, 40, 130), 30)))
    assert (found.shape & true).area / (found.shape | true).area > 0.93


def test_a_quiet_tile_completes_a_building_but_adds_none():
    logits = np.maximum(disc(250, 100, 20), disc(400, 100, 20))
    (found,) = footprints(logits, quiet=[2])
    assert found.tile_id == 1 and found.area_m2 == pytest.approx(np.pi * 100, rel=0.04)


def test_the_threshold_drops_doubtful_outlines():
    logits = np.maximum(disc(60, 60, 20), disc(180, 60, 20).clip(max=0.5))
    assert [len(footprints(logits, threshold=cut)) for cut in (0.5, 0.8)] == [2, 1]


def test_ground_leaves_out_a_building_and_its_rim():
    ground, house = np.full((32, 32), -4, np.float32), np.zeros((128, 128), bool)
    ground[2:7, 2:7] = ground[20:28, 20:28] = 4
    house[10:26, 10:26] = True
    (patch,) = ground_pieces(ground, house, None, (0, 0))
    assert shapely.from_wkb(patch.wkb).bounds == pytest.approx((160, 160, 224, 224), abs=2)


def cut_into_tiles(shapes, field="ground", grid=GRID):
    """`shapes` are polygons with their two classes."""
    for tile_id in range(1, grid.rows * grid.columns + 1):
        row, column = grid.position(tile_id)
        square = shapely.box(256 * column, 256 * row, 256 * column + 256, 256 * row + 256)
        pieces = tuple(
            Piece(part.wkb, 0.9, 1.0, *covers)
            for shape, *covers in shapes
            for part in shapely.get_parts(shape & square)
            if part.area
        )
        yield TileResult(tile_id, "changed", **{field: pieces})


def test_patches_that_wind_over_many_seams_are_as_whole_as_their_union():
    grid = Grid(None, 0, 0, 1, 0.5, 5, 5)
    for seed in range(20):
        roads = np.random.default_rng(seed).uniform(30, 1250, (3, 3, 2))
        union = shapely.union_all(shapely.buffer(shapely.linestrings(roads), 20, quad_segs=2))
        found = whole_patches(cut_into_tiles([(union,)], grid=grid), grid)
        expected = sorted(shapely.area(shapely.get_parts(union)))
        assert sorted(patch.shape.area for patch in found) == pytest.approx(expected, rel=0.01)


def test_ground_joins_across_a_seam_only_within_one_pair_of_classes():
    road, lot = shapely.box(100, 100, 512, 120), shapely.box(512, 100, 600, 200)
    tiles = cut_into_tiles([(road, "trees", "paved"), (lot, "trees", "bare")])
    found = {patch.cover_after: patch.shape for patch in whole_patches(tiles, GRID)}
    assert found["paved"].equals(road) and found["bare"].equals(lot)


def test_a_building_is_whole_whatever_stood_under_its_parts():
    west, east = shapely.box(220, 10, 256, 40), shapely.box(256, 10, 270, 40)
    tiles = cut_into_tiles([(west, "trees", "building"), (east, "bare", "building")], "pieces")
    (found,) = whole_footprints(tiles, GRID)
    assert (found.cover_before, found.cover_after) == ("trees", "building")


@pytest.mark.parametrize(
    ("covers", "m2", "min_area", "kept"),
    [
        (("vegetation", "pool"), 6, 20, True),
        (("pool", "paved"), 6, 20, True),
        (("vegetation", "pool"), 4, 20, False),
        (("vegetation", "pool"), 30, 50, False),
        (("vegetation", "paved"), 6, 20, False),
        (("vegetation", "paved"), 30, 20, True),
        ((None, None), 90, 20, False),
    ],
)
def test_the_least_patch_depends_on_what_it_is(covers, m2, min_area, kept):
    patch = shapely.box(10, 10, 14, 10 + m2)
    assert len(list(whole_patches(cut_into_tiles([(patch, *covers)]), GRID, min_area))) == kept


def test_cover_fills_the_ground_and_is_joined_over_seams():
    grid = Grid(None, 0, 0, 1, 0.5, 9, 2)
    ground, pond = shapely.box(0, 0, 9 * 256, 512), shapely.Point(256, 256).buffer(50)
    classes = [(ground - pond, None, "vegetation"), (pond, None, "water")]
    rows = list(cover_rows(cut_into_tiles(classes, "cover", grid), grid))
    assert sorted(row["cover"] for row in rows) == ["vegetation", "vegetation", "water"]
    assert shapely.union_all([row["shape"] for row in rows]).equals(ground)
    assert sum(row["area_m2"] for row in rows) == pytest.approx(ground.area / 4)
