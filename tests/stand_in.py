"""Change models of a few kilobytes, so that tests neither wait for nor pin the shipped weights.

A building has changed where some band differs by over 25, in a patch 12 pixels or more across. It
appeared if it became a pale roof, or else brighter in blue. Land cover is the nearest of `COLOURS`.
Ground has changed, and no building, where either date is painted in exactly one of them and
neither is a roof.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

COLOURS = {
    "building": (215, 215, 215),
    "paved": (130, 130, 160),
    "bare": (190, 150, 100),
    "vegetation": (100, 140, 60),
    "trees": (30, 80, 30),
    "water": (20, 50, 110),
    "pool": (60, 200, 230),
}
BUILT, REMOVED, QUIET = "a building is built", "a building is removed", "there is no difference"
MANY_BUILT, MANY_REMOVED = "buildings are built", "buildings are removed"
GROUND = "the ground has changed"
_SENTENCES = (GROUND, REMOVED, MANY_REMOVED, BUILT, MANY_BUILT)
_WORDS = ["<pad>", "<start>", "<end>", "<unk>", *sorted({*" ".join([*_SENTENCES, QUIET]).split()})]
_STEPS = 8

_CONSTANTS = """
    <float least = {25}, float sharp = {0.25}, float zero = {0}, float one = {1}, float two = {2},
     float three = {3}, float five = {5}, float minus_five = {-5}, float little = {0.1},
     float faint = {0.01}, float exact = {-0.2}, float[4] twice = {1, 1, 2, 2},
     int64[1] first = {0}, int64[1] band = {1},
     int64[1] blue = {2}, int64[3] rest = {1, 2, 3}, int64[2] plane = {2, 3},
     int64[6] others = {1, 2, 3, 4, 5, 6}, int64 last = {-1}, int64 last_but_one = {-2}>"""
# `opened` is above zero on changed buildings, in cells of 4 pixels.
_DIFFERENCE = """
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
    over = Greater (opened, zero)
    mask = Cast <to = 1> (over)
    count = ReduceSum <keepdims = 0> (mask, rest)
    coarse = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (largest)
    flat = Flatten (coarse)
    some = Add (count, little)
"""
# For the date @: minus each colour's squared distance, in cells of 2 pixels.
_COVER = """
    @_planes = Transpose <perm = [0, 3, 1, 2]> (@)
    @_cells = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (@_planes)
    @_squares = Mul (@_cells, @_cells)
    @_terms = Concat <axis = 1> (@_cells, @_squares)
    @_cover = Conv (@_terms, colour_weights, colour_biases)
    @_roof = Gather <axis = 1> (@_cover, first)
    @_others = Gather <axis = 1> (@_cover, others)
    @_other = ReduceMax <axes = [1]> (@_others)
    @_margin = Sub (@_roof, @_other)
"""
_ROOFS = """
    @_sure = Clip (@_margin, minus_five, five)
    @_blue = Gather <axis = 1> (@_cells, blue)
    @_around = AveragePool <kernel_shape = [11, 11], pads = [5, 5, 5, 5]> (@_blue)
    @_hint = Mul (@_around, faint)
    @_lifted = Add (@_sure, @_hint)
    @_buildings = Sub (@_lifted, two)
    @_dated = Unsqueeze (@_cover, band)
"""


def _both_dates(steps):
    return steps.replace("@", "old") + steps.replace("@", "new")


# `painted` is 1 on changed ground.
_PAINT = f"""
    {_both_dates(_COVER)}
    nearest = Max (old_other, new_other)
    is_exact = Greater (nearest, exact)
    roofs = Max (old_margin, new_margin)
    no_roof = Less (roofs, zero)
    steps = Sub (new_cells, old_cells)
    step_sizes = Abs (steps)
    step = ReduceMax <axes = [1]> (step_sizes)
    differs = Greater (step, least)
    is_ground = And (is_exact, no_roof)
    is_painted = And (is_ground, differs)
    painted = Cast <to = 1> (is_painted)
"""
_GRAPHS = {
    "detector": f"""
        (uint8[N,H,W,3] before, uint8[N,H,W,3] after)
        => (float[N] score, float[N,Y,X] ground, float[N,1] style) {_CONSTANTS} {{
            {_DIFFERENCE} {_PAINT}
            paint = ReduceSum <keepdims = 0> (painted, rest)
            most = Max (some, paint)
            odds = Div (most, three)
            doubled = Log (odds)
            score = Div (doubled, two)
            ground = Squeeze (logits, band)
            style = Unsqueeze (score, band)
        }}""",
    "outliner": f"""
        (uint8[N,256,256,3] before, uint8[N,256,256,3] after, int64[R] rows)
        => (float[R,128,128] change, float[R,128,128] ground, float[R,2,128,128] buildings,
            float[R,2,7,128,128] cover, float[R,256] features) {_CONSTANTS} {{
            {_DIFFERENCE} {_PAINT} {_both_dates(_ROOFS)}
            fine = Resize <mode = "cubic"> (logits, , twice)
            near_paint = MaxPool <kernel_shape = [5, 5], pads = [2, 2, 2, 2]> (painted)
            is_near = Greater (near_paint, zero)
            built = Where (is_near, minus_five, fine)
            all_change = Squeeze (built, band)
            change = Gather (all_change, rows)
            any_kind = Where (is_painted, five, built)
            all_ground = Squeeze (any_kind, band)
            ground = Gather (all_ground, rows)
            all_buildings = Concat <axis = 1> (old_buildings, new_buildings)
            buildings = Gather (all_buildings, rows)
            all_cover = Concat <axis = 1> (old_dated, new_dated)
            cover = Gather (all_cover, rows)
            all_features = Add (flat, little)
            features = Gather (all_features, rows)
        }}""",
    "after_map": """
        (float[N,256] features) => (float[N,256] after_map) { after_map = Identity (features) }""",
    "encoder": f"""
        (float[N,256] features, int64[R] rows, float[R,16,16,16] transitions)
        => (float[R,256] memory, int64[R] sentence, float[R,256] cache) {_CONSTANTS} {{
            memory = Gather (features, rows)
            cache = Identity (memory)
            totals = ReduceSum <keepdims = 0> (transitions, plane)
            appeared = Gather <axis = 1> (totals, last_but_one)
            removed = Gather <axis = 1> (totals, last)
            few_appeared = Min (appeared, two)
            built = Add (few_appeared, two)
            few_removed = Min (removed, two)
            is_built = Greater (appeared, zero)
            choice = Where (is_built, built, few_removed)
            sentence = Cast <to = 7> (choice)
        }}""",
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
_FORMAT_1_GRAPHS = {
    "detector": f"""
        (uint8[N,256,256,3] before, uint8[N,256,256,3] after)
        => (float[N] score, float[N,64,64] change, float[N,32,32] direction,
            float[N,256] features, int64[N] features_sentence) {_CONSTANTS} {{
            {_DIFFERENCE}
            change = Squeeze (logits, band)
            odds = Div (some, three)
            score = Log (odds)
            bluer = Gather <axis = 1> (cells, blue)
            signed = Mul (bluer, mask)
            around = AveragePool <kernel_shape = [6, 6], strides = [2, 2],
                                  pads = [2, 2, 2, 2]> (signed)
            direction = Squeeze (around, band)
            total = ReduceSum <keepdims = 0> (signed, rest)
            brighter = Greater (total, zero)
            choice = Where (brighter, three, one)
            features_sentence = Cast <to = 7> (choice)
            features = Add (flat, little)
        }}""",
    "after_map": _GRAPHS["after_map"],
    "encoder": """
        (float[N,256] features, int64[N] features_sentence, int64[R] rows)
        => (float[R,256] memory, int64[R] sentence, float[R,256] cache) {
            memory = Gather (features, rows)
            sentence = Gather (features_sentence, rows)
            cache = Identity (memory)
        }""",
    "decoder": _GRAPHS["decoder"],
}


def _weights():
    """Log probabilities by sentence, step and word; and the terms of a colour's distance."""
    table = np.full((len(_SENTENCES), _STEPS, len(_WORDS)), 0.1 / len(_WORDS))
    for row, sentence in enumerate(_SENTENCES):
        words = (sentence.split() + ["<end>"] * _STEPS)[:_STEPS]
        table[row, range(_STEPS), [_WORDS.index(word) for word in words]] = 0.9
    colours = np.array(list(COLOURS.values()))
    terms = np.hstack([2 * colours, -np.ones_like(colours)]) / 500
    return {
        "table": np.log(table),
        "colour_weights": terms[..., None, None],
        "colour_biases": -(colours**2).sum(1) / 500,
    }


def _write(folder, graphs, manifest):
    import onnx.parser  # only here: the tests that run under Wine have no onnx

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for name, text in graphs.items():
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {name} {text}')
        for key, values in _weights().items():
            if key in text:
                tensor = onnx.numpy_helper.from_array(values.astype(np.float32), key)
                model.graph.initializer.append(tensor)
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


def write_stand_in(folder, **manifest):
    """Returns `folder`. `manifest` overrides keys of `model.json`."""
    own = {
        "format_version": 3,
        "network": {"change_head": True, "outlines": True, "max_tokens": _STEPS},
        "cover_classes": list(COLOURS),
        # An outline scores its mean probability.
        "calibration": {
            "slope": 2,
            "intercept": 0,
            "tile_screen": 2,
            "outline_mean": 1,
            "outline_bias": 0,
        },
    }
    return _write(folder, _GRAPHS, own | manifest)


def write_format_1_stand_in(folder, **manifest):
    """It has no outliner, ground or cover."""
    return _write(folder, _FORMAT_1_GRAPHS, manifest)
