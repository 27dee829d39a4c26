"""The Engine tab: installing the plugin and its engine."""

import os
import sys
from pathlib import Path

from analyst import ENGINE, RUN, click, until
from qgis import utils
from qgis.core import (
    QgsSettings,
)
from qgis.PyQt.QtWidgets import QApplication


def test_the_zip_installs_and_one_button_builds_the_engine(newcomer, plugin_zip, offline):
    import pyplugin_installer

    user = newcomer
    pyplugin_installer.instance().installFromZipFile(str(plugin_zip))
    until(lambda: "changecap_qgis" in utils.plugins and user.dock.isVisible())
    assert user.dock.tabs.currentIndex() == ENGINE and not user.dock.tabs.isTabEnabled(RUN)
    assert not {"changecap", "onnxruntime", "cv2", "rasterio", "torch"} & set(sys.modules)

    page, poison = user.open_tab(ENGINE), ("PYTHONHOME", "PYTHONPATH", "PROJ_LIB", "GDAL_DATA")
    os.environ.update(dict.fromkeys(poison, str(user.folder / "poison")))
    user.photograph("install")
    click(page.install_button)
    click(page.cancel_button)
    until(lambda: not page.installing.busy)
    assert page.install_button.text() == "Install"
    if offline:
        page.python.setFilePath(os.path.realpath(offline["python"]))
        page.wheels.setFilePath(offline["wheels"])
    click(page.install_button)
    until(lambda: not page.installing.busy, 400)
    assert "ready" in page.status.text() and user.dock.tabs.currentIndex() == RUN
    assert QgsSettings().value("changecap/python").startswith(str(user.folder))
    click(user.open_tab(ENGINE).diagnostics_button)
    until(lambda: "onnxruntime" in QApplication.clipboard().text())
    assert all(os.environ[name].endswith("poison") for name in poison)
    del os.environ["PROJ_LIB"], os.environ["GDAL_DATA"]  # QGIS's own new threads would read these

    folder = Path(QgsSettings().value("changecap/python")).parents[1]
    click(user.open_tab(RUN).demo_button)
    until(user.reviewed_path)
    page = user.open_tab(ENGINE)
    click(page.remove_button)
    until(lambda: page.install_button.text() == "Install" and not page.installing.busy)
    assert not folder.exists()
