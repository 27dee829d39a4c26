"""The Engine tab: installing the plugin and its engine."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from analyst import ENGINE, RUN, click, until
from qgis import utils
from qgis.core import QgsNetworkAccessManager, QgsSettings
from qgis.PyQt.QtNetwork import QNetworkProxy
from qgis.PyQt.QtWidgets import QApplication


def test_the_zip_installs_and_one_button_builds_the_engine(newcomer, plugin_zip, offline):
    import pyplugin_installer

    user = newcomer
    pyplugin_installer.instance().installFromZipFile(str(plugin_zip))
    until(lambda: "changecap_qgis" in utils.plugins and user.panel.isVisible())
    assert user.panel.tabs.currentIndex() == ENGINE and not user.panel.tabs.isTabEnabled(RUN)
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
    assert "ready" in page.status.text() and user.panel.tabs.currentIndex() == RUN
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


def test_children_follow_qgiss_proxy_and_its_exceptions(user):
    from changecap_qgis.core.engine.processes import clean_environment

    def variables(kind):
        proxy = QNetworkProxy(kind, "127.0.0.1", 3128, "a@b", "p:/")
        manager.setFallbackProxyAndExcludes(
            proxy, [], ["https://wheels.invalid/x", "localhost", ""]
        )
        return clean_environment()

    manager, kinds = QgsNetworkAccessManager.instance(), QNetworkProxy.ProxyType
    os.environ["no_proxy"] = "own.invalid"
    try:
        http, socks = variables(kinds.HttpProxy), variables(kinds.Socks5Proxy)
    finally:
        manager.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])
    assert http["HTTPS_PROXY"] == http["http_proxy"] == "http://a%40b:p%3A%2F@127.0.0.1:3128"
    assert http["no_proxy"] == "wheels.invalid,localhost,own.invalid"
    assert socks["HTTPS_PROXY"].startswith("socks5h://")
    assert clean_environment().get("HTTPS_PROXY") == os.environ.get("HTTPS_PROXY")


def test_a_task_sees_a_proxy_that_was_set_a_moment_ago(user):
    from changecap_qgis.core.engine.processes import proxy_variables

    settings = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "Port": "3128"}
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(proxy_variables).result() == {}
        try:
            for name, value in settings.items():
                QgsSettings().setValue(f"proxy/proxy{name}", value)
            assert thread.submit(proxy_variables).result()["HTTP_PROXY"] == "http://127.0.0.1:3128"
        finally:
            QgsSettings().remove("proxy")


def test_a_failed_update_keeps_the_released_engine_and_says_why(user):
    from changecap_qgis.core.common import home
    from changecap_qgis.core.engine import installer

    old = home() / "engine/bin/python"
    old.parent.mkdir(parents=True)
    old.touch()
    (user.folder / "empty").mkdir()
    equipped = os.environ.pop("CHANGECAP_PYTHON")
    for name, value in (("python", str(old)), ("requirements", "click>=8.1"), ("version", 1)):
        QgsSettings().setValue(f"changecap/{name}", value)
    page = user.open_tab(ENGINE)
    assert page.install_button.text() == "Update" and not installer.has_training()
    page.python.setFilePath(os.path.realpath(equipped))
    page.wheels.setFilePath(str(user.folder / "empty"))
    click(page.install_button)
    until(lambda: not page.installing.busy)
    user.photograph("failed-update")
    assert "empty has no wheel of" in page.step.text()
    assert installer.environments() == [home() / "engine"] and old.exists()
    assert QgsSettings().value("changecap/python") == str(old)

    # An interpreter that has the libraries is used as it is, and the old engine then goes.
    page.python.setFilePath(equipped)
    QgsSettings().setValue("changecap/extras", "train")
    click(page.install_button)
    until(lambda: not page.installing.busy)
    assert installer.is_ready() and installer.has_training() and not installer.environments()
    assert QgsSettings().value("changecap/python") == equipped
    assert QgsSettings().value("changecap/training_device").startswith(("CPU (", "NVIDIA GPU ("))


def test_each_cause_has_its_own_remedy_for_the_system(user):
    from changecap_qgis.core.engine.setup.commands import Cause, SetupError
    from changecap_qgis.core.engine.setup_messages import explain

    assert len({explain(SetupError(cause, "{detail}")) for cause in Cause}) == len(Cause)
    assert "python3-venv" in explain(SetupError(Cause.NO_PYTHON))
    with mock.patch("sys.platform", "win32"):
        on_windows = explain(SetupError(Cause.NO_PYTHON))
    assert "python.org" in on_windows and "Debian" not in on_windows
    with mock.patch("platform.mac_ver", return_value=("12.7.6", "", "arm64")):
        assert "macOS 13 or later" in explain(SetupError(Cause.NO_WHEEL))
