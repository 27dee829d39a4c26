"""The algorithms that make and measure models: dataset, train, evaluate and export."""

from __future__ import annotations

import json
import os

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
)

from ..core.common import UserError, tr
from ..core.engine.protocol import Verb
from ..core.inputs.areas import VectorInput
from ..core.models import model_folders
from ..core.options import options_of
from ..core.requests import Request
from ..core.scores import score_rows
from ..core.training import Training, TrainingData, install_training, results_title
from .base import Algorithm, Values, processing_errors, relay_to
from .parameters import FOLDER


class _Learning(Algorithm):
    def add_training_data(self) -> None:
        title, files = results_title(), QgsProcessing.SourceType.TypeFile
        self.add(QgsProcessingParameterMultipleLayers("INPUT", title, files, optional=True))
        self.add_options(Verb.DATASET, "year_field")
        label = options_of(Verb.DATASET)["year_field"].label
        self.add(QgsProcessingParameterField("YEAR_FIELD", label, None, "BUILDINGS", optional=True))

    def prepareAlgorithm(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        with processing_errors():
            self.training_data = TrainingData(self.paths("INPUT", values, context))
            self.training_data.options = self.options_of(Verb.DATASET, values, context)
            if values.get("BEFORE") or values.get("AFTER"):
                dates = ("BEFORE", "AFTER") if values.get("BEFORE") else ("AFTER",)
                self.training_data.imagery = Request(
                    [self.parameterAsRasterLayer(values, name, context) for name in dates],
                    self.area("AOI", values, context),
                    self.training_data.options,
                    self.area("EXCLUDE", values, context),
                )
            for name in ("BUILDINGS", "BEFORE_BUILDINGS"):
                if (source := self.features(name, values, context)) is not None:
                    self.training_data.shapes[name.lower()] = VectorInput(source)
        return True


class Dataset(_Learning):
    def displayName(self) -> str:
        return tr("Make a training set")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a training set, split by place, from reviewed results, or from your own "
            "imagery and building layer, or from both. “Train a model” does this step itself."
        )

    def initAlgorithm(self, config: object = None) -> None:
        self.add_training_data()
        self.add(QgsProcessingParameterFolderDestination("OUTPUT", tr("Dataset")))

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        folder = self.output_path(values, context)
        done = self.training_data.write(folder, relay_to(feedback), feedback.isCanceled)
        feedback.pushInfo(tr("{train} training and {val} held-out samples").format(**done))
        return {"OUTPUT": done["folder"]}


class Train(_Learning):
    def displayName(self) -> str:
        return tr("Train a model")

    def shortHelpString(self) -> str:
        return tr(
            "Adapts a model to reviewed results, or trains a new one on your own imagery and "
            "building layer, and scores it on places that were held out. Reviews alone adapt "
            "the bundled model unless you name another.\n"
            "The first time, it downloads and installs the libraries that training needs."
        )

    def initAlgorithm(self, config: object = None) -> None:
        self.add_training_data()
        self.add_options(Verb.TRAIN, "terms")  # the data's terms serve for both
        ready = QgsProcessingParameterFile(
            "DATA", tr("A ready training set"), FOLDER, optional=True
        )
        self.add(ready, advanced=True)
        self.add(QgsProcessingParameterFolderDestination("OUTPUT", tr("Model")))
        self.addOutput(QgsProcessingOutputString("SCORES", tr("Held-out scores, as JSON")))

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        options = self.options_of(Verb.TRAIN, values, context)
        datasets = list(self.options(values, context, "DATA").values())
        if not self.training_data.imagery and not datasets and "recipe" not in options:
            options.setdefault("parent", str(model_folders("change")[0]))
        training = Training(
            self.output_path(values, context), self.training_data, options, datasets
        )
        done = training.execute(relay_to(feedback), feedback.isCanceled)
        for title, *scores in score_rows(*done["scores"].values()):
            feedback.pushInfo(f"{title}: {' → '.join(scores)}")
        return {"OUTPUT": done["model"], "SCORES": json.dumps(done["scores"])}


class Evaluate(Algorithm):
    def displayName(self) -> str:
        return tr("Score a model")

    def shortHelpString(self) -> str:
        return tr("Scores a model on one split of a dataset. It installs what training needs.")

    def initAlgorithm(self, config: object = None) -> None:
        self.add(QgsProcessingParameterFile("DATA", tr("Dataset"), FOLDER))
        self.add_options(Verb.EVALUATE)
        # A training set made in QGIS has no test split.
        self.parameterDefinition("SPLIT").setDefaultValue("val")
        self.parameterDefinition("QUICK").setDefaultValue(True)
        self.addOutput(QgsProcessingOutputString("SCORES", tr("Scores, as JSON")))

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        options = self.options_of(Verb.EVALUATE, values, context)
        options.update(self.options(values, context, "DATA"))
        if not os.path.isdir(options["data"]):
            raise UserError(tr("{0} is not a folder. Choose a dataset.").format(options["data"]))
        install_training(relay_to(feedback), feedback.isCanceled)
        scores = self.call(Verb.EVALUATE, options, feedback)["scores"]
        for title, score in score_rows(scores):
            feedback.pushInfo(f"{title}: {score}")
        return {"SCORES": json.dumps(scores)}


class Export(Algorithm):
    def displayName(self) -> str:
        return tr("Export a model")

    def shortHelpString(self) -> str:
        return tr(
            "Writes a model's ONNX graphs from its weights; with a dataset, it also quantises and "
            "calibrates them. It installs what training needs."
        )

    def initAlgorithm(self, config: object = None) -> None:
        self.add(
            QgsProcessingParameterFile("MODEL", tr("Model"), FOLDER),
            QgsProcessingParameterFile("DATA", tr("Dataset"), FOLDER, optional=True),
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Exported model")),
        )

    def work(
        self, values: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        options = self.options(values, context, "MODEL", "DATA")
        options["output"] = str(self.output_path(values, context))
        install_training(relay_to(feedback), feedback.isCanceled)
        return {"OUTPUT": self.call(Verb.EXPORT, options, feedback)["model"]}
