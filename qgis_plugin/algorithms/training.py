"""The algorithms that make and measure models: dataset, train, evaluate and export."""

from __future__ import annotations

import json
import os

from qgis.core import (
    QgsProcessing,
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
from ..core.options import options_of, results_title
from ..core.requests import Request
from ..core.scores import score_rows
from ..core.training import Training, TrainingData, install_training
from .base import Algorithm, Given, Values
from .parameters import FOLDER


class _Learning(Algorithm):
    def add_training_data(self) -> None:
        title, files = results_title(), QgsProcessing.SourceType.TypeFile
        self.add(QgsProcessingParameterMultipleLayers("INPUT", title, files, optional=True))
        self.add_options(Verb.DATASET, "year_field")
        label = options_of(Verb.DATASET)["year_field"].label
        self.add(QgsProcessingParameterField("YEAR_FIELD", label, None, "BUILDINGS", optional=True))

    def read_layers(self, given: Given) -> None:
        self.training_data = TrainingData(given.results())
        self.training_data.options = given.options_of(Verb.DATASET)
        if given.values.get("BEFORE") or given.values.get("AFTER"):
            dates = ("BEFORE", "AFTER") if given.values.get("BEFORE") else ("AFTER",)
            self.training_data.imagery = Request(
                [given.raster(name) for name in dates],
                given.area("AOI"),
                self.training_data.options,
                given.area("EXCLUDE"),
            )
        for name in ("BUILDINGS", "BEFORE_BUILDINGS"):
            if (source := given.features(name)) is not None:
                self.training_data.shapes[name.lower()] = VectorInput(source)


class Dataset(_Learning):
    title = tr("Make a training set")
    about = tr(
        "Writes a training set, split by place, from reviewed results, or from your own "
        "imagery and building layer, or from both. “Train a model” does this step itself."
    )

    def initAlgorithm(self, config: object = None) -> None:
        self.add_training_data()
        self.add(QgsProcessingParameterFolderDestination("OUTPUT", tr("Dataset")))

    def work(self, given: Given) -> Values:
        folder = given.output
        done = self.training_data.write(folder, given.relay, given.feedback.isCanceled)
        given.feedback.pushInfo(tr("{train} training and {val} held-out samples").format(**done))
        return {"OUTPUT": done["folder"]}


class Train(_Learning):
    title = tr("Train a model")
    about = tr(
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

    def work(self, given: Given) -> Values:
        options = given.options_of(Verb.TRAIN)
        datasets = list(given.options("DATA").values())
        if not self.training_data.imagery and not datasets and "recipe" not in options:
            options.setdefault("parent", str(model_folders("change")[0]))
        training = Training(given.output, self.training_data, options, datasets)
        done = training.execute(given.relay, given.feedback.isCanceled)
        for title, *scores in score_rows(*done["scores"].values()):
            given.feedback.pushInfo(f"{title}: {' → '.join(scores)}")
        return {"OUTPUT": done["model"], "SCORES": json.dumps(done["scores"])}


class Evaluate(Algorithm):
    title = tr("Score a model")
    about = tr("Scores a model on one split of a dataset. It installs what training needs.")

    def initAlgorithm(self, config: object = None) -> None:
        self.add(QgsProcessingParameterFile("DATA", tr("Dataset"), FOLDER))
        self.add_options(Verb.EVALUATE)
        # A training set made in QGIS has no test split.
        self.parameterDefinition("SPLIT").setDefaultValue("val")
        self.parameterDefinition("QUICK").setDefaultValue(True)
        self.addOutput(QgsProcessingOutputString("SCORES", tr("Scores, as JSON")))

    def work(self, given: Given) -> Values:
        options = given.options_of(Verb.EVALUATE)
        options.update(given.options("DATA"))
        if not os.path.isdir(options["data"]):
            raise UserError(tr("{0} is not a folder. Choose a dataset.").format(options["data"]))
        install_training(given.relay, given.feedback.isCanceled)
        scores = given.call(Verb.EVALUATE, options)["scores"]
        for title, score in score_rows(scores):
            given.feedback.pushInfo(f"{title}: {score}")
        return {"SCORES": json.dumps(scores)}


class Export(Algorithm):
    title = tr("Export a model")
    about = tr(
        "Writes a model's ONNX graphs from its weights; with a dataset, it also quantises and "
        "calibrates them. It installs what training needs."
    )

    def initAlgorithm(self, config: object = None) -> None:
        self.add(
            QgsProcessingParameterFile("MODEL", tr("Model"), FOLDER),
            QgsProcessingParameterFile("DATA", tr("Dataset"), FOLDER, optional=True),
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Exported model")),
        )

    def work(self, given: Given) -> Values:
        options = given.options("MODEL", "DATA")
        options["output"] = str(given.output)
        install_training(given.relay, given.feedback.isCanceled)
        return {"OUTPUT": given.call(Verb.EXPORT, options)["model"]}
