"""The core's process between runs."""

import os
import time

import numpy as np
import pytest
from rasters import SIX_BANDS, files_in, read, write


@pytest.fixture
def workers(processing):
    from cloudmask.qgis_plugin.runtime import workers

    yield workers
    workers.stop_idle()


@pytest.fixture
def mask(processing, workers, tmp_path):
    """Mask a scene, and return the worker that then waits."""

    def run(scene, **more):
        inputs = {"INPUT": str(scene), "OUTPUT": str(tmp_path / "out/m.tif")}
        processing.run("cloudmask:predict", inputs, **more)
        return workers._idle[0]

    return run


def test_one_process_serves_many_runs_and_sees_each_file_anew(qgis, mask, simulated, tmp_path):
    scene = write(tmp_path / "s.tif", simulated[0], SIX_BANDS)
    first = mask(scene)
    with pytest.raises(qgis.QgsProcessingException, match="lacks B08"):
        mask(write(scene, simulated[0][:3], SIX_BANDS[:3]))
    assert mask(write(scene, simulated[0][:, :99], SIX_BANDS)) is first
    assert read(tmp_path / "out/m.tif").shape == (99, 256)


def test_a_crash_or_a_cancel_costs_only_that_run(qgis, mask, scene, simulated, tmp_path):
    large = write(tmp_path / "large.tif", np.tile(simulated[0], (1, 12, 8)), SIX_BANDS)
    for end, message in ("crash", "stopped unexpectedly"), ("cancel", "Cancelled"):
        worker, feedback = mask(scene), qgis.QgsProcessingFeedback()
        action = worker._process.kill if end == "crash" else feedback.cancel
        feedback.progressChanged.connect(lambda _, action=action: action())
        with pytest.raises(qgis.QgsProcessingException, match=message):
            mask(large, feedback=feedback)
        assert not worker.alive
        assert files_in(tmp_path / "out") == {"m.tif", "m.tif.aux.xml"}
    (idle := mask(scene))._process.kill()
    idle._process.wait()
    assert mask(scene).alive


def test_an_idle_process_ends_and_so_does_one_whose_qgis_has_gone(
    mask, workers, scene, monkeypatch
):
    worker = mask(scene)
    worker.tell(None)
    assert worker._process.wait(30) == 0
    assert not os.path.exists(worker._scratch)
    monkeypatch.setattr(workers, "IDLE_SECONDS", 0.3)
    worker = mask(scene)
    assert worker._process.wait(30) != 0
    time.sleep(0.1)
    assert not workers._idle


def test_training_has_a_process_of_its_own(processing, mask, workers, scene, labels):
    waiting = mask(scene)
    inputs = {"INPUT": [str(scene)], "LABELS": [str(labels)], "ROUNDS": 2, "FOLDS": 0}
    processing.run("cloudmask:train", inputs | {"OUTPUT": "TEMPORARY_OUTPUT"})
    assert workers._idle == [waiting]
    assert waiting.alive
