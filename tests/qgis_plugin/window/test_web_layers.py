"""XYZ, WMS, WMTS and WCS layers from a local service, when it works and when it does not."""

import json
import re
from urllib.request import ProxyHandler, build_opener

from analyst import NORTH, RUN, WEST, until
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsAuthMethodConfig,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsDateTimeRange,
    QgsFeature,
    QgsGeometry,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDateTime, Qt

UTM, WEB = (QgsCoordinateReferenceSystem(code) for code in ("EPSG:32614", "EPSG:3857"))
STYLE = "layers=photo&format=image/png&crs=EPSG:3857"
SOURCES = {
    "xyz": "type=xyz&url={0}/%7Bz%7D/%7Bx%7D/%7By%7D.png&zmin=18&zmax=18",
    "wms": "url={0}/wms&styles=&" + STYLE,
    "wmts": "url={0}/WMTSCapabilities.xml&styles=default&tileMatrixSet=web&" + STYLE,
    "wms-t": "url={0}/wms&styles=&type=wmst&timeDimensionExtent=2016-01-01,2022-01-01"
    "&temporalSource=provider&allowTemporalUpdates=true&" + STYLE,
    "wcs": "url={0}/wcs&identifier=photo&format=GeoTIFF&crs=EPSG:3857&cache=AlwaysNetwork",
}


class Service:
    """One layer of the local service, with faults and a log of its own."""

    def __init__(self, user, address, kind="xyz", name=""):
        from changecap_qgis.core.inputs import layer_copy

        layer_copy.RETRY_SECONDS = (0.1, 0.1)
        self.address = f"{address}/{user.folder.name}-{kind}{name}"
        provider = "wcs" if kind == "wcs" else "wms"
        self.layer = QgsRasterLayer(SOURCES[kind].format(self.address), "web", provider)

    def ask(self, what):
        with build_opener(ProxyHandler({})).open(f"{self.address}/{what}") as answer:
            return json.load(answer)

    def fail_in_the_east(self, answer, times="inf"):
        middle = QgsCoordinateTransform(UTM, WEB, QgsProject.instance()).transform(
            WEST + 256, NORTH
        )
        self.ask(f"fault?answer={answer}&east_of={middle.x()}&times={times}")

    def copy(self, path, resuming=False):
        """Returns the warning."""
        from changecap_qgis.core.inputs.layer_copy import LayerCopy
        from changecap_qgis.core.inputs.layer_reader import LayerReader

        scene = QgsRectangle(WEST + 20, NORTH - 360, WEST + 490, NORTH - 20)
        extent = QgsCoordinateTransform(UTM, WEB, QgsProject.instance()).transformBoundingBox(scene)
        reader = LayerReader(self.layer, extent, 0.5, as_drawn=False)
        return LayerCopy(reader, path, lambda event: None, bool).update(resuming)


def open_run(user, web, after, stand_in):
    """The layer is hidden, so that only the run asks for its tiles."""
    user.canvas.freeze(True)
    page = user.fresh_project(web.layer, after, "out.gpkg", stand_in)
    QgsProject.instance().layerTreeRoot().findLayer(web.layer).setItemVisibilityChecked(False)
    until(lambda: web.layer not in user.canvas.layers())
    user.canvas.freeze(False)
    return page


def statuses(user, path):
    return {tile["tile_id"]: tile["status"] for tile in user.stored(path)}


def test_each_kind_of_service_gives_the_files_answer(user, service, pair, stand_in, clean_result):
    for kind in ("xyz", "wms", "wmts"):
        user.answers = ["Replace"]
        user.run(open_run(user, Service(user, service, kind), pair[1], stand_in))
        assert statuses(user, user.folder / "out.gpkg") == statuses(user, clean_result), kind
    assert not user.told("missing") and len(list(user.folder.glob("out.*-*.tif"))) == 3


def test_a_layer_is_copied_at_the_time_that_the_map_shows(
    user, service, pair, stand_in, clean_result
):
    web = Service(user, service, "wms-t")
    page = open_run(user, web, pair[1], stand_in)
    web.layer.temporalProperties().setIsActive(True)
    try:
        for year in ("2016", "2022"):
            instant = QDateTime.fromString(f"{year}-01-01T00:00:00Z", Qt.DateFormat.ISODate)
            user.canvas.setTemporalRange(QgsDateTimeRange(instant, instant))
            asked, user.answers = len(web.ask("log")), ["Replace"]
            user.run(user.open_tab(RUN) if asked else page)
            paths = [path for _, path, _ in web.ask("log")[asked:]]
            assert paths and all(f"TIME={year}-01-01" in path for path in paths), paths
    finally:
        user.canvas.setTemporalRange(QgsDateTimeRange(QDateTime(), QDateTime()))
    assert statuses(user, user.folder / "out.gpkg") == statuses(user, clean_result)
    assert len(list(user.folder.glob("out.*-*.tif"))) == 2


def test_failed_tiles_of_raw_bands_are_named_and_asked_for_again(user, service):
    web, path = Service(user, service, "wcs"), user.folder / "copy.tif"
    assert web.copy(user.folder / "clean.tif") == ""
    web.fail_in_the_east("503", times=3)  # once for each band
    assert web.copy(path) == "" and "503" in [answer for _, _, answer in web.ask("log")]
    assert (
        gdal.Open(str(path)).ReadRaster() == gdal.Open(str(user.folder / "clean.tif")).ReadRaster()
    )
    web.fail_in_the_east("html")
    assert "is missing (a page instead of a picture)" in web.copy(user.folder / "holed.tif")


def test_an_area_in_a_third_crs_limits_the_download(user, service, pair, stand_in):
    web = Service(user, service)
    page = open_run(user, web, pair[1], stand_in)
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:2277"))
    area = QgsVectorLayer("Polygon?crs=EPSG:4326", "area", "memory")
    for top in (NORTH - 10, NORTH - 300):
        shape = QgsGeometry.fromRect(QgsRectangle(WEST + 140, top - 20, WEST + 370, top))
        shape.transform(QgsCoordinateTransform(UTM, area.crs(), QgsProject.instance()))
        feature = QgsFeature()
        feature.setGeometry(shape)
        area.dataProvider().addFeatures([feature])
    area.selectByIds([1])
    page.form.area.layer.setLayer(QgsProject.instance().addMapLayer(area))
    page.form.area.choose("layer")
    page.form.area.selected_only.setChecked(True)
    until(lambda: page.preview.text.text().startswith("2 tiles"))
    assert not web.ask("log")
    user.run(page)
    tiles = user.stored(user.folder / "out.gpkg")
    assert [(tile["status"], round(tile["valid_m2"] / 128**2, 2)) for tile in tiles] == [
        ("unchanged", 1),
        ("changed", 1),
    ]
    assert len({path.split("/")[-1] for _, path, _ in web.ask("log")}) <= 3  # of 4 rows


def test_each_failure_is_named_with_its_share_and_mended_later(user, service):
    causes = {
        "403": "HTTP 403",
        "503": "HTTP 503",
        "html": "a page instead of a picture",
        "empty": "an empty answer",
        "404": "the service has no imagery there",
    }
    for kind, answer in [*(("xyz", answer) for answer in causes), ("wmts", "html")]:
        web, path = Service(user, service, kind, answer), user.folder / f"{kind}{answer}.tif"
        web.fail_in_the_east(answer)
        told = web.copy(path)
        assert 25 <= int(re.match(r"(\d+)% of web is missing", told)[1]) <= 50
        assert causes[answer] in told
        written = path.stat().st_mtime_ns
        assert web.copy(path, resuming=True) == told and path.stat().st_mtime_ns == written
        web.ask("fault")
        assert web.copy(path, resuming=True) == "" and not list(user.folder.glob("*.json"))
        asked = len(web.ask("log"))
        assert web.copy(path, resuming=True) == "" and len(web.ask("log")) == asked


def test_resuming_leaves_a_copy_alone_unless_a_hole_is_filled(user, service):
    web, path = Service(user, service), user.folder / "copy.tif"
    web.fail_in_the_east("404")
    web.copy(path)
    raster = gdal.Open(str(path), gdal.GA_Update)
    raster.GetRasterBand(1).Fill(7)  # any difference from what is drawn next, as at a seam
    del raster
    copied = path.read_bytes()
    assert "of web is missing" in web.copy(path, resuming=True) and path.read_bytes() == copied
    assert "of web is missing" in web.copy(path) and path.read_bytes() != copied


def test_a_busy_service_is_left_alone_for_as_long_as_it_asks(user, service):
    web = Service(user, service)
    web.fail_in_the_east("429", times=4)  # QGIS itself may try a tile four times
    import changecap_qgis.core.inputs.layer_copy as layer_copy

    layer_copy.RETRY_SECONDS = (0,) * 4
    assert web.copy(user.folder / "copy.tif") == ""
    log = web.ask("log")
    last_refusal, path = max((at, path) for at, path, answer in log if answer == "429")
    assert max(at for at, asked, _ in log if asked == path) >= last_refusal + 1


def test_a_service_that_gives_nothing_is_an_error(user, service, pair, stand_in):
    web = Service(user, service, "wms")
    web.ask("fault?answer=html")
    user.run(open_run(user, web, pair[1], stand_in))
    assert user.told("Nothing of web arrived (a page instead of a picture)")
    assert not list(user.folder.glob("out*"))


def test_holes_are_reported_and_the_next_run_fills_them(
    user, service, pair, stand_in, clean_result
):
    web, output = Service(user, service), user.folder / "out.gpkg"
    web.fail_in_the_east("503")
    page = open_run(user, web, pair[1], stand_in)
    user.run(page)
    assert user.told("of web is missing (HTTP 503)") and statuses(user, output)[4] == "skipped"
    assert "of web is missing" in user.stored(output, "run")[0]["warnings"]
    web.ask("fault")
    user.answers = ["Replace"]
    user.run(user.open_tab(RUN))
    assert statuses(user, output) == statuses(user, clean_result)


def test_replacing_is_asked_about_before_any_download(user, service, pair, stand_in, result):
    import processing
    from qgis.core import QgsProcessingException

    web = Service(user, service)
    page = open_run(user, web, pair[1], stand_in)
    page.form.output.setFilePath(str(result))
    user.run(page)
    assert user.told("exists. Replace it?")
    refusal = ""
    try:
        inputs = {"BEFORE": web.layer, "AFTER": str(pair[1]), "OUTPUT": str(result)}
        processing.run("changecap:caption", inputs)
    except QgsProcessingException as error:
        refusal = str(error)
    assert refusal and not web.ask("log")


def test_a_file_behind_a_stored_login_is_copied(user, service, pair, stand_in, clean_result):
    logins, login = QgsApplication.authManager(), QgsAuthMethodConfig("Basic")
    logins.setPasswordHelperEnabled(False)
    assert logins.setMasterPassword("of this test's profile", True)
    login.setName("imagery")
    login.setConfigMap({"username": "analyst", "password": "letmein"})
    assert logins.storeAuthenticationConfig(login)
    layer = QgsRasterLayer(f"/vsicurl/{service}/login/raster.tif authcfg='{login.id()}'", "url")
    user.run(user.fresh_project(layer, pair[1], "out.gpkg", stand_in))
    assert statuses(user, user.folder / "out.gpkg") == statuses(user, clean_result)
    assert b"letmein" not in (user.folder / "out.gpkg").read_bytes()
