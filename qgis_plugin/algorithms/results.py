"""changecap:dataset."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
)

from ..core.common import tr
from ..core.engine import Engine
from .base import Algorithm, Values


class Dataset(Algorithm):
    def displayName(self) -> str:
        return tr("Make a training set from reviews")

    def shortHelpString(self) -> str:
        return tr(
            "Writes the reviewed tiles of one or more results as a dataset in the LEVIR-CC layout, "
            "with a fifth of the places held out. Fine-tune on it with: "
            "changecap train FOLDER --from lbtcap-compact -o my-model"
        )

    def initAlgorithm(self, config: Any = None) -> None:
        self.add(
            QgsProcessingParameterMultipleLayers(
                "INPUT", tr("Reviewed results"), QgsProcessing.SourceType.TypeFile
            ),
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Dataset")),
        )

    def work(self, values: Values, context: Any, feedback: Any) -> Values:
        results = [
            os.path.abspath(path.partition("|")[0])
            for path in self.parameterAsFileList(values, "INPUT", context)
        ]
        output = Path(self.parameterAsFileOutput(values, "OUTPUT", context)).absolute()
        with Engine() as engine:
            done = engine.call(
                "dataset",
                {"results": results, "output": str(output)},
                cancelled=feedback.isCanceled,
            )
        for warning in done["warnings"]:
            feedback.pushWarning(warning)
        feedback.pushInfo(tr("{train} training and {val} held-out pairs").format(**done))
        return {"OUTPUT": done["folder"]}
