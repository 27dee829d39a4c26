from itertools import combinations

import cv2
import numpy as np
import pytest

from changecap.resultfile import colours
from tests.helpers import ROOT

# Linear RGB as seen with each deficiency in full: Machado, Oliveira and Fernandes, 2009.
SIGHTS = {
    "normal": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
GROUPS = {
    "changes": colours.KINDS,
    "ground": colours.COVER,
    "cover": colours.COVER,
    "cover_change": colours.COVER,
    "attention": colours.ATTENTION,
}


@pytest.mark.parametrize("style", GROUPS)
def test_a_style_has_the_named_colours_and_the_colour_blind_can_tell_them_apart(style):
    values = [list(bytes.fromhex(colour[1:])) for colour in GROUPS[style].values()]
    text = (ROOT / "resources" / "styles" / f"{style}.qml").read_text("utf-8")
    assert all('value="{},{},{},'.format(*rgb) in text for rgb in values)
    for sight in SIGHTS.values():
        seen = ((np.array(values) / 255) ** 2.2 @ np.transpose(sight)).clip(0, 1)
        lab = cv2.cvtColor(np.float32([seen]), cv2.COLOR_LRGB2Lab)[0]
        assert min(np.linalg.norm(one - other) for one, other in combinations(lab, 2)) > 20
