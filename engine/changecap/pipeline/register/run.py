"""A run whose blocks map one image's roofs, which are then compared with the register."""

from __future__ import annotations

import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from changecap import events
from changecap.events import Listener
from changecap.outlines.records import TileResult
from changecap.pipeline.executors import Executor
from changecap.pipeline.output import Output
from changecap.pipeline.register.comparing import CANNOT_TELL, EXTENDED, GONE, STANDING
from changecap.pipeline.register.coverage import OUTSIDE
from changecap.pipeline.register.differences import Differences
from changecap.pipeline.register.job import TREES
from changecap.pipeline.register.loading import Register
from changecap.pipeline.running import Run, Shapes
from changecap.pipeline.store import Store
from changecap.resultfile.schema import CHANGED, SKIPPED, UNCHANGED, Row
from changecap.resultfile.summaries import counted
from changecap.results.reading import Result

if TYPE_CHECKING:
    from changecap.results.geopackage import Written

_ENOUGH_TO_JUDGE = 10


class ReconcileRun(Run):
    def __init__(
        self,
        executor: Executor,
        register: Register,
        output: Output,
        listener: Listener,
        started: float,
    ) -> None:
        super().__init__([executor], output, listener, started)
        self.register = register
        self._mapped, self._compared = executor.fingerprint, f"{executor.fingerprint} compared"
        self._far = [] if register.covers_all else register.coverage.far_tiles().tolist()
        self._differences = Differences(
            register, self.job.grid, self.options.min_area, self.job.threshold
        )
        self._scores: dict[int, float] = {}  # of the tiles in which something differs

    def prepare(self, store: Store, earlier: Sequence[Result]) -> None:
        store.add(self._mapped, [TileResult(tile_id, SKIPPED, OUTSIDE) for tile_id in self._far])

    def work(self, store: Store, cancel: threading.Event) -> tuple[int, int]:
        resumed, done = super().work(store, cancel)
        if not self.register.covers_all:
            self.register.coverage.settle(store.tiles(self._mapped))
        compared = 0
        with self.writing():
            for tiles in self._differences.compared(store.tiles(self._mapped)):
                store.add(self._compared, tiles)
                compared += len(tiles)
                self.listener(events.progress("comparing", compared, done))
            for outline in self._differences.outlines(store.tiles(self._compared)):
                best = max(outline.score, self._scores.get(outline.tile_id, 0))
                self._scores[outline.tile_id] = best
        return resumed - len(self._far), done

    def tiles(self, store: Store) -> Iterator[TileResult]:
        for tile in store.tiles(self._compared):
            if tile.tile_id in self._scores:
                score = round(self._scores[tile.tile_id], 4)
                yield replace(tile, status=CHANGED, skip_reason="", change_score=score)
            elif tile.change_score is not None:
                # A neighbour's outline may reach into it.
                score = round(min(tile.change_score, 0.99 * self.job.threshold), 4)
                yield replace(tile, status=UNCHANGED, change_score=score)
            else:
                yield tile

    def doubts(self, store: Store, partial: bool) -> list[str]:
        counts = self.register.ledger.counts()
        statuses: Counter[str] = Counter()
        for status, _, count in counts:
            statuses[status] += count
        doubts = [*super().doubts(store, partial), *self._outside(store)]
        if statuses[CANNOT_TELL]:
            hidden = counted(statuses[CANNOT_TELL], "recorded building")
            reasons = (f"{reason}: {count:,}" for _, reason, count in counts if reason)
            doubts.append(
                f"The image cannot tell the fate of {hidden} ({', '.join(reasons)}). Such a "
                "building is not listed as gone; the layer register marks it."
            )
        standing = statuses[STANDING] + statuses[EXTENDED]
        if statuses[GONE] > max(standing, _ENOUGH_TO_JUDGE):
            doubts.append(
                f"Only {standing:,} of {statuses.total():,} recorded buildings were found under a "
                f"roof. Check that {self.register.facts['name']} holds buildings and lies within "
                "15 m of them; if it does not, name its true CRS with --register-crs."
            )
        if statuses[GONE] and TREES not in self.job.model.manifest.cover_classes:
            doubts.append("This model maps no trees, so a building under trees may be called gone.")
        return doubts

    def _outside(self, store: Store) -> Iterator[str]:
        roofs = self.register.coverage.roofs_outside
        tiles = sum(tile.skip_reason == OUTSIDE for tile in store.tiles(self._compared))
        if roofs or tiles:
            left_out = [counted(tiles, "tile")] if tiles else []
            if roofs:
                left_out.append(f"about {roofs:,} roofs beside the register's edge")
            yield (
                f"The register {self.register.facts['name']} does not cover all of the image. The "
                f"ground beyond its outermost buildings was left out: {' and '.join(left_out)}. If "
                "that ground is the register's too, give --register-covers-all."
            )

    def _register_rows(self) -> Iterator[Row]:
        grid = self.job.grid
        for building in self.register.ledger.judged():
            yield building._asdict() | {
                "roof_share": round(building.roof_share, 2),
                "shift_m": round(math.hypot(building.across, building.down) * grid.pixel_m, 1),
                "area_m2": round(building.shape.area * grid.pixel_area(building.tile_id), 2),
            }

    def shapes(self, store: Store) -> Shapes:
        changes = self._differences.outlines(store.tiles(self._compared))
        return {"changes": changes, "register": self._register_rows()}

    def write(self, path: Path, store: Store, record: dict[str, Any]) -> Written:
        record["settings"]["register"] = self.register.facts
        return super().write(path, store, record)
