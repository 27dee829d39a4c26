"""Finds ground that cloud seems to hide. Nothing is masked: the user is told how much."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from changecap.arrays import FloatMap, Image, Integers, Mask
from changecap.imagery.reader import Patch

REDUCTION = 4
_WHITE, _TINT = 190, 32  # the least level of each band, and the most that they differ
_BRIGHTER = 35  # than the other date
_NARROWEST_M = 30  # wider than a house or a road
# A soft-edged patch is cloud from the first size on. A sharp one may be a yard or a tank, and a
# sharp one with straight sides a warehouse; the very largest of those have smooth roofs.
_SOFT_M2, _SHARP_M2, _STRAIGHT_M2, _SMOOTH_M2 = 2_000, 8_000, 30_000, 120_000
_LONGEST_ROOF_M = 450
_SMOOTH = 12  # levels, within three reduced pixels
_MOTTLED = 6  # levels from pixel to pixel; more than a sensor's noise and a roof's ribs give


def _darkest_band(pixels: Image) -> Image:
    red, green, blue = cv2.split(pixels)
    return cv2.min(cv2.min(red, green), blue)


def _reduced(pixels: Image) -> Image:
    return cv2.resize(pixels, None, None, 1 / REDUCTION, 1 / REDUCTION, cv2.INTER_AREA)


def _has_straight_sides(outline: Integers, shape: tuple[int, ...]) -> bool:
    """Nearly all of its length runs in two directions at right angles."""
    corners = cv2.approxPolyDP(outline, 2, True)[:, 0]
    following = np.roll(corners, 1, 0)
    middles = (following + corners) / 2
    own = ((middles > 0) & (middles < np.array(shape[::-1]) - 1)).all(1)  # not the view's rim
    sides = (following - corners)[own] @ [1, 1j]
    return bool(abs((abs(sides) * np.exp(4j * np.angle(sides))).sum()) > 0.85 * abs(sides).sum())


def _casts_shadow(level: Image, away: FloatMap) -> bool:
    """Whether a dark strip runs along part of a patch. A cloud's own shadow lies far from it."""
    beside, beyond = level[(away == 1) | (away == 2)], level[away == 6]
    dark = 0.6 * np.median(beyond)
    return bool(np.mean(beside < dark) > np.mean(beyond < dark) + 0.1)


def _is_cloud(outline: Integers, level: Image, pixels: Image, cell_m: float) -> bool:
    area = cv2.contourArea(outline) * cell_m**2
    if area < _SOFT_M2:
        return False
    inside = cv2.drawContours(np.zeros_like(level), [outline], 0, 1, cv2.FILLED)
    core, square = cv2.erode(inside, np.ones((5, 5), np.uint8)) > 0, np.ones((3, 3), np.uint8)
    slopes = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, square)
    if not core.any() or np.median(slopes[core]) > _SMOOTH:  # pale sand has marks on it
        return False
    # A roof's edge falls all at once, and a cloud's keeps falling.
    away = cv2.distanceTransform(1 - inside, cv2.DIST_C, 3)
    if not (away == 6).any():
        return True
    near, far = (np.median(level[core]) - np.median(level[away == step]) for step in (2, 6))
    if not _has_straight_sides(outline, level.shape):
        return bool(near < 0.85 * far or area >= _SHARP_M2)
    if near < 0.6 * far and area >= _SHARP_M2:
        return True
    if area < _STRAIGHT_M2 or _casts_shadow(level, away):
        return False
    left, top, width, height = (REDUCTION * side for side in cv2.boundingRect(outline))
    green = pixels[top : top + height, left : left + width, 1].astype(np.int16)
    mottled = np.median(np.abs(np.diff(green))) >= _MOTTLED
    length = max(cv2.minAreaRect(outline)[1]) * cell_m
    return bool(mottled or area >= _SMOOTH_M2 or length >= _LONGEST_ROOF_M)


def _cloud_on(patch: Patch, others: Sequence[Patch], pixel_m: float) -> Mask | None:
    glimpse = _darkest_band(np.ascontiguousarray(patch.pixels[::16, ::16])) >= _WHITE - 20
    least = max(1, int(_NARROWEST_M / pixel_m) // 16)
    if not cv2.erode(glimpse.view(np.uint8), np.ones((least, least), np.uint8)).any():
        return None
    small, cell_m = _reduced(patch.pixels), REDUCTION * pixel_m
    level = _darkest_band(small)
    white = (level >= _WHITE) & patch.valid[::REDUCTION, ::REDUCTION]
    white &= 255 - _darkest_band(255 - small) - level <= _TINT
    side = max(3, round(_NARROWEST_M / cell_m)) | 1
    wide = cv2.morphologyEx(white.view(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    # The opening took the corners and the ragged rim.
    wide = cv2.dilate(wide, np.ones((side, side), np.uint8)) & white
    cloud = np.zeros_like(wide)
    for outline in cv2.findContours(wide, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        if not _is_cloud(outline, level, patch.pixels, cell_m):
            continue
        region = cv2.drawContours(np.zeros_like(wide), [outline], 0, 1, cv2.FILLED) & wide
        # Ground that is white on every date is white ground.
        elsewhen = [cv2.mean(_darkest_band(_reduced(o.pixels)), region)[0] for o in others]
        if not others or cv2.mean(level, region)[0] - min(elsewhen) >= _BRIGHTER:
            cloud |= region
    return cloud > 0 if cloud.any() else None


def find_cloud(dates: Sequence[Patch], pixel_m: float) -> Mask | None:
    """Cloud on any date, at 1/REDUCTION of the patches' size. None where there is none."""
    found = [_cloud_on(date, [d for d in dates if d is not date], pixel_m) for date in dates]
    clouds = [cloud for cloud in found if cloud is not None]
    return np.any(clouds, axis=0) if clouds else None


def cloud_warning(cloud_m2: float, examined_m2: float) -> str:
    """Empty where there is no cloud to speak of."""
    if cloud_m2 < _SOFT_M2 / 2:
        return ""
    area = f"{cloud_m2 / 1e6:,.1f} km²" if cloud_m2 >= 1e6 else f"{round(cloud_m2, -2):,.0f} m²"
    share = cloud_m2 / max(examined_m2, cloud_m2)
    percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return (
        f"Cloud or snow seems to hide about {area} of ground ({percent} of what was examined). "
        "“No change” means nothing there, and a change may be the cloud itself. Leave it out "
        "with --exclude, or use a clear image."
    )
