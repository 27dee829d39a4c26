"""A GPU's way through a run. The card is the CPU in disguise."""

import threading

import numpy as np
import pytest

import changecap
from benchmarks import replay
from changecap.imagery.bands import BandLayout
from changecap.inference.devices import ChosenGraphs
from changecap.inference.runtime import OnnxGraphs
from changecap.pipeline import feeding, job
from changecap.pipeline.change import ChangeWorker
from tests.helpers import changed_ids, rows, write_raster

COLUMNS = 48  # six of a GPU's blocks
CHANGED = list(range(2, COLUMNS, 8))
QUICK = {"scenes": "none", "register": False}


@pytest.fixture(scope="module")
def strip(tmp_path_factory):
    """One row of tiles, with one new roof in each block."""
    folder = tmp_path_factory.mktemp("strip")
    before = np.random.default_rng(0).integers(70, 90, (256, 256 * COLUMNS, 3), np.uint8)
    after = before.copy()
    for tile_id in CHANGED:
        left = 256 * (tile_id - 1) + 60
        after[80:130, left : left + 40 + tile_id] = 220
    dates = {"before.tif": before, "after.tif": after}
    return [write_raster(folder / name, image, tiled=True) for name, image in dates.items()]


@pytest.fixture
def card(monkeypatch):
    """Runs get it. It lists the rows of each call, by graph."""
    calls = []

    class Card(OnnxGraphs):
        def run(self, graph, feeds):
            calls.append((graph, len(set(feeds.get("rows", ())))))
            return super().run(graph, feeds)

    def loaded(model, *_):
        graphs = ChosenGraphs(Card(model), "disguised", [])
        graphs.device = "webgpu"
        return graphs

    monkeypatch.setattr(job, "_loaded", loaded)
    return calls


def test_batches_are_filled_across_blocks_and_alter_no_result(
    strip, stand_in, out, tmp_path, request
):
    changecap.caption(*strip, tmp_path / "cpu.gpkg", model=stand_in, device="cpu", **QUICK)
    calls = request.getfixturevalue("card")
    changecap.caption(*strip, out, model=stand_in, threads=3, **QUICK)
    assert changed_ids(out) == CHANGED
    for layer in ("tiles", "changes", "attention"):
        assert rows(out, layer) == rows(tmp_path / "cpu.gpkg", layer)
    captioned = [count for graph, count in calls if graph == "encoder"]
    assert sum(captioned) == len(CHANGED) and max(captioned) > 1  # a block has only one


@pytest.mark.usefixtures("card")
def test_reading_the_card_and_tracing_go_on_at_once(strip, stand_in, out, monkeypatch):
    """Each step waits, at its own place in the strip, until the other two have reached theirs."""
    meeting, met = threading.Barrier(3, timeout=60), []

    def waiting(name, is_the_place):
        step = getattr(ChangeWorker, name)

        def wait_and_step(worker, *arguments):
            if is_the_place(*arguments):
                met.append(meeting.wait())
            return step(worker, *arguments)

        monkeypatch.setattr(ChangeWorker, name, wait_and_step)

    monkeypatch.setattr(feeding, "_BATCHES_A_GROUP", 1)
    waiting("trace", lambda tile, finding: tile.tile_id == 1)
    waiting("predict", lambda tiles: tiles[0].tile_id == 5)
    waiting("read", lambda block, wanted: 25 in wanted)
    changecap.caption(*strip, out, model=stand_in, threads=3, **QUICK)
    assert sorted(met) == [0, 1, 2] and changed_ids(out) == CHANGED


def test_threads_read_one_file_at_the_same_time(strip, stand_in, out, monkeypatch):
    meeting, read, datasets = threading.Barrier(3, timeout=60), BandLayout.read, set()

    def waiting(layout, dataset, window, *rest, **keywords):
        in_a_run = threading.current_thread() is not threading.main_thread()
        if in_a_run and dataset.name.endswith("after.tif") and window.col_off in (2048, 3072, 4096):
            datasets.add(id(dataset))
            meeting.wait()
        return read(layout, dataset, window, *rest, **keywords)

    monkeypatch.setattr(BandLayout, "read", waiting)
    changecap.caption(*strip, out, model=stand_in, device="cpu", threads=3, **QUICK)
    assert len(datasets) == 3 and changed_ids(out) == CHANGED


@pytest.mark.usefixtures("card")
def test_a_cancelled_run_on_a_gpu_is_finished_by_the_next(strip, stand_in, out, monkeypatch):
    cancel, predict = threading.Event(), ChangeWorker.predict

    def slow_after_the_first(worker, tiles):
        if tiles[0].tile_id > 1:
            stopped.wait(60)
        return predict(worker, tiles)

    def cancel_on_progress(event):
        if event.get("done"):
            cancel.set()

    stopped, options = threading.Event(), {"model": stand_in, **QUICK}
    monkeypatch.setattr(ChangeWorker, "predict", slow_after_the_first)
    part = changecap.caption(*strip, out, cancel=cancel, on_event=cancel_on_progress, **options)
    stopped.set()
    assert part.partial and changecap.caption(*strip, out, **options).resumed == part.tiles == 4
    assert changed_ids(out) == CHANGED and len(rows(out)) == COLUMNS


def test_the_replay_gives_the_first_runs_result_without_a_network(strip, stand_in, out, tmp_path):
    with replay.replayed_cards() as cards:
        changecap.caption(*strip, out, model=stand_in, **QUICK)
        for card in cards.values():
            card.recording, card._cpu = False, None
        changecap.caption(*strip, tmp_path / "again.gpkg", model=stand_in, threads=1, **QUICK)
    assert rows(tmp_path / "again.gpkg") == rows(out) and changed_ids(out) == CHANGED
