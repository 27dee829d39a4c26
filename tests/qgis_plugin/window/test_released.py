"""What scripts, Processing models and profiles made with version 0.1 rely on."""

import json
import os
from pathlib import Path

from analyst import PLUGIN, RUN
from qgis import utils
from qgis.core import QgsApplication, QgsProcessingParameterDefinition, QgsSettings

RELEASED = json.loads(Path(__file__).with_name("released-processing.json").read_text("utf-8"))
OPTIONAL = QgsProcessingParameterDefinition.Flag.FlagOptional
# A default that was put right. With the bundled models, `auto` is `changed`.
NEW_DEFAULTS = {("changecap:caption", "SCENES"): 3}


def test_every_released_algorithm_keeps_its_parameters_and_outputs(user):
    assert len(RELEASED) == 5
    for name, released in RELEASED.items():
        algorithm = QgsApplication.processingRegistry().algorithmById(name)
        outputs = {output.name(): output.type() for output in algorithm.outputDefinitions()}
        assert released["outputs"].items() <= outputs.items()
        for key, was in released["parameters"].items():
            now = algorithm.parameterDefinition(key)
            assert now is not None and now.type() == was["type"]
            assert now.flags() & OPTIONAL or not was["optional"]
            if was["default"] is not None:
                assert now.defaultValue() == NEW_DEFAULTS.get((name, key), was["default"])
            if "choices" in was:  # Processing stores a choice by its index
                assert now.options()[: len(was["choices"])] == was["choices"]
        for added in algorithm.parameterDefinitions():
            may_be_left_out = added.flags() & OPTIONAL or added.defaultValue() is not None
            assert added.name() in released["parameters"] or may_be_left_out


def test_released_settings_are_read_and_kept(user, stand_in):
    stored = {
        "version": "1",
        "python": os.environ.pop("CHANGECAP_PYTHON"),
        "device": "CPU (as asked)",
        "requirements": "click>=8.1",
        "base_python": str(user.folder / "python3"),
        "wheels": str(user.folder),
        "model": str(stand_in),
    }
    assert utils.unloadPlugin(PLUGIN)
    for name, value in stored.items():
        QgsSettings().setValue(f"changecap/{name}", value)
    assert utils.loadPlugin(PLUGIN) and utils.startPlugin(PLUGIN)
    from changecap_qgis.core.engine.client import engine_python

    assert engine_python() == stored["python"]
    assert user.panel.engine_page.python.filePath() == stored["base_python"]
    assert user.panel.engine_page.wheels.filePath() == stored["wheels"]
    assert user.panel.run_page.form.controls["model"].widget.box.findData(str(stand_in)) > 0
    assert not user.panel.tabs.isTabEnabled(RUN)  # until the newer libraries are installed
    assert {name: QgsSettings().value(f"changecap/{name}", "", str) for name in stored} == stored
