"""Names for the kinds of array that pass between the engine's parts."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

TILE = 256
"""The side of a tile, in pixels."""

Image: TypeAlias = NDArray[np.uint8]
"""Rows by columns by RGB, as the models take it. A batch has one more axis in front."""

Mask: TypeAlias = NDArray[np.bool_]
"""True where something holds: a pixel is valid, a word is banned."""

FloatMap: TypeAlias = NDArray[np.floating[Any]]
"""Logits, probabilities, attention, shifts or coordinates."""

Integers: TypeAlias = NDArray[np.integer[Any]]
"""Tile ids, token ids, labels or indices."""

Samples: TypeAlias = NDArray[np.number[Any]]
"""A raster's values as stored, of any bit depth, before they are stretched into an `Image`."""

Shapes: TypeAlias = NDArray[np.object_]
"""Shapely geometries."""
