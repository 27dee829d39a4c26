"""Notices what the user saves to a result with QGIS's own editing tools."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from weakref import WeakSet

from qgis.core import QgsFeature, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..result_format import schema
from ..tasks import delayed
from .items import SHAPE_LAYERS, Key

_DECIDED = {*schema.REVIEW_FIELDS["tiles"], *schema.LAYERS["changes"].named(schema.Role.LABEL)}


class OwnEdits(QObject):
    saved = pyqtSignal(object)  # the keys of the rows whose review, class, kind or outline changed

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._layers: dict[str, tuple[str, QgsVectorLayer]] = {}
        self._connected: WeakSet[QgsVectorLayer] = WeakSet()
        self._keys: set[Key] = set()
        # QGIS is still writing when it sends its signals.
        self._settled = delayed(self, self._tell)

    def watch(self, layers: Mapping[str, QgsVectorLayer]) -> None:
        """`layers` are by role. Those that were watched before are ignored from now on."""
        roles = {"tiles", *SHAPE_LAYERS} & layers.keys()
        self._layers = {layers[role].id(): (role, layers[role]) for role in roles}
        for _, layer in self._layers.values():
            if layer not in self._connected:
                self._connected.add(layer)
                layer.committedFeaturesAdded.connect(self._added)
                layer.committedFeaturesRemoved.connect(self._removed)
                layer.committedGeometriesChanges.connect(self._note)
                layer.committedAttributeValuesChanges.connect(self._changed)

    def _note(self, layer_id: str, fids: Iterable[int]) -> None:
        if layer_id in self._layers:
            self._keys.update((self._layers[layer_id][0], fid) for fid in fids)
            self._settled.start(0)

    def _added(self, layer_id: str, features: Iterable[QgsFeature]) -> None:
        self._note(layer_id, [feature.id() for feature in features])

    def _removed(self, layer_id: str, fids: Iterable[int]) -> None:
        self._note(layer_id, ())

    def _changed(self, layer_id: str, changes: Mapping[int, Mapping[int, object]]) -> None:
        if layer_id in self._layers:
            names = self._layers[layer_id][1].fields().names()
            decided = [fid for fid, new in changes.items() if _DECIDED & {names[n] for n in new}]
            self._note(layer_id, decided)

    def _tell(self) -> None:
        keys, self._keys = self._keys, set()
        self.saved.emit(keys)
