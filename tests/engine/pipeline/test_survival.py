"""Runs are interrupted in every way, and end as an unbroken one does."""

import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from itertools import takewhile

import numpy as np
import pytest
from click.testing import CliRunner

import changecap
from changecap.cli.main import commands
from changecap.errors import ImageryChangedError, OutputError, OutputExistsError, ReviewsAtRiskError
from changecap.pipeline.store import store_path
from changecap.results.reading import Result
from tests.helpers import ENVIRONMENT, content, edit, rows, write_raster

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
QUICK = {"model": "stand-in", "scenes": "none", "threads": 1}
FLAGS = ("--model", "stand-in", "--scenes", "none", "--threads", "1")
TILES = 48


@pytest.fixture(scope="module", autouse=True)
def stand_in_by_name(stand_in):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHANGECAP_MODELS", str(stand_in))
        patch.setitem(ENVIRONMENT, "CHANGECAP_MODELS", str(stand_in))
        yield


@pytest.fixture(scope="module")
def strip(images, tmp_path_factory, stand_in_by_name):
    """Twelve blocks of four tiles, and their unbroken result."""
    folder = tmp_path_factory.mktemp("strip")
    paths = [
        write_raster(folder / f"{n}.tif", np.tile(image[:256], (1, TILES // 4, 1)), tiled=True)
        for n, image in enumerate(images)
    ]
    return paths, content(changecap.caption(*paths, folder / "whole.gpkg", **QUICK).output)


# Stops at its first event of one stage, until its stdin gets a line or closes.
PAUSING = """
import sys
from changecap.cli import console, main
show, stage = console.Console.__call__, [sys.argv.pop(1)]
def pausing(self, event):
    show(self, event)
    if event.get("stage") in stage and ("seconds_left" in event or "writing" in stage):
        print("paused", stage.pop(), flush=True)
        sys.stdin.readline()
console.Console.__call__ = pausing
main.main()
"""


def paused(paths, out, stage="tiles"):
    """The command, with one more block in its store, or about to write; and what it resumed."""
    run = subprocess.Popen(
        [sys.executable, "-c", PAUSING, stage, "caption", *paths, "-o", out, "--json", *FLAGS],
        env=ENVIRONMENT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        # A shell has its background jobs ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    heard = map(json.loads, list(takewhile(lambda line: line.startswith("{"), run.stdout)))
    return run, next(event["done"] for event in heard if event["event"] == "progress")


def cancelled(paths, out, **options):
    cancel = threading.Event()
    return changecap.caption(
        *paths,
        out,
        cancel=cancel,
        on_event=lambda event: event["event"] == "tiles" and cancel.set(),
        **QUICK | options,
    )


@posix_only
def test_each_kill_is_resumed_from_the_last(strip, out):
    resumed = []
    for stop, stage in [("SIGINT", "tiles"), ("SIGKILL", "tiles"), ("SIGKILL", "writing")]:
        run, found = paused(strip[0], out, stage)
        resumed.append(found)
        with run:
            run.send_signal(getattr(signal, stop))
            assert run.wait(60) == (130 if stop == "SIGINT" else -9)
        assert not out.exists()
    resumed.append(changecap.caption(*strip[0], out, **QUICK).resumed)
    assert resumed == [0, 4, 8, TILES]
    assert content(out) == strip[1]


@pytest.mark.skipif(sys.platform != "linux", reason="limits a running process")
@pytest.mark.parametrize("stage", ["tiles", "writing"])
def test_a_full_disk_is_named_and_loses_nothing(stage, strip, out):
    import resource

    run, _ = paused(strip[0], out, stage)
    with run:
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        error = json.loads(run.communicate()[0].splitlines()[-1])
    assert (run.returncode, out.exists()) == (2, False)
    assert error["code"] == "unwritable" and "disk space" in error["message"]
    assert changecap.caption(*strip[0], out, **QUICK).resumed == (4 if stage == "tiles" else TILES)
    assert content(out) == strip[1]


@posix_only
def test_two_runs_cannot_share_an_output(strip, out):
    first, _ = paused(strip[0], out)
    with first:
        with pytest.raises(OutputError, match="Another run"):
            changecap.caption(*strip[0], out, overwrite=True, **QUICK)
        first.communicate()
    assert content(out) == strip[1]


def test_a_cancelled_run_can_be_reviewed_and_finished(strip, out):
    part = cancelled(strip[0], out)
    assert part.partial and Result(out).run["partial"] and len(rows(out)) == part.tiles < TILES
    edit(out, "UPDATE tiles SET review = 'rejected', review_note = 'año' WHERE tile_id = 3")
    edit(out, "UPDATE changes SET review = 'accepted' WHERE change_id = 2")
    marked = rows(out, "changes")[1]["shape"]
    assert changecap.caption(*strip[0], out, **QUICK).resumed == part.tiles
    assert [(t["tile_id"], t["review_note"]) for t in rows(out) if t["review"]] == [(3, "año")]
    assert [f["shape"] for f in rows(out, "changes") if f["review"]] == [marked]
    assert not store_path(out).exists()


def test_a_part_never_replaces_a_finished_result(strip, result):
    before = result.read_bytes()
    assert cancelled(strip[0], result, overwrite=True).output is None
    assert result.read_bytes() == before


def test_other_settings_or_inputs_are_never_mixed_in(strip, out):
    done = cancelled(strip[0], out).tiles
    assert cancelled(strip[0], out, overwrite=True, threshold=0.4).resumed == 0
    assert cancelled(strip[0], out).resumed == done  # nor did they wipe the first run's work
    os.utime(strip[0][0])
    assert cancelled(strip[0], out, overwrite=True).resumed == 0


def test_a_damaged_store_is_started_afresh(strip, out):
    store_path(out).write_bytes(b"rubbish" * 999)
    assert cancelled(strip[0], out).tiles > 0


def test_reviews_need_an_explicit_yes(pair, result):
    one_tile = {"bbox": (620_010, 3_359_900, 620_020, 3_359_990), **QUICK}
    with pytest.raises(OutputExistsError):
        changecap.caption(*pair, result)
    edit(result, "UPDATE changes SET review_note = 'look' WHERE change_id = 1")
    with pytest.raises(ReviewsAtRiskError, match="1 review"):
        changecap.caption(*pair, result, overwrite=True)
    with closing(sqlite3.connect(result)) as other_program:
        other_program.executescript("PRAGMA journal_mode = WAL; SELECT * FROM tiles")
        with pytest.raises(OutputError, match="open in another program"):
            changecap.caption(*pair, result, overwrite=True, discard_reviews=True)
    assert (
        changecap.caption(*pair, result, overwrite=True, discard_reviews=True, **one_tile).tiles
        == 1
    )


def test_an_unreadable_block_is_skipped_and_the_advice_works(images, pair, tmp_path, out):
    before = write_raster(tmp_path / "cut.tif", images[0], tiled=True, compress="deflate")
    os.truncate(before, before.stat().st_size - 20_000)
    summary = changecap.caption(before, pair[1], out, **QUICK)
    assert summary.skip_reasons == {"unreadable": 1} and summary.changed == 4
    assert "cut.tif" in rows(out)[-1]["skip_reason"]
    edit(out, "UPDATE tiles SET review = 'accepted' WHERE tile_id = 3")

    shutil.copy(pair[0], before)
    advice = summary.warnings[-1].partition("the same command with ")[2].partition(", which")[0]
    same = list(map(str, ["caption", before, pair[1], "-o", out, *FLAGS]))
    assert CliRunner().invoke(commands, same + shlex.split(advice)).exit_code == 0
    assert [tile["tile_id"] for tile in rows(out) if tile["review"] or tile["skip_reason"]] == [3]


@pytest.mark.parametrize("keeps_time", [False, True])
def test_imagery_overwritten_during_a_run_is_noticed(keeps_time, strip, tmp_path, out):
    before, after = strip[0][0], shutil.copy(strip[0][1], tmp_path / "after.tif")
    times = (after.stat().st_atime_ns, after.stat().st_mtime_ns)

    def overwrite_with(path):
        with after.open("r+b") as file:
            file.write(path.read_bytes())
        if keeps_time:
            os.utime(after, ns=times)

    def listener(event):
        if event.get("done") == 4:
            overwrite_with(before)

    with pytest.raises(ImageryChangedError, match="after.tif"):
        changecap.caption(before, after, out, on_event=listener, **QUICK)
    assert not out.exists()
    overwrite_with(strip[0][1])
    changecap.caption(before, after, out, **QUICK)
    assert content(out) == strip[1]
    overwrite_with(before)
    with pytest.raises(ImageryChangedError, match="since the run"):
        changecap.explain(out, 3)


def test_a_dask_cluster_equals_a_local_run_though_a_worker_dies(strip, out, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setenv("PYTHONPATH", ENVIRONMENT["PYTHONPATH"])
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    with LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=50
    ) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(event):
            if event["event"] == "tiles" and victims:
                os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

        summary = changecap.caption(
            *strip[0], out, scheduler=cluster.scheduler_address, on_event=kill_one, **QUICK
        )
        with Client(cluster) as client:
            state = "'onnxruntime' in __import__('sys').modules, __import__('os').getenv(name)"
            switches = client.run(eval, state, {"name": "ORT_DISABLE_TELEMETRY"}).values()
    assert {switch for loaded, switch in switches if loaded} == {"1"}
    assert not victims and "Dask" in summary.device
    assert content(out) == strip[1]


def test_looking_at_the_imagery_in_qgis_does_not_restart_a_run(strip, out):
    done = cancelled(strip[0], out).tiles
    statistics = '<PAMDataset><Metadata><MDI key="A">1</MDI></Metadata></PAMDataset>'
    strip[0][1].with_suffix(".tif.aux.xml").write_text(statistics)
    assert cancelled(strip[0], out).resumed == done
