"""The algorithms without a window."""

import shutil
import subprocess

from tests.helpers import changed_ids
from tests.qgis_plugin.launcher import environment_of, make_profile


def test_qgis_process_captions_a_pair(program, pair, clean_result, out, tmp_path):
    make_profile(tmp_path)
    # Debian's wrapper script adds a flag that its own qgis_process does not know.
    process = shutil.which(f"{program}_process.bin") or f"{program}_process"
    inputs = (f"BEFORE={pair[0].name}", f"AFTER={pair[1]}", f"OUTPUT={out}")
    done = subprocess.run(
        [process, "run", "changecap:caption", "--", *inputs],
        cwd=pair[0].parent,
        env=environment_of(program, tmp_path) | {"QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and out.exists(), done.stdout + done.stderr
    assert changed_ids(out) == changed_ids(clean_result)
