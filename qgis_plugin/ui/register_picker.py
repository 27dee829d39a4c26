"""The inputs of a comparison with a building register: one image, and the register's layer."""

from __future__ import annotations

from qgis.core import QgsRasterLayer
from qgis.gui import QgsFieldComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QLabel, QWidget

from ..core.common import UserError, tr
from ..core.engine.protocol import Verb
from ..core.options import options_of
from ..core.vector_sources import VectorSource
from .option_controls import POLYGONS, RASTERS, LayerPicker, OptionControl
from .widgets import form_in


class RegisterPicker(QWidget):
    changed = pyqtSignal()

    def __init__(self, title_width: int) -> None:
        super().__init__()
        options = options_of(Verb.RECONCILE)
        # It starts empty, since the project's first polygons are as likely to be parcels.
        self.image, self.register = LayerPicker(RASTERS), LayerPicker(POLYGONS, optional=True)
        self.id_field = QgsFieldComboBox()
        self.id_field.setAllowEmptyFieldName(True)
        self.id_field.setToolTip(options["register_id_field"].help)
        self.covers_all = OptionControl("register_covers_all", options["register_covers_all"])
        form = form_in(self)
        rows = {
            tr("Image"): self.image,
            tr("Register"): self.register,
            tr("Id field"): self.id_field,
        }
        for text, widget in rows.items():
            title = QLabel(text)
            title.setMinimumWidth(title_width)
            widget.setAccessibleName(text)
            form.addRow(title, widget)
        self.covers_all.add_to(form)
        self.register.layerChanged.connect(self._offer_fields)
        for picker in (self.image, self.register):
            picker.layerChanged.connect(self.changed)

    def _offer_fields(self) -> None:
        if self.id_field.layer() is not self.register.currentLayer():
            self.id_field.setLayer(self.register.currentLayer())
            self.id_field.setField("")

    def layers(self) -> list[QgsRasterLayer]:
        if self.image.currentLayer() is None:
            raise UserError(tr("Add the image to the project."))
        return [self.image.currentLayer()]

    def source(self) -> VectorSource:
        if self.register.currentLayer() is None:
            raise UserError(tr("Under Register, choose the polygon layer of your buildings."))
        return VectorSource(self.register.currentLayer())

    def options(self) -> dict[str, object]:
        return {
            "register_id_field": self.id_field.currentField(),
            "register_covers_all": self.covers_all.value(),
        }
