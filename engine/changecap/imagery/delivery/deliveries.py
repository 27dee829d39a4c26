"""Decides which files of a folder or zip are the image, and refuses to guess between two."""

from __future__ import annotations

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from changecap.errors import ImageryChangedError, RasterError
from changecap.imagery.delivery.band_files import join_band_files
from changecap.imagery.delivery.likeness import same_picture
from changecap.imagery.delivery.listing import Raster, list_rasters, roles_of, words_of

_MARGIN = 0.15  # of a sheet; neighbours overlap by up to this, and may be of different days
_COMPARISONS = 3  # for each two series of files, so that planning does not grow with their number
_PREVIEW = 3.9  # times coarser
_OTHER_BANDS = {"cir", "irc", "nir", "ir", "ngb", "nrg", "ned", "infrared", "false"}
_LOSSY = (".jpg", ".jpeg", ".webp", ".ecw", ".sid", ".jp2")


@dataclass(frozen=True)
class Delivery:
    rasters: list[Raster]  # where they overlap, the first that has data is shown
    left_out: dict[str, str]  # by name: what it is


def _series(raster: Raster) -> str:
    """What the names of one flight's sheets share."""
    return re.sub(r"\d+", "#", raster.name)


def _is_sheet_like(raster: Raster, sheet: Raster) -> bool:
    """A 3D model's texture or a drone's raw photograph is neither named nor sized like a sheet."""
    sizes = {(one.placement.width, one.placement.height) for one in (raster, sheet)}
    suffixes = {os.path.splitext(one.name)[1].lower() for one in (raster, sheet)}
    return _series(raster) == _series(sheet) or len(sizes) == len(suffixes) == 1


def _placed(path: str, rasters: Sequence[Raster], left_out: dict[str, str]) -> list[Raster]:
    """Without the pictures that have no place on the map. A sheet that lost its own is refused."""
    placed = [raster for raster in rasters if raster.placement.georeferenced]
    kept = placed or [min(rasters, key=lambda raster: bool(roles_of(raster.name)))]
    for raster in rasters:
        if raster.placement.georeferenced or raster is kept[0]:
            continue
        role = next(iter(roles_of(raster.name).values()), "")
        if not role and (not placed or any(_is_sheet_like(raster, sheet) for sheet in placed)):
            raise RasterError(
                f"{raster.name} has no georeferencing, so it cannot be placed among the tiles of "
                f"{path}. Restore its world file, or move it out of the folder."
            )
        left_out[raster.name] = role or "not georeferenced"
    return kept


class _Mosaic:
    """The georeferenced rasters of one folder, to be thinned to one picture of the ground."""

    def __init__(self, path: str, rasters: Sequence[Raster]) -> None:
        self.path, self.rasters = path, rasters
        self.crs = next((r.placement.crs for r in rasters if r.placement.crs), None)
        self.outlines = np.array([raster.placement.outline(self.crs) for raster in rasters])
        self.areas = shapely.area(self.outlines)
        counts = [raster.placement.width * raster.placement.height for raster in rasters]
        self.pixels = np.sqrt(self.areas / counts)
        # A word that every name has, as in St Cloud, says nothing about any of them.
        common = set.intersection(*(set(words_of(raster.name)) for raster in rasters))
        self.roles = [
            next((role for word, role in roles_of(r.name).items() if word not in common), "")
            for r in rasters
        ]
        self.left_out: dict[int, str] = {}
        self._likeness: defaultdict[object, list[bool]] = defaultdict(list)
        self._attempts: Counter[object] = Counter()

    def _rank(self, index: int) -> tuple[object, ...]:
        """The better of two rasters of the same ground sorts first."""
        raster = self.rasters[index]
        return (
            raster.count < 3,
            bool(self.roles[index]),
            self._has_other_bands(index),
            round(2 * math.log2(max(self.pixels[index], 1e-12) / max(self.pixels.max(), 1e-12))),
            raster.dtype != "uint8",
            raster.name.lower().endswith(_LOSSY),
            raster.name,
        )

    def _has_other_bands(self, index: int) -> bool:
        return bool(_OTHER_BANDS & set(words_of(self.rasters[index].name)))

    def _overlaps(self) -> list[tuple[int, int, float]]:
        """Two indices, and the share of the smaller that both cover."""
        first, second = shapely.STRtree(self.outlines).query(self.outlines)
        first, second = first[first < second], second[first < second]
        both = shapely.area(shapely.intersection(self.outlines[first], self.outlines[second]))
        shares = both / np.maximum(np.minimum(self.areas[first], self.areas[second]), 1e-30)
        return [(a, b, share) for a, b, share in zip(first, second, shares, strict=True) if share]

    def _same_picture(self, one: int, other: int) -> bool | None:
        rasters = (self.rasters[one], self.rasters[other])
        series = tuple((_series(r), r.count, r.dtype) for r in rasters)
        twins = self.outlines[one].equals_exact(self.outlines[other], self.pixels[one])
        key = (series, twins, self._of_other_years(one, other))
        known = self._likeness[key]
        if len(known) < _COMPARISONS and self._attempts[key] < 4 * _COMPARISONS:
            self._attempts[key] += 1
            overlap = self.outlines[one] & self.outlines[other]
            pixel = max(self.pixels[one], self.pixels[other])
            same = same_picture(*rasters, overlap, self.crs, pixel)
            known += [] if same is None else [same]
            return same
        return all(known) if known else None

    def _ambiguous(self, one: int, other: int, share: float) -> RasterError:
        first, second = sorted(self.rasters[index].name for index in (one, other))
        return RasterError(
            f"{self.path} holds two different images of the same ground: {first} and {second} "
            f"overlap by {share:.0%}. Name one of them, or a folder that holds one date only."
        )

    def _check_not_bands(self, one: int, other: int) -> None:
        """Two bands of one image look much like two copies of it."""
        first, second = self.rasters[one], self.rasters[other]
        stems = {raster.name.rpartition(".")[0] for raster in (first, second)}
        if (
            first.count == second.count == 1
            and first.placement == second.placement
            and len(stems) > 1
        ):
            raise RasterError(
                f"{first.name} and {second.name} in {self.path} hold one band each of the same "
                "ground, and no red, green and blue were found among them. End those three "
                "files' names in _red, _green and _blue, or name one file to run in grey."
            )

    def _of_other_years(self, one: int, other: int) -> bool:
        years = self.rasters[one].years, self.rasters[other].years
        return all(years) and years[0] != years[1]

    def _side_product(self, better: int, worse: int) -> str:
        """What `worse` is, if its name or its header shows that it is not the image."""
        if self.roles[worse] and not self.roles[better]:
            return self.roles[worse]
        if self._of_other_years(better, worse):
            return ""
        if self.rasters[worse].count < 3 <= self.rasters[better].count:
            return "a single band or a mask"
        if self._has_other_bands(worse) and not self._has_other_bands(better):
            return "false colour"
        return "a coarse preview" if self.pixels[worse] > _PREVIEW * self.pixels[better] else ""

    def thinned(self) -> list[int]:
        """The indices that stay, best first."""
        order = sorted(range(len(self.rasters)), key=self._rank)
        place = {index: at for at, index in enumerate(order)}
        betters: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
        for one, other, share in self._overlaps():
            better, worse = sorted((one, other), key=place.__getitem__)
            betters[worse].append((better, share))
        best = self.rasters[order[0]]
        for index in order[1:]:
            raster = self.rasters[index]
            above = [(at, share) for at, share in betters[index] if at not in self.left_out]
            if raster.count < 3 <= best.count and (self.roles[index] or raster.dtype != best.dtype):
                self.left_out[index] = self.roles[index] or "a single band or a mask"
            elif reason := self._superseded(index, above):
                self.left_out[index] = reason
        return [index for index in order if index not in self.left_out]

    def _superseded(self, index: int, above: Sequence[tuple[int, float]]) -> str:
        """Why the rasters `above` it make this one needless; empty if it adds ground."""
        copies = []
        for better, share in above:
            if share > _MARGIN and (reason := self._side_product(better, index)):
                return reason
        for better, share in above:
            other_years = self._of_other_years(better, index)
            if share <= _MARGIN and not (other_years and share > 0.01):
                continue
            same = self._same_picture(better, index)
            if same is False or (same and other_years and share > 0.9):
                raise self._ambiguous(better, index, share)
            if same and share > 0.9:
                self._check_not_bands(better, index)
            if same:
                copies.append(better)
        if not copies:
            return ""
        rest = self.outlines[index] - shapely.union_all(self.outlines[copies])
        alike = self._rank(index)[:-1] == self._rank(copies[0])[:-1]
        # Sheets of one series stay even so: either may have a collar where the other has ground.
        if rest.area > 0.02 * self.areas[index] or alike:
            return ""
        return f"another copy of {self.rasters[copies[0]].name}"


def read_delivery(
    path: str,
    bands: Sequence[int] | None,
    fallback_crs: str | None,
    crs: str | None,
    only: Collection[str] | None = None,
) -> Delivery:
    """`only` names the files that an earlier run used."""
    rasters, left_out = list_rasters(path, fallback_crs, crs, only and set(only))
    if gone := set(only or ()) - {raster.name for raster in rasters}:
        raise ImageryChangedError(
            f"The imagery {path} has changed since the run: {min(gone)} is no longer in it. "
            "Put it back, or caption the imagery again."
        )
    if not rasters:
        raise RasterError(
            f"{path} holds no rasters. Name a raster, or a folder or zip of tiles. Unpack any "
            "other kind of archive first."
        )
    rasters = _placed(path, join_band_files(rasters, bands), left_out)
    if len(rasters) == 1:
        return Delivery(rasters, left_out)
    mosaic = _Mosaic(path, rasters)
    used = [rasters[index] for index in mosaic.thinned()]
    left_out |= {rasters[index].name: reason for index, reason in mosaic.left_out.items()}
    return Delivery(used, dict(sorted(left_out.items())))
