"""The Processing algorithms, run from inside the window."""

import json
import shutil
from pathlib import Path

from analyst import NORTH, WEST, layer_named
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

EXTENT = f"{WEST + 260},{WEST + 370},{NORTH - 250},{NORTH - 10} [EPSG:32614]"  # tiles 3 and 7
NO_SCENES = 2


def run(name, **values):
    import processing

    plain = {key: str(value) if isinstance(value, Path) else value for key, value in values.items()}
    return processing.run(f"changecap:{name}", plain)


def refusal(name, **values):
    import processing

    class Log(QgsProcessingFeedback):
        def reportError(self, error, fatalError=False):
            errors.append(error)

    errors = []
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in values.items()}
    try:
        processing.run(f"changecap:{name}", plain, feedback=Log())
    except QgsProcessingException as error:
        return " ".join([*errors, str(error)])
    raise AssertionError(f"{name} ran")


def test_every_command_is_an_algorithm_with_every_option(user, commands):
    from changecap_qgis.core.options import options_of

    for command in commands:
        algorithm = QgsApplication.processingRegistry().algorithmById(f"changecap:{command}")
        assert algorithm is not None and "--" not in algorithm.shortHelpString()
        for keyword in options_of(command):
            assert algorithm.parameterDefinition("EXTENT" if keyword == "bbox" else keyword.upper())


def test_caption_loads_its_result_and_feeds_a_report(user, pair, stand_in):
    before, after = (shutil.copy(path, user.folder / f"{path.stem} año.tif") for path in pair)
    inputs = {"BEFORE": before, "AFTER": after, "EXTENT": EXTENT, "MODEL": stand_in}
    assert run("plan", **inputs, SCENES=NO_SCENES)["TILES"] == 2
    captioned = run("caption", **inputs, RESOLUTION=0, REGISTER=False, OUTPUT="TEMPORARY_OUTPUT")
    assert captioned["CHANGED_TILES"] == 2 and layer_named("Outlines").featureCount() > 2
    for name in ("TILES", "CHANGES", "GROUND", "SITES", "ATTENTION"):
        assert QgsVectorLayer(captioned[name]).isValid()
    settings = json.loads(user.stored(captioned["OUTPUT"], "run")[0]["settings"])
    assert settings["register"] is False and settings["resolution"] is None
    zones = {"ZONES": captioned["TILES"], "ZONE_FIELD": "tile_id", "PER_ZONE": True}
    table = run("report", INPUT=captioned["OUTPUT"], **zones, OUTPUT=user.folder / "z.csv")
    assert len(Path(table["OUTPUT"]).read_text("utf-8").splitlines()) == 3


def test_describe_takes_the_layers_crs(user, pair):
    image = QgsRasterLayer(str(pair[1]), "image")
    image.setCrs(QgsCoordinateReferenceSystem("EPSG:32615"))
    extent = EXTENT.replace("32614", "32615")
    described = run("describe", IMAGE=image, EXTENT=extent, OUTPUT="TEMPORARY_OUTPUT")
    assert [bool(tile["caption"]) for tile in user.stored(described["OUTPUT"])] == [True, True]
    assert QgsVectorLayer(described["TILES"]).crs().authid() == "EPSG:32615"


def test_reconcile_takes_the_layers_filter_and_its_updates_are_exported(user, village, stand_in):
    register = QgsVectorLayer(str(village[1]), "Our buildings")
    register.setSubsetString("BLDG_ID <> '000100'")
    inputs = {"IMAGE": village[0], "FOOTPRINTS": register, "MODEL": stand_in, "SCENES": 1}
    done = run("reconcile", **inputs, OUTPUT=user.folder / "check.gpkg")
    changes = user.stored(done["OUTPUT"], "changes")
    assert sorted(one["kind"] for one in changes) == [
        "altered",
        *["appeared"] * 3,
        *["removed"] * 2,
    ]
    layer = QgsVectorLayer(done["CHANGES"])
    accepted = {layer.fields().indexOf("review"): "accepted"}
    layer.dataProvider().changeAttributeValues({one["fid"]: accepted for one in changes})
    del layer
    made = run("updates", INPUT=done["OUTPUT"], OUTPUT="TEMPORARY_OUTPUT")
    assert QgsVectorLayer(made["ADDITIONS"]).featureCount() == 4
    gone = sorted(one["register_id"] for one in changes if one["kind"] == "removed")
    assert sorted(one["register_id"] for one in user.stored(made["OUTPUT"], "deletions")) == gone


def test_errors_name_parameters_and_reviews_are_kept(user, pair, result, stand_in):
    user.review(result)
    user.press("A")
    inputs = {"BEFORE": pair[0], "AFTER": pair[1], "MODEL": stand_in, "SCENES": NO_SCENES}
    told = refusal("caption", **inputs, BANDS="9,9,9", OUTPUT="TEMPORARY_OUTPUT")
    assert "has 3 band(s)" in told and "“Red, green and blue bands”" in told
    assert "“Replace an existing result”" in refusal("caption", **inputs, OUTPUT=result)
    assert "review(s), which replacing it would lose" in refusal(
        "caption", **inputs, OUTPUT=result, OVERWRITE=True
    )
    assert layer_named("Tiles")
    run("caption", **inputs, OUTPUT=result, OVERWRITE=True, REVIEWS_FROM=result, MIN_AREA=5)
    assert len(user.stored(result, "changes", "review = 'accepted'")) == 1


def test_series_takes_each_layers_own_crs(user, flights, stand_in):
    from osgeo import gdal

    gdal.Translate(str(user.folder / "zone.tif"), str(flights[1]), outputSRS="EPSG:32615")
    middle = QgsProject.instance().addMapLayer(QgsRasterLayer(str(user.folder / "zone.tif"), "b"))
    middle.setCrs(QgsCoordinateReferenceSystem("EPSG:32614"))
    images = [str(flights[0]), middle.id(), str(flights[2])]
    options = {"MODEL": stand_in, "SCENES": NO_SCENES, "DATES": "a,b,c"}
    done = run("series", IMAGES=images, **options, OUTPUT="TEMPORARY_OUTPUT")
    assert sorted(one["first_seen"] for one in user.stored(done["OUTPUT"], "changes")) == ["b", "c"]


def test_merge_and_dataset_take_reviewed_results(user, result):
    copies = [result, shutil.copy(result, user.folder / "colleague.gpkg")]
    for path, key in zip(copies, "AR"):
        user.review(path)
        user.press(key)
    merged = run("merge", INPUT=list(map(str, copies)), OUTPUT=user.folder / "merged.gpkg")
    assert merged["CONFLICTS"] == 1 and user.stored(merged["OUTPUT"], "changes", "review = 'check'")
    user.review(result, by="tile")
    user.press("A")
    run("dataset", INPUT=[str(result)], OUTPUT=user.folder / "set")
    assert (user.folder / "set" / "LevirCCcaptions.json").exists()


def test_models_doctor_and_demo(user, stand_in):
    from changecap_qgis.core.models import model_shelf

    shutil.copytree(stand_in, model_shelf() / "mine")
    try:
        listed = json.loads(run("models")["MODELS"])
    finally:
        shutil.rmtree(model_shelf() / "mine")
    assert {"lbtcap-compact", "mine"} <= {Path(model["path"]).name for model in listed}
    assert run("doctor")["DEVICE"]
    assert len(user.stored(run("demo", OUTPUT=user.folder / "demo")["RESULT"])) == 12


def test_install_names_a_folder_of_wheels_that_is_missing(user):
    missing = user.folder / "wheels"
    assert f"The wheels folder {missing} does not exist" in refusal(
        "install", WHEELS=missing, GPU=False
    )
