"""What a map service answered. QGIS itself draws a failed tile as blank, and says nothing."""

from __future__ import annotations

import time

from qgis.core import QgsNetworkAccessManager, QgsNetworkReplyContent
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

from ..common import tr

_RELAY_SECONDS = 0.1  # for the last replies to reach the main thread
_NOTHING_THERE = (204, 404)
_TOO_MANY_REQUESTS = 429
_THROTTLED_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 60.0


class Replies:
    """Listens to the requests that are made inside a `with`.

    Newer QGIS fetches tiles on a thread of its own, of which only the main thread's manager hears.
    """

    def __init__(self, main_manager: QgsNetworkAccessManager) -> None:
        self.failures: dict[str, str] = {}  # the cause, by address
        self.wait_seconds = 0.0  # how long the service asked to be left alone
        self._addresses: set[str] = set()
        self._manager = QgsNetworkAccessManager.instance()
        self._managers = {self._manager, main_manager}

    def __enter__(self) -> Replies:
        for manager in self._managers:
            finished = manager.finished[QgsNetworkReplyContent]
            finished.connect(self._note, Qt.ConnectionType.DirectConnection)
        return self

    def __exit__(self, *_: object) -> None:
        if len(self._managers) > 1:
            time.sleep(_RELAY_SECONDS)
        for manager in self._managers:
            manager.finished[QgsNetworkReplyContent].disconnect(self._note)

    def _note(self, reply: QgsNetworkReplyContent) -> None:
        address = reply.request().url().toString()
        status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute) or 0
        headers = {
            bytes(name).decode("latin-1").lower(): bytes(reply.rawHeader(name)).decode("latin-1")
            for name in reply.rawHeaderList()
        }
        self._addresses.add(address)
        self.failures.pop(address, None)  # QGIS's own second try may have worked
        if status in _NOTHING_THERE or 300 <= status < 400:
            return
        if status >= 400:
            self.failures[address] = f"HTTP {status}"
        elif reply.error() != QNetworkReply.NetworkError.NoError:
            self.failures[address] = tr("no answer")
        elif headers.get("content-length") == "0":
            self.failures[address] = tr("an empty answer")
        elif any(word in headers.get("content-type", "") for word in ("text/", "xml", "json")):
            self.failures[address] = tr("a page instead of a picture")
        if (asked := headers.get("retry-after", "")).isdigit():
            self.wait_seconds = min(max(self.wait_seconds, float(asked)), _LONGEST_WAIT_SECONDS)
        elif status == _TOO_MANY_REQUESTS:
            self.wait_seconds = max(self.wait_seconds, _THROTTLED_SECONDS)

    def forget(self) -> None:
        """Takes the suspects out of QGIS's cache, which would repeat an error page for a day."""
        if cache := self._manager.cache():
            for address in self.failures or self._addresses:
                cache.remove(QUrl(address))
