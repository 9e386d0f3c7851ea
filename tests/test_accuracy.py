"""Floors under the bundled maskers, on real scenes.

The installed models learnt from these scenes, so passing shows that nothing has broken, and says
nothing of accuracy elsewhere. That is in docs/model-card.md.
"""

import numpy as np
import pytest
from rasters import read

from cloudmask_core import jobs
from scripts.labelled import labelled_chips, scores, tally


@pytest.fixture
def share(data, tmp_path):
    def of(pattern, codes, **options):
        paths = sorted(data.glob(pattern))
        assert paths
        masks = (read(jobs.predict(path, tmp_path / "m.tif", **options).output) for path in paths)
        return np.array([np.isin(mask[mask > 0], codes).mean() for mask in masks])

    return of


@pytest.mark.parametrize(
    ("source", "floor"), [("drivendata", 0.93), ("landsat8-biome", 0.93), ("alberta-shadows", 0.8)]
)
def test_masks_agree_with_peoples_labels(data, tmp_path, source, floor):
    matrix = 0
    for chip in labelled_chips(data):
        if chip.source == source:
            mask = read(jobs.predict(chip.scene, tmp_path / "m.tif", offset=0).output)
            matrix += tally(chip.truth(), chip.found(mask))
    found = scores(matrix)
    assert (found.classes["found"].f1 if "shadow" in source else found.balanced_accuracy) > floor


@pytest.mark.parametrize("date", ["424A_20180812", "C91C_20181003", "C91C_20190908"])
def test_a_date_under_an_even_veil_is_flagged(share, date):
    assert share(f"unlabelled/worldcereal/*{date}*", (2, 3, 4), offset=0, pixel_size=10) > 0.75


@pytest.mark.parametrize("dates", ["424A_20180[12]1[69]", "424A_2018080[27]", "C91C_201910[1]"])
def test_clear_dates_of_the_same_places_are_not(share, dates):
    flagged = share(f"unlabelled/worldcereal/*{dates}*", (2, 3, 4), offset=0, pixel_size=10)
    assert flagged.mean() < 0.015


def test_the_shade_of_mountains_is_neither_water_nor_cloud_shadow(share):
    assert share("unlabelled/vinciguerra/*.tif", (2, 3, 4, 6), pixel_size=10).max() < 0.1


def test_salt_pans_are_neither_cloud_nor_snow(share):
    assert share("varied/single-scenes/T49JGM*", (2, 3, 7), offset=0, pixel_size=20) < 0.03
