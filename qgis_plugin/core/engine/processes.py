"""The environment of child processes, which follow QGIS's proxy and inherit nothing else of it."""

from __future__ import annotations

import os
import sys
from urllib.parse import quote

from qgis.core import QgsApplication, QgsNetworkAccessManager
from qgis.PyQt.QtCore import QThread, QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy

from .child import without_qgis


def _network_manager() -> QgsNetworkAccessManager:
    """QGIS keeps only the main thread's up to date, and a user may just have mended the proxy."""
    if QThread.currentThread() == QgsApplication.instance().thread():
        return QgsNetworkAccessManager.instance()
    manager = QgsNetworkAccessManager()
    manager.setupDefaultProxyAndCache()
    return manager


def proxy_variables() -> dict[str, str]:
    """Asked of the network manager, since QGIS 3 and 4 store the settings under other keys."""
    manager = _network_manager()
    proxy = manager.fallbackProxy()
    host, user = proxy.hostName(), proxy.user()
    if not host or proxy.type() == QNetworkProxy.ProxyType.NoProxy:
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(user, safe='')}:{quote(proxy.password(), safe='')}@" if user else ""
    url = f"{scheme}://{login}{host}" + (f":{proxy.port()}" if proxy.port() else "")
    # QGIS lists the beginnings of addresses; other programs want their hosts.
    exceptions = (*manager.noProxyList(), *manager.excludeList())
    hosts = [QUrl.fromUserInput(address).host() for address in exceptions]
    inherited = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    direct = ",".join(filter(None, [*hosts, inherited]))
    variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": direct}
    if os.name == "nt":  # where names have no case
        return variables
    return {**variables, **{name.lower(): value for name, value in variables.items()}}


def clean_environment() -> dict[str, str]:
    """A copy; QGIS's own is never altered."""
    prefixes = (QgsApplication.prefixPath(), sys.prefix)
    return {**without_qgis(os.environ, prefixes), **proxy_variables()}
