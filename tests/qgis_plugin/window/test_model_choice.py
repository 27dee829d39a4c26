"""Choosing a model on the Run tab, and adding one from a file."""

import shutil
from pathlib import Path
from unittest import mock

from analyst import RUN, TRAIN, click, until
from qgis.PyQt.QtWidgets import QFileDialog


def add(user, file):
    """Returns the folder of the model that is then chosen."""
    picker = user.open_tab(RUN).form.controls["model"].widget
    with mock.patch.object(QFileDialog, "getOpenFileName", return_value=(str(file), "")):
        click(picker.add_button)
    return Path(picker.value())


def test_a_model_from_a_file_is_kept_in_the_profile_and_stays_chosen(user, pair, model_files):
    from changecap_qgis.core.models import model_shelf

    try:
        first, again, second = (add(user, model_files[index]) for index in (0, 0, 1))
        assert first == again == model_shelf() / "county" and second.name == "county-2"
        assert sorted(model_shelf().iterdir()) == [first, second]
        shutil.rmtree(model_files[1].parent)
        user.restart_plugin()
        assert user.open_tab(TRAIN).form.parent_model.value() == str(second)
        page = user.fresh_project(*pair, "out.gpkg")
        assert page.form.controls["model"].value() == str(second)
        until(lambda: page.preview.terms.text().startswith("Terms of county:"))
    finally:
        shutil.rmtree(model_shelf(), ignore_errors=True)
    user.restart_plugin()
    assert Path(user.open_tab(RUN).form.controls["model"].value()).name == "lbtcap-compact"


def test_a_bad_file_gets_one_message_and_changes_nothing(user, bad_files):
    from changecap_qgis.core.models import model_shelf

    for file, words in bad_files:
        user.messages.clear()
        user.iface.messageBar().clearWidgets()  # which would not repeat a message
        assert add(user, file).name == "lbtcap-compact"
        assert len(user.messages) == 1 and words in user.messages[0]
    assert not list(model_shelf().glob("*"))
