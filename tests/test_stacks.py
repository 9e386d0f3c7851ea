import sys

import numpy as np
import pytest
from rasters import SIX_BANDS, about, at, read, write

from cloudmask_core import jobs
from cloudmask_core.engine import sources
from cloudmask_core.errors import CloudmaskError


def test_the_default_stack_has_the_papers_88_named_planes(scene, tmp_path):
    names = about(jobs.features(scene, tmp_path / "stack.tif").output)["names"]
    assert len(set(names)) == 4 + 4 + 4 * 18 + 4 * 2
    assert {"B02", "B03_bilateral", "B04_glcm_ic2", "B08_opening"} <= set(names)


def test_groups_and_bands_are_chosen_in_any_order_and_case(scene, tmp_path):
    result = jobs.features(scene, tmp_path / "stack.tif", features="m, s", use_bands="swir1,b2")
    assert result.planes[:4] == ("B02", "B11", "B02_opening", "B02_closing")


def test_block_size_and_threads_change_no_plane(simulated, tmp_path, monkeypatch):
    image = simulated[0][:, :203, :171].copy()
    image[:, np.tri(203, 171, -120, bool)] = 0
    scene, options = write(tmp_path / "s.tif", image, SIX_BANDS), {"features": "S+B+G+M+C+N"}
    whole = read(jobs.features(scene, tmp_path / "a.tif", threads=1, **options).output)
    monkeypatch.setattr(sources, "BLOCKS", {0: (48, 80)})
    pieces = read(jobs.features(scene, tmp_path / "b.tif", threads=3, **options).output)
    np.testing.assert_array_equal(pieces, whole)
    assert np.array_equal(np.isnan(whole).any(axis=0), image[0] == 0)


@pytest.mark.parametrize("groups", ["S+B+G+M", "S+C+N"])
def test_a_stack_trains_and_predicts_as_its_scene_does(scene, labels, tmp_path, groups):
    stack = jobs.features(scene, tmp_path / "stack.tif", features=groups).output
    quick = {"rounds": 4, "samples": 3000, "folds": 0}
    from_stack = jobs.train(stack, labels, tmp_path / "a", **quick).output
    from_scene = jobs.train(scene, labels, tmp_path / "b", features=groups, **quick).output
    masks = [
        read(jobs.predict(source, tmp_path / "mask.tif", model=model).output)
        for source, model in ((stack, from_stack), (scene, from_stack), (scene, from_scene))
    ]
    assert np.array_equal(masks[0], masks[1])
    assert np.array_equal(masks[0], masks[2])


def test_a_stack_that_does_not_fit_is_refused_with_the_cure(simulated, scene, model, tmp_path):
    few = jobs.features(scene, tmp_path / "few.tif", features="S").output
    with pytest.raises(CloudmaskError, match=r"lacks the plane .* --features S\+B\+G\+M\+C\+N"):
        jobs.predict(few, tmp_path / "mask.tif", model=model)
    fine = write(tmp_path / "fine.tif", simulated[0][:, :64, :64], SIX_BANDS, at(10))
    stack = jobs.features(fine, tmp_path / "stack.tif", features="S+B+G+M+C+N").output
    with pytest.raises(CloudmaskError, match=r"its pixels are 10 m.*--resolution 30"):
        jobs.predict(stack, tmp_path / "mask.tif", model=model)


def test_a_huge_stack_is_written_only_when_its_resolution_is_asked_for(
    scene, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys.modules[jobs.features.__module__], "UNASKED", 1e6)
    with pytest.raises(CloudmaskError, match=r"would take .* GB. Give .*resolution"):
        jobs.features(scene, tmp_path / "s.tif")
    assert not list(tmp_path.iterdir())
    assert jobs.features(scene, tmp_path / "s.tif", resolution=30).output
