"""Which file lies behind a layer, and what to call a new one."""

from __future__ import annotations

import hashlib
import os

from qgis.core import QgsMapLayer, QgsProviderRegistry


def file_of(layer: QgsMapLayer) -> str:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get("path") or "")


def short_hash(text: str) -> str:
    """For the name of a file that must change when `text` does."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def same_file(one: object, other: object) -> bool:
    return os.path.normcase(os.path.realpath(str(one))) == os.path.normcase(
        os.path.realpath(str(other))
    )
