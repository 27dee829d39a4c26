"""What holds for the whole result: the run's warnings, what is not detected, and the terms."""

from __future__ import annotations

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QMessageBox, QToolButton

from ...core.common import tr
from ...core.options import in_control_words
from ...core.result_format import Row, cover_words
from ...core.review.session import ReviewSession


def cautions(run: Row) -> list[str]:
    warnings = [f"⚠ {in_control_words(text)}" for text in run["warnings"]]
    return warnings + [f"{model['name']}: {model['terms']}" for model in run["models"]]


class AboutButton(QToolButton):
    def __init__(self, session: ReviewSession) -> None:
        super().__init__()
        self.session = session
        self.setAutoRaise(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip(tr("The run's warnings, what is not detected, and the models' terms"))
        self.clicked.connect(self._tell)
        session.opened.connect(self._show)
        self._show()

    def _show(self) -> None:
        file = self.session.file
        count = len(file.run["warnings"]) if file else 0
        self.setText(tr("About (⚠ {0})").format(count) if count else tr("About"))
        self.setEnabled(file is not None)

    def _tell(self) -> None:
        if file := self.session.file:
            text = "\n\n".join([*cautions(file.run), cover_words.NOT_DETECTED])
            box = QMessageBox(QMessageBox.Icon.Information, file.path.name, text, parent=self)
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.exec()
