"""Which file lies behind a layer."""

from __future__ import annotations

import os

from qgis.core import QgsMapLayer, QgsProviderRegistry


def file_of(layer: QgsMapLayer) -> str:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get("path") or "")


def same_file(one: object, other: object) -> bool:
    return os.path.normcase(os.path.realpath(str(one))) == os.path.normcase(
        os.path.realpath(str(other))
    )
