"""The Processing algorithms, run from inside the window."""

from pathlib import Path

from analyst import NORTH, WEST, layer_named
from qgis.core import (
    QgsProcessingException,
)


def test_processing_runs_each_algorithm(user, pair, result):
    import shutil

    import processing

    before, after = (shutil.copy(path, str(user.folder / f"{path.stem} año.tif")) for path in pair)
    extent = f"{WEST + 260},{WEST + 370},{NORTH - 250},{NORTH - 10} [EPSG:32614]"
    captioned = processing.run(
        "changecap:caption",
        {"BEFORE": before, "AFTER": after, "EXTENT": extent, "OUTPUT": "TEMPORARY_OUTPUT"},
    )
    assert captioned["CHANGED_TILES"] == 2 and layer_named("Footprints").featureCount() > 10
    zones = {"ZONES": captioned["TILES"], "ZONE_FIELD": "tile_id", "PER_ZONE": True}
    table = processing.run(
        "changecap:report",
        {"INPUT": captioned["OUTPUT"], **zones, "OUTPUT": str(user.folder / "z.csv")},
    )
    assert len(Path(table["OUTPUT"]).read_text("utf-8").splitlines()) == 3
    described = processing.run(
        "changecap:describe", {"IMAGE": after, "EXTENT": extent, "OUTPUT": "TEMPORARY_OUTPUT"}
    )
    assert [bool(tile["caption"]) for tile in user.stored(described["OUTPUT"])] == [True, True]
    user.review(result)
    user.press("A")
    processing.run(
        "changecap:dataset",
        {"INPUT": [str(result)], "OUTPUT": str(user.folder / "set")},
    )
    assert (user.folder / "set" / "LevirCCcaptions.json").exists()
    try:
        processing.run(
            "changecap:caption",
            {"BEFORE": before, "AFTER": after, "BANDS": "9,9,9", "OUTPUT": "TEMPORARY_OUTPUT"},
        )
        raise AssertionError("a wrong band was taken")
    except QgsProcessingException as error:
        assert "has 3 band(s)" in str(error)
