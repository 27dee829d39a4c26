"""Paths, settings, translation and the plugin's errors."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsSettings
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

from .engine.protocol import Event

_PACKAGE = Path(__file__).resolve().parents[1]
# The zip holds the engine and the resources inside the plugin; a checkout, beside it.
ROOT = _PACKAGE if (_PACKAGE / "metadata.txt").exists() else _PACKAGE.parent
SETTINGS_VERSION = 1


class UserError(Exception):
    """For the message bar: it has a cause and a remedy. `code` names the kind."""

    def __init__(self, message: str, code: str = "", facts: Event | None = None) -> None:
        super().__init__(message)
        self.code, self.facts = code, facts or {}


class Stopped(Exception):
    """The user cancelled, and there is nothing to show."""


def tr(text: str) -> str:
    return str(QCoreApplication.translate("ChangeCap", text))


def log(message: str) -> None:
    QgsMessageLog.logMessage(message, "ChangeCap", Qgis.MessageLevel.Info)


def icon() -> QIcon:
    return QIcon(str(ROOT / "resources" / "icons" / "changecap.svg"))


def home() -> Path:
    """In the profile, so that it outlives an upgrade of the plugin."""
    return Path(QgsApplication.qgisSettingsDirPath(), "changecap")


def setting(name: str) -> str:
    return str(QgsSettings().value(f"changecap/{name}", "", str))


def save_setting(name: str, value: str) -> None:
    QgsSettings().setValue("changecap/version", SETTINGS_VERSION)
    QgsSettings().setValue(f"changecap/{name}", value)
