"""Registers the algorithms."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..core.common import icon
from .captioning import Caption, Describe, Plan, Series
from .checking import Demo, Doctor, Models
from .merging import Merge
from .register import Reconcile, Updates
from .report import Report
from .setup import Install
from .training import Dataset, Evaluate, Export, Train


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "changecap"

    def name(self) -> str:
        return "ChangeCap"

    def icon(self) -> QIcon:
        return icon()

    def loadAlgorithms(self) -> None:
        for algorithm in (
            Caption,
            Describe,
            Series,
            Reconcile,
            Updates,
            Plan,
            Merge,
            Report,
            Dataset,
            Train,
            Evaluate,
            Export,
            Install,
            Doctor,
            Models,
            Demo,
        ):
            self.addAlgorithm(algorithm())
