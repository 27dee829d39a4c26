"""The Train tab, and training from Processing."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from analyst import RUN, TRAIN, click, until
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRasterLayer, QgsVectorLayer

STEPS = {"crop_steps": 1, "word_steps": 1, "batch": 2, "views": 1, "second_looks": 0}


@contextmanager
def briefly(settings):
    """Real trainings of a few steps, whose models then leave the profile."""
    from changecap_qgis.core.models import model_shelf
    from changecap_qgis.core.training import Training

    execute = Training.execute

    def brief(training, *listeners):
        training.options["settings"] = settings
        training.options.pop("minutes", None)
        return execute(training, *listeners)

    Training.execute = brief
    try:
        yield
    finally:
        shutil.rmtree(model_shelf(), ignore_errors=True)


def choose_office(form, office):
    layers = {"after": QgsRasterLayer(str(office[0]), "ortho")}
    layers["buildings"] = QgsVectorLayer(str(office[1]), "County roofs")
    form.source.setCurrentIndex(form.source.findData("own"))
    for name, layer in layers.items():
        layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32614"))
        form.controls[name].widget.setLayer(QgsProject.instance().addMapLayer(layer))


def test_it_says_what_is_missing_and_asks_before_it_installs(user, result):
    from changecap_qgis.core import installer

    page = user.open_tab(TRAIN)
    click(page.train_button)
    assert user.told("Choose something to learn from")
    user.review(result)
    user.press("A")
    user.open_tab(TRAIN)
    assert page.form.results.ticked() == [str(result)]
    assert "research" in page.form.note.text() and user.fits_a_narrow_dock("train-reviews")
    installer.has_extra = lambda name: False
    click(page.train_button)
    assert user.told("Install them now?") and not page.training.busy


def test_own_imagery_becomes_a_dataset_before_the_libraries_are_installed(user, office):
    from changecap_qgis.core import installer
    from changecap_qgis.core.common import UserError

    def no_network(name, on_event, cancelled):
        raise UserError(f"The extra {name} cannot be downloaded.")

    installer.has_extra, installer.install_extra = lambda name: False, no_network
    page = user.open_tab(TRAIN)
    choose_office(page.form, office)
    assert page.form.training().options == {"minutes": 60, "recipe": "own"}
    assert user.fits_a_narrow_dock("train-own")
    user.answers = ["Install"]
    with briefly({}):
        click(page.train_button)
        until(lambda: not page.training.busy)
    assert user.told("The extra train cannot be downloaded") and page.sheet_button.isVisible()


def test_a_model_is_trained_scored_and_offered(user, office):
    page = user.open_tab(TRAIN)
    choose_office(page.form, office)
    page.form.parent_model.box.setCurrentIndex(1)
    with briefly({**STEPS, "written_tiles": 4}):
        click(page.train_button)
        until(lambda: not page.training.busy, 600)
        assert page.scores.rows and all(len(row) == 3 for row in page.scores.rows)
        assert user.fits_a_narrow_dock("train-done")
        click(page.use_button)
        chosen = Path(user.dock.run_page.form.controls["model"].value())
        assert user.dock.tabs.currentIndex() == RUN and chosen.name == "my-model"
        assert "County-roofs" in (chosen / "MODEL_CARD.md").read_text("utf-8")
    assert page.form.name.placeholderText() == "my-model-2"


def test_processing_adapts_a_model_to_reviews(user, result):
    import processing

    user.review(result, by="tile")
    user.press("A", "A", "R", "A")
    inputs = {"INPUT": [str(result)], "OUTPUT": str(user.folder / "m")}
    with briefly({**STEPS, "joint_steps": 1}):
        done = processing.run("changecap:train", inputs)
    assert Path(done["OUTPUT"], "decoder.onnx").exists()
    assert set(json.loads(done["SCORES"])) == {"before", "after"}
