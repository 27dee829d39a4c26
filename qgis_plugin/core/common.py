"""Paths, settings, translation and the plugin's errors."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsSettings
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

_PACKAGE = Path(__file__).resolve().parents[1]
# The zip holds the engine and the resources inside the plugin; a checkout, beside it.
ROOT = _PACKAGE if (_PACKAGE / "metadata.txt").exists() else _PACKAGE.parent
SETTINGS_VERSION = 1
Event = dict[str, Any]


class UserError(Exception):
    """For the message bar: it has a cause and a remedy. `kind` is the engine's error class."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class Stopped(Exception):
    """The user cancelled, and there is nothing to show."""


def tr(text: str) -> str:
    return str(QCoreApplication.translate("ChangeCap", text))


def log(message: str) -> None:
    QgsMessageLog.logMessage(message, "ChangeCap", Qgis.MessageLevel.Info)


def icon() -> Any:
    return QIcon(str(ROOT / "resources" / "icons" / "changecap.svg"))


def home() -> Path:
    """In the profile, so that it outlives an upgrade of the plugin."""
    return Path(QgsApplication.qgisSettingsDirPath(), "changecap")


def setting(name: str) -> str:
    return str(QgsSettings().value(f"changecap/{name}", "", str))


def save_setting(name: str, value: str) -> None:
    QgsSettings().setValue("changecap/version", SETTINGS_VERSION)
    QgsSettings().setValue(f"changecap/{name}", value)
