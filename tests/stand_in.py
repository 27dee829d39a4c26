"""A change model of a few kilobytes, so that tests neither wait for nor pin the shipped weights.

It marks patches of 12 pixels or more across where some band differs by over 25. A patch that
became brighter in blue has appeared, and a darker one was removed. The folder is in format 1.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

BUILT, REMOVED, QUIET = "a building is built", "a building is removed", "there is no difference"
_WORDS = ["<pad>", "<start>", "<end>", "<unk>", *sorted({*f"{BUILT} {REMOVED} {QUIET}".split()})]
_STEPS = 8

_GRAPHS = {
    "detector": """
        (uint8[N,256,256,3] before, uint8[N,256,256,3] after)
        => (float[N] score, float[N,64,64] change, float[N,32,32] direction,
            float[N,256] features, int64[N] features_appeared)
        <float least = {25}, float sharp = {0.25}, float zero = {0}, float three = {3},
         float little = {0.1}, int64[1] band = {1}, int64[3] rest = {1, 2, 3},
         int64[1] blue = {2}> {
            old = Cast <to = 1> (before)
            new = Cast <to = 1> (after)
            difference = Sub (new, old)
            planes = Transpose <perm = [0, 3, 1, 2]> (difference)
            cells = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (planes)
            sizes = Abs (cells)
            largest = ReduceMax <axes = [1]> (sizes)
            lack = Sub (least, largest)
            eroded = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (lack)
            excess = Neg (eroded)
            opened = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (excess)
            logits = Mul (opened, sharp)
            change = Squeeze (logits, band)
            over = Greater (opened, zero)
            mask = Cast <to = 1> (over)
            count = ReduceSum <keepdims = 0> (mask, rest)
            some = Add (count, little)
            odds = Div (some, three)
            score = Log (odds)
            bluer = Gather <axis = 1> (cells, blue)
            signed = Mul (bluer, mask)
            around = AveragePool <kernel_shape = [6, 6], strides = [2, 2],
                                  pads = [2, 2, 2, 2]> (signed)
            direction = Squeeze (around, band)
            total = ReduceSum <keepdims = 0> (signed, rest)
            brighter = Greater (total, zero)
            features_appeared = Cast <to = 7> (brighter)
            coarse = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (largest)
            flat = Flatten (coarse)
            features = Add (flat, little)
        }""",
    "after_map": """
        (float[N,256] features) => (float[N,256] after_map) { after_map = Identity (features) }""",
    "encoder": """
        (float[N,256] features, int64[N] features_appeared, int64[R] rows)
        => (float[R,256] memory, int64[R] sentence, float[R,256] cache) {
            memory = Gather (features, rows)
            sentence = Gather (features_appeared, rows)
            cache = Identity (memory)
        }""",
    "decoder": """
        (float[R,256] memory, int64[R] sentence, int64[R,1] tokens, int64[1] position,
         float[C,256] cache, int64[R] parents)
        => (float[R,1,V] log_probabilities, float[R,1,256] attention, float[R,256] next_cache)
        <int64[1] beam = {1}> {
            steps = Gather (table, sentence)
            log_probabilities = Gather <axis = 1> (steps, position)
            attention = Unsqueeze (memory, beam)
            next_cache = Gather (cache, parents)
        }""",
}


def _word_table():
    """Log probabilities by sentence, step and word."""
    table = np.full((2, _STEPS, len(_WORDS)), 0.1 / len(_WORDS), np.float32)
    for row, sentence in enumerate((REMOVED, BUILT)):
        words = (sentence.split() + ["<end>"] * _STEPS)[:_STEPS]
        table[row, range(_STEPS), [_WORDS.index(word) for word in words]] = 0.9
    return np.log(table)


def write_stand_in(folder, **manifest):
    """Returns `folder`. `manifest` overrides keys of `model.json`."""
    import onnx.parser  # only here: the tests that run under Wine have no onnx

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for name, text in _GRAPHS.items():
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {name} {text}')
        if name == "decoder":
            model.graph.initializer.append(onnx.numpy_helper.from_array(_word_table(), "table"))
        content = model.SerializeToString()
        (folder / f"{name}.onnx").write_bytes(content)
        files[f"{name}.onnx"] = f"sha256:{hashlib.sha256(content).hexdigest()}"
    described = {
        "format_version": 1,
        "kind": "change",
        "name": folder.name,
        "network": {"change_head": True, "max_tokens": _STEPS},
        "vocabulary": _WORDS,
        "preprocessing": {"side": 256, "pixels": "uint8 RGB"},
        "beams": 1,
        "no_change_sentences": [QUIET],
        "terms": "A stand-in for tests.",
        "files": files,
    }
    (folder / "model.json").write_text(json.dumps(described | manifest))
    return folder
