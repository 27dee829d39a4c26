"""Turns imagery and footprints into a training set. It needs no torch."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio

from changecap.arrays import Integers
from changecap.events import Listener, progress
from changecap.imagery.inputs import Imagery
from changecap.results.reading import Result
from changecap.training.data.images import write_picture
from changecap.training.data.pairs import BUILDINGS_INDEX, PIXEL_M
from changecap.training.data.reviewed import Dataset, staged
from changecap.training.own.chips import ChipStore
from changecap.training.own.contact_sheet import CONTACT_SHEET, contact_sheet
from changecap.training.own.footprints import read_footprints
from changecap.training.own.labels import BUILDING, UNKNOWN
from changecap.training.own.places import Chip, choose_chips, hold_out
from changecap.training.own.provenance import Record, result_sources
from changecap.training.own.real_pairs import RealPairs
from changecap.training.own.request import DatasetRequest
from changecap.training.own.size import size_warning
from changecap.vectors.placing import read_features, tiles_entered

_MISFIT = 0.35  # the share of footprints in doubt from which something else is wrong
_PARCEL_COVER = 0.75


@dataclass(frozen=True)
class OwnDataset(Dataset):
    """`train` and `val` count chips; `changed`, tiles of real change."""

    contact_sheet: str
    buildings: int
    doubted: int  # footprints that the imagery does not bear out
    unmapped: int  # roof-like patches without a footprint
    shift_m: float  # the median distance by which the footprints were moved onto the roofs


def _tiles(request: DatasetRequest, imagery: Imagery) -> tuple[Integers, list[str]]:
    grid, shared = imagery.grid, imagery.shared
    if not request.reading.aoi:
        return tiles_entered(grid, np.array([shared]), shared), []
    area = read_features(request.reading.aoi, grid.crs, shared)
    return tiles_entered(grid, area.shapes, shared), area.warnings


def _write_index(store: ChipStore, chips: Sequence[Chip]) -> None:
    with (store.folder / BUILDINGS_INDEX).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(("file", "split", "pixel_m", "before"))
        for chip in chips:
            *before, after = store.stems(chip)
            table.writerow((after, chip.split, PIXEL_M, "".join(before)))


def _write_labels(
    store: ChipStore, chips: Sequence[Chip], real: RealPairs, on_event: Listener
) -> Counter[str]:
    tally: Counter[str] = Counter()
    for done, (chip, pictures, labels) in enumerate(store.labelled(chips), 1):
        write_picture(store.folder / f"{store.stems(chip)[-1]}.png", labels.mask)
        real.add_changes(chip, pictures, labels)
        tally.update(buildings=labels.buildings, doubted=labels.doubted, unmapped=labels.unmapped)
        tally["built pixels"] += int((labels.mask == BUILDING).sum())
        tally["known pixels"] += int((labels.mask != UNKNOWN).sum())
        on_event(progress("labelling", done, len(chips)))
    return tally


def _doubts(request: DatasetRequest, tally: Counter[str], changed: int) -> list[str]:
    layer, total = Path(request.buildings).name, tally["buildings"] + tally["doubted"]
    marked = bool(request.year_field or request.before_buildings)
    doubts = []
    if too_few := size_warning(tally["buildings"]):
        doubts.append(too_few)
    if tally["doubted"] > _MISFIT * total:
        doubts.append(
            f"The imagery does not bear out {tally['doubted']:,} of {total:,} footprints. Check "
            f"that {layer} is of the imagery's time, and lies within 8 m of it."
        )
    if tally["built pixels"] > _PARCEL_COVER * tally["known pixels"]:
        doubts.append(
            f"The polygons of {layer} cover most of the ground. Check that they are buildings and "
            "not parcels."
        )
    if request.before and not marked:
        doubts.append(
            "Nothing marks the real changes, so the pairs teach only what stays the same. Give "
            "--year-field or --before-buildings if you have either."
        )
    elif request.before and not changed:
        doubts.append(
            "No building was found to have come or gone between the dates. Check the dates, and "
            "--year-field or --before-buildings."
        )
    if not tally["val"]:
        doubts.append("Nothing could be held out to calibrate and measure with. Give more imagery.")
    return doubts


def _record(request: DatasetRequest, imagery: Imagery, results: Sequence[Result]) -> Record:
    layers = filter(None, (request.buildings, request.before_buildings))
    names = [
        *(source.name for source in imagery.sources),
        *(Path(layer.partition("|")[0]).name for layer in layers),
        *result_sources(results),
    ]
    return Record(list(dict.fromkeys(names)), request.terms, request.research_only)


def write_own_dataset(
    request: DatasetRequest, results: Sequence[Result], folder: Path, on_event: Listener
) -> OwnDataset:
    # One GDAL environment, which each of thousands of rasterisations would otherwise set up.
    with staged(folder) as staging, rasterio.Env():
        imagery = request.open_imagery()
        footprints, layer_warnings = read_footprints(request, imagery)
        tile_ids, area_warnings = _tiles(request, imagery)
        store = ChipStore(staging, imagery, footprints)
        chosen = choose_chips(footprints, imagery.grid, tile_ids, request.max_km2)
        chips = hold_out(store.cut(chosen, tile_ids, on_event))
        imagery.check_unchanged()
        real = RealPairs(staging)
        tally = _write_labels(store, chips, real, on_event)
        tally.update(chip.split for chip in chips)
        doubts = _doubts(request, tally, real.changed)
        for result in {result.path: result for result in results}.values():
            doubts += real.add_reviews(result, imagery.grid, chips)
        _write_index(store, chips)
        real.write_index()
        write_picture(staging / CONTACT_SHEET, contact_sheet(staging))
        _record(request, imagery, results).write(staging)
    return OwnDataset(
        str(folder),
        tally["train"],
        tally["val"],
        real.changed,
        [*imagery.warnings, *layer_warnings, *area_warnings, *store.warnings, *doubts],
        str(folder / CONTACT_SHEET),
        tally["buildings"],
        tally["doubted"],
        tally["unmapped"],
        round(store.shift_pixels * PIXEL_M, 1),
    )
