"""The bar in the map's corner: a result's views, their legend, and the filter by land cover."""

from __future__ import annotations

from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtWidgets import QButtonGroup, QFrame, QLabel, QToolButton

from ..core.common import tr
from ..core.layers import loaded_layers
from ..core.result_format import colours
from ..core.review.session import ReviewSession
from ..core.views import Layers, View, current_view, show_view, views_of
from .legend import legend_html
from .review.filter_bar import offer_covers
from .widgets import choice, fill_column, row

_MARGIN = 6
_IN_LEGEND = ("changes", "buildings", "ground", "register", "sites", "attention", "cover")
# Dark in every theme, since the legend's symbols are made for imagery.
_LOOK = f"""
    ViewBar, QLabel {{ background: {colours.CASING}; color: white }}
    QToolButton {{ background: #3a4652; color: white; border: 0; border-radius: 3px; padding: 4px }}
    QToolButton:checked {{ background: white; color: black }}
    QToolButton:focus {{ text-decoration: underline }}
"""


def _titles() -> dict[View, tuple[str, str]]:
    return {
        View.CAPTIONS: (tr("Captions"), tr("The model's sentences, beside the outlines")),
        View.OUTLINES: (tr("Outlines"), tr("The outlines alone")),
        View.ATTENTION: (tr("Attention"), tr("Where the model looked as it wrote each sentence")),
        View.COVER: (tr("Land cover"), tr("What the ground is now")),
    }


class ViewBar(QFrame):
    """It is for the result that Review has open, and shares Review's filter."""

    def __init__(self, canvas: QgsMapCanvas, session: ReviewSession) -> None:
        super().__init__(canvas)
        self.canvas, self.session, self._wanted = canvas, session, False
        self.setStyleSheet(_LOOK)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.legend = QLabel()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.buttons = {view: self._button(view, *words) for view, words in _titles().items()}
        group = QButtonGroup(self)
        for button in self.buttons.values():
            group.addButton(button)
        self.was, self.became = choice({}), choice({})
        for box, name in ((self.was, tr("Was")), (self.became, tr("Became"))):
            box.setAccessibleName(name)
            box.activated.connect(self._filter)
        self.filters = row(self.was, self.became)
        layout = fill_column(self, self.legend, self.filters, row(*self.buttons.values()))
        layout.setContentsMargins(5, 5, 5, 5)
        layout.setSpacing(5)
        session.listed.connect(self._follow)
        canvas.mapCanvasRefreshed.connect(self._follow)
        canvas.installEventFilter(self)
        self._follow()

    def _button(self, view: View, title: str, tip: str) -> QToolButton:
        button = QToolButton()
        button.setText(title)
        button.setToolTip(tip)
        button.setCheckable(True)
        button.clicked.connect(lambda: self._choose(view))
        return button

    def set_wanted(self, wanted: bool) -> None:
        """The map is left alone while the panel is closed."""
        self._wanted = wanted
        self._follow()

    def _layers(self) -> Layers:
        return loaded_layers(self.session.path) if self.session.path else {}

    def _choose(self, view: View) -> None:
        if self.session.file:
            show_view(view, self._layers(), self.session.file.run)
        self._follow()

    def _filter(self) -> None:
        self.session.set_cover(self.was.currentData(), self.became.currentData())

    def _follow(self) -> None:
        layers, search = self._layers(), self.session.listing.search
        self.setVisible(self._wanted and "tiles" in layers)
        if self.isHidden():
            return
        view, offered = current_view(layers), views_of(layers)
        for own, button in self.buttons.items():
            button.setVisible(own in offered)
        self.buttons[view].setChecked(True)
        offer_covers(self.session, self.was, self.became)
        can_filter = view == View.COVER and self.session.task == "caption"
        self.filters.setVisible(can_filter or bool(search.was or search.became))
        listed = [layers[role] for role in _IN_LEGEND if role in layers]
        self.legend.setText(legend_html(listed, self.canvas.mapSettings()))
        self.legend.setVisible(bool(self.legend.text()))
        self._place()

    def _place(self) -> None:
        self.layout().activate()
        self.adjustSize()
        self.move(_MARGIN, self.canvas.height() - self.height() - _MARGIN)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False
