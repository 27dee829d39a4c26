"""Registers the algorithms."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingProvider

from ..core.common import icon
from .captioning import Caption, Describe
from .report import Report
from .results import Dataset
from .setup import Install


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "changecap"

    def name(self) -> str:
        return "ChangeCap"

    def icon(self) -> Any:
        return icon()

    def loadAlgorithms(self) -> None:
        for algorithm in (Caption, Describe, Report, Dataset, Install):
            self.addAlgorithm(algorithm())
