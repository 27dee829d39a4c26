"""The scene captioner's input: an image and its edges. Training calls the same function."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

DETECTORS = ("none", "canny", "sobel", "laplacian")


def with_edges(image: NDArray[Any], side: int, detector: str) -> NDArray[Any]:
    """8-bit RGB resized to `side`, with each colour's edges as channels 4 to 6."""
    if image.shape[:2] != (side, side):
        image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    if detector == "none":
        return image
    smooth = cv2.GaussianBlur(image, (3, 3), 0)
    if detector == "canny":
        edges = cv2.merge([cv2.Canny(colour, 50, 150) for colour in cv2.split(smooth)])
    elif detector == "sobel":
        across, down = (cv2.Sobel(smooth, cv2.CV_32F, x, 1 - x) for x in (1, 0))
        edges = cv2.convertScaleAbs(np.hypot(across, down))
    elif detector == "laplacian":
        edges = cv2.convertScaleAbs(cv2.Laplacian(smooth, cv2.CV_16S, ksize=3), alpha=2)
    else:
        raise ValueError(f"edges must be one of {DETECTORS}")
    return np.concatenate([image, edges], -1)
