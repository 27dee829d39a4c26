"""What QGIS shows is what runs: the layer's CRS, bands and no-data, and formats of its own."""

from analyst import NORTH, WEST, click, until
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsMultiBandColorRenderer,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRasterTransparency,
    QgsVectorLayer,
)

UTM = QgsCoordinateReferenceSystem("EPSG:32614")


def footprints(path):
    layer = QgsVectorLayer(f"{path}|layername=changes")
    return layer.crs().authid(), sorted(f.geometry().asWkt(1) for f in layer.getFeatures())


def run_on(user, before, after, stand_in):
    user.run(user.fresh_project(before, after, "out.gpkg", stand_in))
    return user.folder / "out.gpkg"


def assert_masked(user, output, clean_result):
    """The patch is 400 m² of tile 6, and would be a building."""
    (tile,) = user.stored(output, where="tile_id = 6")
    assert tile["status"] == "unchanged" and abs(tile["valid_m2"] - (128**2 - 400)) < 50
    assert len(footprints(output)[1]) == len(footprints(clean_result)[1])


def test_a_corrected_crs_is_used_for_that_date(user, pair, misleading, stand_in, clean_result):
    after = QgsRasterLayer(str(misleading["wrong zone"]), "after")
    after.setCrs(UTM)
    assert footprints(run_on(user, pair[0], after, stand_in)) == footprints(clean_result)


def test_a_layer_without_a_crs_is_not_given_the_others(
    user, pair, misleading, stand_in, clean_result
):
    after = QgsRasterLayer(str(misleading["no crs"]), "flight")
    page = user.fresh_project(pair[0], after, "out.gpkg", stand_in)
    after.setCrs(QgsCoordinateReferenceSystem())
    click(page.run_button)
    assert user.told("flight has no CRS") and not page.running.busy
    after.setCrs(UTM)
    until(lambda: page.preview.text.text().startswith("12 tiles"))
    user.run(page)
    assert footprints(user.folder / "out.gpkg") == footprints(clean_result)


def test_the_shown_bands_of_a_four_band_layer_are_read(
    user, pair, misleading, stand_in, clean_result
):
    after = QgsRasterLayer(str(misleading["infrared first"]), "after")
    after.setRenderer(QgsMultiBandColorRenderer(after.dataProvider(), 2, 3, 4))
    page = user.fresh_project(pair[0], after, "out.gpkg", stand_in)
    until(lambda: "with bands 2, 3, 4" in page.preview.text.text())
    user.run(page)
    assert footprints(user.folder / "out.gpkg") == footprints(clean_result)


def test_an_additional_no_data_value_is_masked(user, pair, misleading, stand_in, clean_result):
    after = QgsRasterLayer(str(misleading["grey patch"]), "after")
    for band in (1, 2, 3):
        after.dataProvider().setUserNoDataValue(band, [QgsRasterRange(222, 222)])
    assert_masked(user, run_on(user, pair[0], after, stand_in), clean_result)


def test_a_range_of_no_data_values_is_masked(user, pair, misleading, stand_in, clean_result):
    after = QgsRasterLayer(str(misleading["pink patch"]), "after")
    after.dataProvider().setUserNoDataValue(2, [QgsRasterRange(0, 1)])
    assert_masked(user, run_on(user, pair[0], after, stand_in), clean_result)


def test_the_files_no_data_value_can_be_unticked(user, pair, misleading, stand_in):
    tagged = user.folder / "tagged.tif"
    gdal.Translate(str(tagged), str(misleading["grey patch"]), noData=222)
    after = QgsRasterLayer(str(tagged), "after")
    for band in (1, 2, 3):
        after.dataProvider().setUseSourceNoDataValue(band, False)
    (tile,) = user.stored(run_on(user, pair[0], after, stand_in), where="tile_id = 6")
    assert tile["status"] == "changed" and tile["valid_m2"] > 128**2 - 50


def test_a_transparent_colour_is_masked(user, pair, misleading, stand_in, clean_result):
    after = QgsRasterLayer(str(misleading["pink patch"]), "after")
    pink, table = QgsRasterTransparency.TransparentThreeValuePixel(), QgsRasterTransparency()
    pink.red, pink.green, pink.blue, pink.percentTransparent = 255, 0, 255, 100
    table.setTransparentThreeValuePixelList([pink])
    after.renderer().setRasterTransparency(table)
    after.renderer().setOpacity(0.5)  # only to see the other date through it
    assert_masked(user, run_on(user, pair[0], after, stand_in), clean_result)


def test_a_layer_that_only_qgis_can_open_is_copied(user, pair, stand_in, clean_result):
    # QGIS's own memory stands for a driver that the engine lacks, such as ECW.
    gdal.Translate("/vsimem/after.tif", str(pair[1]), outputSRS="EPSG:32615")
    after = QgsRasterLayer("/vsimem/after.tif", "flight")
    after.setCrs(UTM)
    page = user.fresh_project(pair[0], after, "out.gpkg", stand_in)
    until(lambda: "flight is copied through QGIS" in page.preview.text.text())
    user.run(page)
    assert footprints(user.folder / "out.gpkg") == footprints(clean_result)


def test_a_geopdf_and_control_points_are_copied(user, pair, stand_in, clean_result):
    corners = [(0, 0), (1024, 0), (0, 768), (1024, 768)]
    points = [gdal.GCP(WEST + x / 2, NORTH - y / 2, 0, x, y) for x, y in corners]
    before, after = user.folder / "scan.tif", user.folder / "sheet.pdf"
    gdal.Translate(str(before), str(pair[0]), GCPs=points, outputSRS="EPSG:32614")
    gdal.Translate(str(after), str(pair[1]), format="PDF")
    output = run_on(user, before, after, stand_in)
    changed = [
        [tile["tile_id"] for tile in user.stored(path, where="status = 'changed'")]
        for path in (output, clean_result)
    ]
    assert changed[0] == changed[1]
