"""Finds where footprints and picture disagree, as they do wherever a layer is out of date.

Most footprints are right, so they teach what a roof looks like in this imagery. That is far too
crude to map buildings with, but enough to withhold the plainest mistakes from training.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from changecap.arrays import FloatMap, Image, Mask
from changecap.inference.regions import sigmoid

_STEP = 2  # pixels to a cell
_CELLS_A_PICTURE = 1500
_LAB_SPREAD = np.array([50, 8, 8], np.float32)
_RIDGE = 1.0
_NEWTON_STEPS = 8


def _features(picture: Image) -> FloatMap:
    """Of each cell: colour and roughness, near and farther around."""
    small = cv2.resize(picture, None, fx=1 / _STEP, fy=1 / _STEP, interpolation=cv2.INTER_AREA)
    colour = (cv2.cvtColor(small, cv2.COLOR_RGB2Lab).astype(np.float32) - 128) / _LAB_SPREAD
    light = colour[..., 0]
    rough = np.log(0.05 + np.abs(cv2.Laplacian(light, -1))) + 2
    shade = light - cv2.erode(light, np.ones((15, 15), np.uint8))
    near, far = (cv2.GaussianBlur(np.dstack([colour, rough]), (0, 0), blur) for blur in (1, 6))
    return np.dstack([near, far, shade, np.ones_like(light)])


@dataclass(frozen=True)
class RoofModel:
    """A logistic regression on the products of the features."""

    weights: FloatMap

    @classmethod
    def fitted(cls, examples: Iterable[tuple[Image, Mask, Mask]]) -> RoofModel:
        """Each example is a picture, its footprints, and the pixels that may be used."""
        rng, rows, targets = np.random.default_rng(0), [], []
        for picture, roofs, usable in examples:
            cells = np.flatnonzero(usable[::_STEP, ::_STEP])
            cells = rng.permutation(cells)[:_CELLS_A_PICTURE]
            features = _features(picture)
            rows.append(features.reshape(-1, features.shape[-1])[cells])
            targets.append(roofs[::_STEP, ::_STEP].ravel()[cells])
        features, target = np.concatenate(rows), np.concatenate(targets)
        square = np.zeros((features.shape[1],) * 2, np.float32)
        first, second = np.triu_indices(len(square))
        terms = (features[:, first] * features[:, second]).astype(np.float64)
        weights, ridge = np.zeros(len(first)), _RIDGE * np.eye(len(first))
        for _ in range(_NEWTON_STEPS):
            chance = sigmoid(terms @ weights)
            curvature = (terms.T * (chance * (1 - chance))) @ terms + ridge
            weights += np.linalg.solve(curvature, terms.T @ (target - chance) - ridge @ weights)
        square[first, second] = weights
        return cls(square)

    def chances(self, picture: Image) -> FloatMap:
        """That each pixel is a roof."""
        features = _features(picture)
        logits = np.einsum("ijk,ijk->ij", features @ self.weights, features)
        return cv2.resize(sigmoid(logits), picture.shape[1::-1])
