"""Runs are interrupted in every way, and end as an unbroken one does."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import numpy as np
import pytest

import changecap
from changecap.errors import OutputError, OutputExistsError, ReviewsAtRiskError
from changecap.pipeline.store import store_path
from changecap.results.reading import Result
from tests.helpers import COMMAND, ENVIRONMENT, command, content, edit, rows, write_raster

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
QUICK = {"scenes": "none", "threads": 1}
FLAGS = ("--scenes", "none", "--threads", "1")


@pytest.fixture(scope="module")
def strip(images, tmp_path_factory):
    """Six blocks of four tiles, and their unbroken result."""
    folder = tmp_path_factory.mktemp("strip")
    paths = [
        write_raster(folder / f"{n}.tif", np.tile(image[:256], (1, 6, 1)), tiled=True)
        for n, image in enumerate(images)
    ]
    return paths, content(changecap.caption(*paths, folder / "whole.gpkg", **QUICK).output)


def started(paths, out):
    """Returns once one more block is in the store."""
    run = subprocess.Popen(
        [*COMMAND, "caption", *paths, "-o", out, "--json", *FLAGS],
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        # A shell has its background jobs ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    for event in map(json.loads, run.stdout):
        if event["event"] == "progress" and (
            "seconds_left" in event or event["stage"] == "writing"
        ):
            return run
    raise AssertionError("the run made no progress")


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
def test_kills_at_random_moments(strip, out):
    moments = random.Random(1)
    for stop in (signal.SIGINT, signal.SIGKILL, signal.SIGKILL, signal.SIGKILL):
        with started(strip[0], out) as run:
            time.sleep(moments.uniform(0, 0.25))
            run.send_signal(stop)
            run.stdout.read()
        if out.exists():
            break
        assert run.returncode == (130 if stop == signal.SIGINT else -9)
    else:
        assert changecap.caption(*strip[0], out, **QUICK).resumed >= 16
    assert content(out) == strip[1]


@posix_only
@pytest.mark.parametrize("room", [50_000, 150_000])
def test_a_full_disk_is_named_and_loses_nothing(room, strip, out):
    import resource

    full = command(
        "caption",
        *strip[0],
        "-o",
        out,
        *FLAGS,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert (full.returncode, out.exists()) == (2, False), full.stderr
    assert "disk space" in full.stderr and "Traceback" not in full.stderr
    assert changecap.caption(*strip[0], out, **QUICK).resumed > 0 or room < 100_000
    assert content(out) == strip[1]


@posix_only
def test_two_runs_cannot_share_an_output(strip, out):
    with started(strip[0], out) as first:
        first.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(OutputError, match="Another run"):
                changecap.caption(*strip[0], out, overwrite=True)
        finally:
            first.send_signal(signal.SIGCONT)
        first.stdout.read()
    assert content(out) == strip[1]


def test_a_cancelled_run_can_be_reviewed_and_finished(strip, out):
    part = cancelled(strip[0], out)
    assert part.partial and Result(out).run["partial"] and len(rows(out)) == part.tiles < 24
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
    one_tile = {"bbox": (620_010, 3_359_900, 620_020, 3_359_990)}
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


def test_an_unreadable_block_is_skipped_and_counted(images, pair, tmp_path, out):
    before = write_raster(tmp_path / "cut.tif", images[0], tiled=True, compress="deflate")
    os.truncate(before, before.stat().st_size - 20_000)
    summary = changecap.caption(before, pair[1], out, scenes="none")
    assert summary.skip_reasons == {"unreadable": 1} and summary.changed == 4
    assert "cut.tif" in rows(out)[-1]["skip_reason"]


def test_a_dask_cluster_equals_a_local_run_though_a_worker_dies(strip, out, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setenv("PYTHONPATH", ENVIRONMENT["PYTHONPATH"])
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
    assert not victims and "Dask" in summary.device
    assert content(out) == strip[1]


def test_looking_at_the_imagery_in_qgis_does_not_restart_a_run(strip, out):
    done = cancelled(strip[0], out).tiles
    statistics = '<PAMDataset><Metadata><MDI key="A">1</MDI></Metadata></PAMDataset>'
    strip[0][1].with_suffix(".tif.aux.xml").write_text(statistics)
    assert cancelled(strip[0], out).resumed == done
