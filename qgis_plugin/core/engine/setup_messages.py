"""Why setting up the engine failed, and what to do about it on this system."""

from __future__ import annotations

import platform
import re
import sys

from ..common import home, tr
from .setup.commands import Cause, SetupError


def _how_to_get_python() -> str:
    if sys.platform in ("win32", "darwin"):
        return tr("Install Python 3.12 from python.org, and name it under Advanced.")
    return tr(
        "Install Python 3.10 or later with venv and pip (on Debian and Ubuntu, the package "
        "python3-venv), and name it under Advanced if it is not found."
    )


def _no_wheel(error: SetupError, wheels: str) -> str:
    found = re.search(r"found for ([\w.-]+)", error.detail)
    values = {
        "library": found[1] if found else tr("one of the libraries"),
        "python": error.python,
        "system": f"{platform.system().replace('Darwin', 'macOS')} {platform.machine()}",
    }
    macos = platform.mac_ver()[0]
    if macos and int(macos.split(".")[0]) < 13:
        return tr(
            "ONNX Runtime, which runs the models, is not made for macOS {0}. "
            "Upgrade to macOS 13 or later."
        ).format(macos)
    if macos and values["library"] == "torch" and platform.machine() == "x86_64":
        return tr("PyTorch is no longer made for Intel Macs. Train on another computer.")
    if wheels:
        return tr(
            "{wheels} has no wheel of {library} for Python {python} on {system}. "
            "Use an offline bundle that was made for this Python and system."
        ).format(wheels=wheels, **values)
    return tr(
        "There is no build of {library} for Python {python} on {system}. "
        "Name another Python under Advanced; 3.12 suits most systems."
    ).format(**values)


def explain(error: SetupError, wheels: str = "") -> str:
    if error.cause is Cause.NO_WHEEL:
        return _no_wheel(error, wheels)
    options = tr("Settings > Options > Network")
    messages = {
        Cause.DISK_FULL: tr(
            "The disk is full. Make room for {home} and for temporary files, then try again."
        ),
        Cause.LONG_PATH: tr(
            "A file's path is too long for Windows. Have long paths enabled, or start QGIS with "
            "a short --profiles-path."
        ),
        Cause.SOCKS: tr(
            "The proxy is a SOCKS5 one, which Python's installer cannot use. Choose an HTTP "
            "proxy under {options}, or install from an offline bundle."
        ),
        Cause.PROXY_LOGIN: tr(
            "The proxy asks for a login, or refused the one given. Enter it under {options}. "
            "If it takes only Windows logins, install from an offline bundle."
        ),
        Cause.CERTIFICATE: tr(
            "The download's certificate is not trusted, as happens where an office inspects its "
            "traffic. Name the office's certificate file in the environment variable PIP_CERT and "
            "restart QGIS, or install from an offline bundle."
        ),
        Cause.CERTIFICATE_FILE: tr(
            "The file that PIP_CERT names is missing, or holds no certificate in PEM form. Give "
            "its path without quotes. Windows calls that form “Base-64 encoded X.509”."
        ),
        Cause.PROXY: tr(
            "The proxy does not answer, or refused the download. Check it under {options}, "
            "or install from an offline bundle."
        ),
        Cause.NETWORK: tr(
            "The libraries could not be downloaded. Check the connection and the proxy under "
            "{options}, or install from an offline bundle."
        ),
        Cause.MEDIA_FEATURES: tr(
            "OpenCV does not load. On Windows N or Server, add the Media Feature Pack or Media "
            "Foundation; otherwise install the latest Microsoft Visual C++ Redistributable."
        ),
        Cause.VISUAL_CPP: tr(
            "The Microsoft Visual C++ runtime is missing or too old. Install the latest Visual "
            "C++ Redistributable (x64) from Microsoft, then try again."
        ),
        Cause.DENIED: tr(
            "The system denied access ({detail}). Check that you may write to {home} and run "
            "programs from it, and that no virus scanner blocks it."
        ),
        Cause.NO_PYTHON: tr("No 64-bit Python 3.10 or later could be used{why}. {python}"),
        Cause.NO_PIP: tr("{detail} has no pip. {python}"),
        Cause.UV: tr(
            "No Python on this computer suits, and uv could not fetch one ({detail}). "
            "It needs to reach github.com. Or: {python}"
        ),
        Cause.LIBRARIES: tr("The libraries were installed but do not work ({detail}). {python}"),
        Cause.OLD_CARD: tr(
            "It needs NVIDIA driver 528 or later, and a card of the GTX 10 series or later."
        ),
        Cause.OTHER: tr("The engine could not be set up ({detail}). The log has the details."),
    }
    return messages[error.cause].format(
        detail=error.detail,
        why=f" ({error.detail})" if error.detail else "",
        home=home(),
        options=options,
        python=_how_to_get_python(),
    )
