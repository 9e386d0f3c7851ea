import json
import os
import shutil
import subprocess
from pathlib import Path

from rasters import read


def test_the_desktops_forms_batch_designer_and_menu(plugins, scene, tmp_path):
    profile = shutil.copytree(plugins.parents[1], tmp_path / "profiles/default")
    (settings := profile / "QGIS/QGIS3.ini").parent.mkdir(exist_ok=True)
    settings.write_text(
        "[PythonPlugins]\ncloudmask=true\n"
        "[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\n"
        "[app]\nnews-feed\\items\\httpsfeedqgisorg\\disabled=true\n"
    )
    command = ["qgis", "--nologo", "--noversioncheck", "--profiles-path", tmp_path, "--code"]
    variables = os.environ | {"CLOUDMASK_DESKTOP": str(tmp_path), "CLOUDMASK_SCENE": str(scene)}
    variables.setdefault("DISPLAY", "offscreen")  # QGIS asks for one, though Qt does without
    subprocess.run([*command, Path(__file__).with_name("desktop.py")], env=variables, timeout=200)
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen.get("error") is None
    assert (len(seen["forms"]), seen["valid_models"]) == (22, [True] * 4)
    assert seen["legend"][:3] == ["low cloud", "high cloud", "cloud shadow"]
    assert seen["editing"] == ["training_1", True]
    assert seen["opacity"] == [128] * 3 + [0] * 3
    assert [after for _, after in seen["corrected"]] == [7] * 4 != [b for b, _ in seen["corrected"]]
    assert (seen["still_drawing"], seen["second_layer"]) == (True, "training_2")
    assert len(list(tmp_path.glob("training_1_corrected_*.tif"))) == 1
    assert seen["summary"] == 2
    assert "1 of 2 scenes failed" in seen["folder_log"]
    assert read(tmp_path / "offered.tif").shape == (256, 256)
    assert [read(tmp_path / f"row{row}.tif").shape for row in (0, 2)] == [(256, 256)] * 2
    assert not (tmp_path / "row1.tif").exists()
