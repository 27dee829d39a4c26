"""The Train tab, and training from Processing."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

from analyst import RUN, TRAIN, click, layer_named, until
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRasterLayer, QgsVectorLayer

STEPS = {"batch": 2, "views": 1, "second_looks": 0}


@contextmanager
def briefly():
    """Real trainings of a few steps, whose models then leave the profile."""
    from changecap_qgis.core.models import model_shelf
    from changecap_qgis.core.training import Training

    execute = Training.execute

    def brief(training, *listeners):
        training.options.update(settings=STEPS, minutes=0.03)
        return execute(training, *listeners)

    Training.execute = brief
    try:
        yield
    finally:
        shutil.rmtree(model_shelf(), ignore_errors=True)


def answer_once(answers):
    """The engine trains, exports and scores for the first QGIS. The next gets those answers."""
    from changecap_qgis.core.engine.client import Engine

    call = Engine.call

    def remembering(engine, verb, arguments, *listeners, **keywords):
        if verb not in ("train", "export", "evaluate"):
            return call(engine, verb, arguments, *listeners, **keywords)
        kept, output = answers / f"{verb.value}.json", arguments.get("output")
        # Each QGIS has its own folders.
        asked = {name: re.sub(r"/[^']*/", "", str(value)) for name, value in arguments.items()}
        if not kept.exists():
            done = call(engine, verb, arguments, *listeners, **keywords)
            if output:
                shutil.copytree(output, answers / verb.value)
            kept.write_text(json.dumps([asked, done]))
            return done
        first_asked, done = json.loads(kept.read_text())
        assert asked == first_asked
        if output:
            done["model"] = shutil.copytree(answers / verb.value, output, dirs_exist_ok=True)
        return done

    Engine.call = remembering


def choose_office(form, office):
    layers = {"after": QgsRasterLayer(str(office[0]), "ortho")}
    layers["buildings"] = QgsVectorLayer(str(office[1]), "County roofs")
    form.source.setCurrentIndex(form.source.findData("own"))
    for name, layer in layers.items():
        layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32614"))
        form.controls[name].widget.setLayer(QgsProject.instance().addMapLayer(layer))


def test_it_says_what_is_missing_and_asks_before_it_installs(user, result):
    from changecap_qgis.core.engine import installer

    page = user.open_tab(TRAIN)
    click(page.train_button)
    assert user.told("Choose something to learn from")
    user.review(result)
    user.press("A")
    user.open_tab(TRAIN)
    assert page.form.results.ticked() == [str(result)]
    assert "research" in page.form.note.text() and user.fits_a_narrow_panel("train-reviews")
    installer.has_training = lambda: False
    click(page.train_button)
    assert user.told("Install them now?") and not page.training.busy


def test_choosing_the_gpu_offers_its_libraries_and_a_refusal_is_explained(user, result):
    from changecap_qgis.core.common import save_setting
    from changecap_qgis.core.engine import installer
    from changecap_qgis.core.training import TrainingData

    def refused(device, on_event, cancelled):
        save_setting("training_device", "CPU (torch for CUDA is left out: no kernel image)")

    user.review(result)
    user.press("A")
    page = user.open_tab(TRAIN)
    page.form.device.setCurrentIndex(page.form.device.findData("cuda"))
    installer.has_nvidia_card = lambda: False
    click(page.train_button)
    assert user.told("No NVIDIA driver was found")

    del os.environ["CHANGECAP_PYTHON"]
    save_setting("extras", "train")  # as a released version left it
    installer.has_nvidia_card, installer.install_training = lambda: True, refused
    TrainingData.write = lambda *_: {}
    assert installer.can_train_on("auto")
    user.answers = ["For the GPU"]
    click(page.train_button)
    until(lambda: not page.training.busy)
    assert user.told("Training can run only on the CPU (torch for CUDA is left out: no kernel")
    assert "no kernel image" in page.form.device_note.text()
    assert user.fits_a_narrow_panel("train-device")


def test_own_imagery_becomes_a_dataset_before_the_libraries_are_installed(user, office):
    from changecap_qgis.core.common import UserError
    from changecap_qgis.core.engine import installer

    def no_network(device, on_event, cancelled):
        raise UserError(f"torch for {device} cannot be downloaded.")

    installer.has_training, installer.install_training = lambda: False, no_network
    installer.has_nvidia_card = lambda: True
    page = user.open_tab(TRAIN)
    choose_office(page.form, office)
    assert page.form.training().options == {"minutes": 60, "recipe": "own", "device": "auto"}
    assert user.fits_a_narrow_panel("train-own")
    user.answers = ["For the CPU"]
    with briefly():
        click(page.train_button)
        until(lambda: not page.training.busy)
    assert user.told("torch for cpu cannot be downloaded") and page.sheet_button.isVisible()


def test_reviews_become_a_model_that_is_scored_and_offered(user, reviewed, answers):
    answer_once(answers)
    user.review(reviewed)
    page = user.open_tab(TRAIN)
    with briefly():
        click(page.train_button)
        until(lambda: not page.training.busy, 900)
        titles, before, after = zip(*page.scores.rows)
        assert "Changed tiles found" in titles and " of " in before[0] and " of " in after[0]
        assert user.fits_a_narrow_panel("train-done")
        click(page.use_button)
        chosen = Path(user.panel.run_page.form.controls["model"].value())
        assert user.panel.tabs.currentIndex() == RUN and chosen.name == "my-model"
        assert (chosen / "decoder.onnx").exists()
        assert page.form.name.placeholderText() == "my-model-2"


def test_processing_asks_the_engine_for_the_training_that_was_chosen(user, office, reviewed):
    """The training itself is the panel's, which the scenario above runs."""
    import processing
    from changecap_qgis.core.engine.client import Engine

    call, asked = Engine.call, []

    def without_training(engine, verb, arguments, *listeners):
        if verb != "train":
            return call(engine, verb, arguments, *listeners)
        asked.append(arguments)
        return {"model": arguments["output"], "scores": {"after": {}}}

    Engine.call = without_training
    choose_office(user.open_tab(TRAIN).form, office)
    own = {"AFTER": layer_named("ortho"), "BUILDINGS": layer_named("County roofs"), "MINUTES": 5}
    for name, inputs in (("own", own), ("tuned", {"INPUT": [str(reviewed)]})):
        processing.run("changecap:train", {**inputs, "OUTPUT": str(user.folder / name)})
    assert (asked[0]["recipe"], asked[0]["minutes"]) == ("own", 5) and "parent" not in asked[0]
    assert Path(asked[0]["data"][0], "index.csv").exists()
    assert Path(asked[1]["parent"]).name == "lbtcap-compact" and "recipe" not in asked[1]
    assert Path(asked[1]["data"][0], "LevirCCcaptions.json").exists()


def test_processing_exports_a_model_and_scores_it(user, reviewed, bundled, answers):
    import processing

    answer_once(answers)
    data, model = str(user.folder / "data"), str(user.folder / "exported")
    processing.run("changecap:dataset", {"INPUT": [str(reviewed)], "OUTPUT": data})
    processing.run("changecap:export", {"MODEL": bundled, "OUTPUT": model})
    assert Path(model, "outliner.onnx").exists()
    scored = processing.run("changecap:evaluate", {"DATA": data, "MODEL": model, "SPLIT": "train"})
    recall = json.loads(scored["SCORES"])["data: detection"]["recall, thorough"]
    assert recall["of"] == 4  # the other two tiles are held out
