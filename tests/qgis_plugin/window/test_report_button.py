"""Reports from the Review tab."""

from pathlib import Path

from analyst import click, until
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog


def test_one_button_writes_a_report(user, result):
    from changecap_qgis.ui import report_button

    opened, page = [], user.review(result)
    QTest.keyClicks(page.verdicts.note, "call <them>")
    QTest.keyClick(page.verdicts.note, Qt.Key.Key_Return)
    report_button.QDesktopServices = type("Desktop", (), {"openUrl": opened.append})
    report_button.QFileDialog = type(
        "Dialog",
        (QFileDialog,),
        {"getSaveFileName": lambda *_: (str(user.folder / "r"), "HTML (*.html)")},
    )
    click(page.report_button)
    until(lambda: opened)
    assert "call &lt;them&gt;" in Path(opened[0].toLocalFile()).read_text("utf-8")
