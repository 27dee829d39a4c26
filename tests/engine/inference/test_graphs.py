"""The exported graphs against torch, and the beam search and devices around them."""

import numpy as np
import pytest

from changecap.inference.beam_search import BeamSearch
from changecap.inference.captioners import ChangeCaptioner, SceneDescriber
from changecap.inference.edges import with_edges
from changecap.inference.model_folder import Manifest, find_model
from changecap.inference.runtime import OnnxGraphs
from changecap.inference.vocabulary import SPECIAL_WORDS
from changecap.nets.graphs import TorchGraphs
from changecap.nets.weights import load_net

CHANGE, SCENE = find_model(None, "change"), find_model(None, "scene")
ANY_CHANGE = 1e-4  # so that whatever the weights find, a pair that differs is captioned


@pytest.fixture(scope="module")
def tiles(images):
    """Two pairs that differ, and one image twice."""
    before, after = images
    dates = [(before, after, np.s_[:256, 512:768]), (before, after, np.s_[512:, :256])]
    dates.append((before, before, np.s_[:256, :256]))
    return [[np.ascontiguousarray(row[date][row[2]]) for row in dates] for date in (0, 1)]


@pytest.fixture(scope="module")
def reference(tiles):
    return ChangeCaptioner(TorchGraphs(load_net(CHANGE)), CHANGE.manifest)(*tiles, ANY_CHANGE)


@pytest.mark.parametrize(
    ("precision", "bind", "tolerance", "of_heat"),
    [("fp32", False, 1e-3, 1e-4), ("fp16", True, 0.02, 2e-3), ("int8", False, 0.1, 0.025)],
)
def test_change_graphs_agree_with_torch(precision, bind, tolerance, of_heat, tiles, reference):
    """float16 with I/O binding is the GPU's path, here run on the CPU."""
    predictions = ChangeCaptioner(
        OnnxGraphs(CHANGE, precision=precision, bind=bind), CHANGE.manifest
    )(*tiles, ANY_CHANGE)
    assert [prediction.caption is None for prediction in predictions] == [False, False, True]
    for own, expected in zip(predictions, reference, strict=True):
        assert own.score == pytest.approx(expected.score, abs=tolerance)
        assert np.abs(own.heat - expected.heat).mean() < of_heat
        if own.caption and precision != "int8":
            assert own.caption.text == expected.caption.text
            np.testing.assert_allclose(
                own.caption.attention, expected.caption.attention, atol=tolerance
            )


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_scene_graphs_agree_with_torch(precision, tiles):
    expected = SceneDescriber(TorchGraphs(load_net(SCENE)), SCENE.manifest)(tiles[1])
    own = SceneDescriber(OnnxGraphs(SCENE, precision=precision), SCENE.manifest)(tiles[1])
    assert [caption.text for caption in own] == [caption.text for caption in expected]
    assert [c.confidence for c in own] == pytest.approx([c.confidence for c in expected], abs=0.01)


def test_running_out_of_memory_shrinks_the_batch(tiles, reference):
    class SmallGpu(OnnxGraphs):
        def run(self, graph, feeds):
            if graph == "detector" and len(feeds["before"]) > 1:
                raise RuntimeError("Failed to allocate memory for requested buffer")
            return super().run(graph, feeds)

    graphs = SmallGpu(CHANGE, precision="fp32")
    for name in ("detector", "sifter", "outliner", "encoder", "decoder"):
        if f"{name}.onnx" in CHANGE.manifest.files:
            graphs.session(name)
    graphs.device = "cuda"
    captioner = ChangeCaptioner(graphs, CHANGE.manifest)
    assert [v.score for v in captioner(*tiles, ANY_CHANGE)] == pytest.approx(
        [v.score for v in reference], abs=1e-3
    )
    assert captioner.batch == 1


class Bigrams:
    """Greedy would say "red car"; the likelier sentence is "blue house"."""

    words = [*SPECIAL_WORDS, "red", "blue", "car", "house"]
    following = {
        1: {4: 0.55, 5: 0.45},
        4: {6: 0.5, 7: 0.3, 2: 0.2},
        5: {7: 0.95, 6: 0.05},
        6: {2: 1},
        7: {2: 1},
    }

    def run(self, graph, feeds):
        table = np.full((8, 8), 1e-9, np.float32)
        for word, choices in self.following.items():
            table[word, list(choices)] = list(choices.values())
        tokens = feeds["tokens"]
        return {
            "log_probabilities": np.log(table[tokens]),
            "attention": np.eye(9)[tokens],
            "next_cache": feeds["cache"],
        }


def test_beams_beat_greedy_and_keep_their_own_attention():
    manifest = Manifest("scene", "", {"max_tokens": 5}, Bigrams.words, {})
    (caption,) = BeamSearch(Bigrams(), manifest)({"cache": np.zeros(1)}, 1)
    assert (caption.text, caption.confidence) == ("blue house", pytest.approx(0.7))
    assert [int(look.argmax()) for look in caption.attention] == [1, 5]
    assert (
        BeamSearch(Bigrams(), manifest, ["blue house"])({"cache": np.zeros(1)}, 1)[0].text
        == "red car"
    )
    captions = BeamSearch(Bigrams(), manifest)(
        {"cache": np.zeros(2)}, 2, np.eye(8, dtype=bool)[[0, 7]]
    )
    assert [caption.text for caption in captions] == ["blue house", "red car"]


@pytest.mark.parametrize("detector", ["canny", "sobel", "laplacian"])
def test_edges_lie_on_the_step(detector):
    image = np.zeros((32, 32, 3), np.uint8)
    image[:, 16:] = 200
    fused = with_edges(image, 32, detector)
    assert np.array_equal(fused[..., :3], image)
    assert (
        fused[:, 14:18, 3:].max() > 100
        and not fused[:, :12, 3:].any()
        and not fused[:, 20:, 3:].any()
    )
