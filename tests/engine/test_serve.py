"""The plugin's pipe, without QGIS."""

import json
import subprocess

import numpy as np
import pytest

from tests.helpers import COMMAND, DEMO_CHANGED, ENVIRONMENT, write_raster


class Engine:
    def __init__(self):
        self.process = subprocess.Popen(
            [*COMMAND, "serve"],
            env=ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)

    def answer(self):
        for event in map(json.loads, self.process.stdout):
            yield event
            if event["event"] in ("done", "error"):
                return

    def ask(self, verb, request=None, **arguments):
        request = {"verb": verb, "arguments": arguments, **(request or {})}
        self.send(json.dumps(request, default=str, ensure_ascii=False))
        return self.answer()


@pytest.fixture(scope="module")
def engine():
    served = Engine()
    with served.process:
        yield served
        served.process.stdin.close()
        assert served.process.wait(60) == 0  # it never outlives QGIS


@pytest.fixture
def job(pair, stand_in, tmp_path):
    output = tmp_path / "año.gpkg"
    return {
        "before": pair[0],
        "after": pair[1],
        "output": output,
        "model": stand_in,
        "scenes": "none",
    }


def test_a_run_is_streamed_and_then_explained(engine, job):
    heard = list(engine.ask("caption", **job))
    kinds = [event["event"] for event in heard]
    assert "heartbeat" in kinds and kinds.count("done") == 1
    (plan,) = (event for event in heard if event["event"] == "plan")
    assert plan["boxes"][0] == [620_000, 3_359_872, 620_512, 3_360_000]
    assert [model["name"] for model in plan["models"]] == ["stand-in"]
    found = [tile["tile_id"] for e in heard if e["event"] == "tiles" for tile in e["tiles"]]
    assert sorted(found) == DEMO_CHANGED and heard[-1]["output"] == str(job["output"])
    *_, explained = engine.ask("explain", result=job["output"], tile_id=9)
    assert len(explained["word_maps"]) == len(explained["caption"].split())


def test_an_error_has_a_code_and_names_controls_when_asked(engine, job):
    job["output"].write_text("something else")
    *_, error = engine.ask("caption", **job)
    assert (error["code"], error["mendable"]) == ("output_exists", True)
    assert "--overwrite" in error["message"]
    *_, error = engine.ask("caption", {"controls": {"overwrite": "Replace"}}, **job)
    assert "“Replace”" in error["message"] and "--overwrite" not in error["message"]


@pytest.mark.parametrize("line", ["not json", "[]", '{"verb": "dance"}'])
def test_a_bad_request_does_not_end_the_engine(engine, line):
    engine.send(line)
    assert list(engine.answer())[-1]["code"] == "unknown_verb"
    assert list(engine.ask("models"))[-1]["models"][0]["kind"] == "change"


def test_a_cancelled_run_is_finished_by_the_next_request(engine, job, images, tmp_path):
    for name, image in zip(("before", "after"), images, strict=True):
        job[name] = write_raster(tmp_path / f"{name}.tif", np.tile(image, (2, 8, 1)), tiled=True)
    for event in engine.ask("caption", **job, threads=1):
        if "seconds_left" in event:
            engine.send('{"verb": "cancel"}')
    assert event["partial"] and 0 < event["tiles"] < 192
    *_, done = engine.ask("caption", **job)
    assert (done["partial"], done["resumed"], done["tiles"]) == (False, event["tiles"], 192)
