"""Many scenes into a folder, here and on a cluster."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
from filelock import FileLock
from rasters import SIX_BANDS, box, files_in, read, write, write_layer, write_safe
from seasons import clouded, ground, rows_of, write_dates

from cloudmask_core import jobs
from cloudmask_core.cli import main
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.io import remote


@pytest.fixture
def archive(simulated, tmp_path):
    for number in range(6):
        write(tmp_path / f"in/{number}.tif", np.roll(simulated[0], 30 * number, 1), SIX_BANDS)
    return tmp_path / "in"


def statuses(result):
    return [scene.status for scene in result.scenes]


def test_every_form_is_found_and_a_bad_scene_stops_nothing(simulated, scene, tmp_path):
    bands = {b: (20, plane + 1000) for b, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    write_safe(tmp_path / "in/2025", bands)
    for band, plane in zip(SIX_BANDS, simulated[0], strict=True):
        write(tmp_path / f"in/scene/{band}.tif", plane)
    (tmp_path / "in/=bad.zip").write_text("no zip")
    assert main(["predict", str(tmp_path / "in"), str(scene), "-o", str(tmp_path / "out")]) == 1
    with (tmp_path / "out/summary.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == ["masked", "failed", "masked", "masked"]
    assert rows[1]["error"] == "'=bad.zip is a damaged zip: download it again."
    assert len({row["mask"] for row in rows}) == 4
    water = 100 * np.mean(read(tmp_path / "out" / rows[3]["mask"]) == 6)
    assert float(rows[3]["water_percent"]) == pytest.approx(water, abs=1e-3)


def test_only_what_changed_is_masked_again(archive):
    first = jobs.predict_folder(archive, archive)
    shutil.copy(archive / "5.tif", archive / "0.tif")
    Path(first.scenes[1].mask).unlink()
    Path(first.scenes[2].mask).write_text("cut short")
    again = jobs.predict_folder(archive, archive, threads=1, buffer=0.0)
    assert statuses(again) == ["masked"] * 3 + ["kept"] * 3
    assert again.scenes[4].percentages == first.scenes[4].percentages
    assert statuses(jobs.predict_folder(archive / "[01].tif", archive, buffer=60)) == ["masked"] * 2


def test_a_killed_run_leaves_only_whole_masks_and_resumes(archive, tmp_path):
    command = [sys.executable, "-m", "cloudmask_core", "predict", archive, "-o", tmp_path / "out"]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, text=True) as child:
        next(line for line in child.stdout if "3.tif" in line)
        child.kill()
    assert {read(path).shape for path in (tmp_path / "out").glob("*.tif")} == {(256, 256)}
    assert statuses(jobs.predict_folder(archive, tmp_path / "out"))[:3] == ["kept"] * 3
    assert not any(name.startswith(".cloudmask-") for name in files_in(tmp_path / "out"))


def test_a_second_run_and_a_bad_option_are_refused_at_once(archive, tmp_path):
    with (
        FileLock(tmp_path / "out/.cloudmask/lock"),
        pytest.raises(CloudmaskError, match="Another run"),
    ):
        jobs.predict_folder(archive, tmp_path / "out")
    with pytest.raises(CloudmaskError, match=r"^--sensitivity"):
        jobs.predict_folder(archive, tmp_path / "out", sensitivity=0)


def test_a_cluster_that_loses_a_worker_gives_the_same_masks(archive, tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    here, busy = jobs.predict_folder(archive, tmp_path / "here"), []
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:

        def kill_one(_):
            if not busy:
                busy.extend(
                    w.address for w in list(cluster.scheduler.workers.values()) if w.processing
                )
                os.kill(
                    next(n.pid for n in cluster.workers.values() if n.worker_address == busy[0]), 9
                )

        address = cluster.scheduler_address
        there = jobs.predict_folder(
            archive, tmp_path / "there", scheduler=address, progress=kill_one
        )
        assert busy[0] not in cluster.scheduler.workers
    assert (there.failed, files_in(there.output)) == (0, files_in(here.output))
    for ours, theirs in zip(here.scenes, there.scenes, strict=True):
        assert Path(ours.mask).read_bytes() == Path(theirs.mask).read_bytes()


def test_the_mask_of_another_scene_and_a_users_file_are_not_replaced(archive, tmp_path):
    first = jobs.predict_folder(archive / "0.tif", tmp_path / "out").scenes[0].mask
    (tmp_path / "out/1_mask.tif").write_text("mine")
    content, other = Path(first).read_bytes(), shutil.copy(archive / "5.tif", tmp_path / "0.tif")
    for status in "masked", "kept":
        result = jobs.predict_folder([other, archive / "1.tif"], tmp_path / "out")
        assert statuses(result) == [status] * 2
    assert Path(first).read_bytes() == content
    assert (tmp_path / "out/1_mask.tif").read_text() == "mine"


def test_resuming_sees_a_change_behind_a_vrt_and_passes_over_its_own_masks(archive, tmp_path):
    rasterio.shutil.copy(archive / "0.tif", tmp_path / "a.vrt", driver="VRT")
    scenes = [tmp_path / "a.vrt", archive / "1*.tif"]
    jobs.predict_folder(scenes, archive)
    shutil.copy(archive / "5.tif", archive / "0.tif")
    assert statuses(jobs.predict_folder(scenes, archive)) == ["masked", "kept"]


def test_scenes_named_like_bands_are_scenes(archive, tmp_path):
    for number, name in enumerate(["plot_B2", "plot_B3", "red_river", "plot_B8"]):
        (archive / f"{number}.tif").rename(archive / f"{name}.tif")
    assert jobs.predict_folder(archive, tmp_path / "out").masked == 6


def test_an_address_is_known_by_all_but_its_signature():
    one, again, other = (f"HTTP://u:p@h/a b.tif?{q}" for q in ("id=1&sig=A", "id=1&sig=B", "id=2"))
    assert remote.identity(one) == remote.identity(again) != remote.identity(other)
    assert remote.shown(one) == "http://h/a b.tif"


@pytest.mark.parametrize("name", ["scene", "site", "start", "key", "design"])
def test_a_parameter_that_only_looks_like_a_signature_tells_scenes_apart(name):
    assert remote.identity(f"http://h/a.tif?{name}=1") != remote.identity(
        f"http://h/a.tif?{name}=2"
    )


def test_the_summary_covers_every_mask_in_the_folder(archive, tmp_path):
    out = tmp_path / "out"
    first = rows_of(jobs.predict_folder(archive / "[01].tif", out).summary)
    single = jobs.predict(archive / "2.tif", out / "alone.tif")
    (out / ".cloudmask/1_mask.json").unlink()
    rows = {r["mask"]: r for r in rows_of(jobs.predict_folder(archive / "3.tif", out).summary)}
    assert set(rows) == {"0_mask.tif", "1_mask.tif", "3_mask.tif", "alone.tif"}
    assert rows["0_mask.tif"] == first[0] | {"status": "kept"}
    assert rows["1_mask.tif"]["water_percent"] == first[1]["water_percent"]
    assert float(rows["alone.tif"]["cloud_percent"]) == single.cloud_percent
    (out / "0_mask.tif").unlink()
    assert len(rows_of(jobs.predict_folder(archive / "3.tif", out).summary)) == 3


def test_a_users_own_summary_and_their_notes_in_ours_are_kept(archive, tmp_path):
    (mine := tmp_path / "summary.csv").write_text("my,own,notes\n")
    ours = Path(jobs.predict_folder(archive / "0.tif", tmp_path).summary)
    assert Path(jobs.predict_folder(archive / "1.tif", tmp_path).summary) == ours != mine
    ours.write_bytes(edited := ours.read_bytes() + b"a note\n")
    jobs.predict_folder(archive / "2.tif", tmp_path)
    assert (mine.read_text(), ours.read_bytes()) == ("my,own,notes\n", edited)


def test_an_offset_for_many_scenes_spares_those_that_prove_their_own(simulated, labels, tmp_path):
    scenes = [write(tmp_path / f"in/{n}.tif", simulated[0] + n, SIX_BANDS) for n in (0, 1000)]
    result = jobs.predict_folder(tmp_path / "in", tmp_path / "out", offset=-1000)
    assert np.array_equal(*(read(scene.mask) for scene in result.scenes))
    options = {"features": "S", "classifier": "svm", "folds": 2, "offset": -1000}
    assert jobs.train(scenes, [labels] * 2, tmp_path / "m", **options).validation.accuracy > 0.8


def test_only_sidecars_that_change_the_reading_count_as_changes(archive, tmp_path):
    jobs.predict_folder(archive, tmp_path / "out")
    with (
        rasterio.Env(TIFF_USE_OVR=True),
        rasterio.open(shutil.copy(archive / "0.tif", tmp_path), "r+") as copy,
    ):
        copy.build_overviews([2])
    shutil.move(tmp_path / "0.tif.ovr", archive)
    band = '<PAMDataset><PAMRasterBand band="1">{}</PAMRasterBand></PAMDataset>'
    statistics = '<Metadata><MDI key="STATISTICS_MEAN">1</MDI></Metadata>'
    (archive / "1.tif.aux.xml").write_text(band.format(statistics))
    (archive / "2.tif.aux.xml").write_text(band.format("<NoDataValue>300</NoDataValue>"))
    assert statuses(jobs.predict_folder(archive, tmp_path / "out"))[:3] == [
        "kept",
        "kept",
        "masked",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_odd_names_stop_nothing(archive, tmp_path, capsys):
    (archive / "0.tif").rename(archive / f"{'x' * 250}.tif")
    (archive / "1.tif").rename(archive / os.fsdecode(b"caf\xe9.tif"))
    assert main(["predict", str(archive), "-o", str(tmp_path / "out")]) == 1
    assert "is not in UTF-8: rename it" in capsys.readouterr().err
    assert [row["status"] for row in rows_of(tmp_path / "out/summary.csv")].count("masked") == 5


def test_a_mask_that_was_corrected_by_hand_is_kept(archive, tmp_path):
    first = jobs.predict_folder(archive / "0.tif", tmp_path / "out").scenes[0].mask
    with rasterio.open(first, "r+") as dataset:
        dataset.write(np.full((1, 256, 256), 7, "u1"))
    again = jobs.predict_folder(archive / "0.tif", tmp_path / "out")
    assert again.scenes[0].mask != first
    assert (read(first) == 7).all()
    assert len(rows_of(again.summary)) == 2


def test_the_summary_has_dates_and_clear_shares_and_so_have_zones(tmp_path):
    write_dates(tmp_path / "in", [ground(), clouded(ground())])
    plots = [(box(20, 20, 28, 28), "north"), (box(70, 70, 80, 80), "south")]
    area = write_layer(tmp_path / "z.geojson", plots, field="plot")
    for _ in range(2):  # the second time from the records
        result = jobs.predict_folder(tmp_path / "in", tmp_path / "out", study_area=area)
        rows = [(r["date"], float(r["clear_percent"])) for r in rows_of(result.summary)]
        assert rows == [("2021-05-20", 100), ("2021-05-25", pytest.approx(100 / 1.64, abs=0.01))]
        rows = [(r["zone"], r["date"][-2:], r["clear_percent"]) for r in rows_of(result.zones)]
        assert rows[:3] == [
            ("north", "20", "100.0"),
            ("north", "25", "0.0"),
            ("south", "20", "100.0"),
        ]


def test_apply_makes_its_own_mask_and_takes_many_scenes(archive, tmp_path):
    masks = jobs.predict_folder(archive, archive).output
    expected = read(
        jobs.apply(
            archive / "1.tif", tmp_path / "a.tif", mask=archive / "1_mask.tif", buffer=60
        ).output
    )
    assert np.array_equal(
        read(jobs.apply(archive / "1.tif", tmp_path / "a.tif", buffer=60).output), expected
    )
    (archive / "2.tif").write_text("no raster")
    for name, more in ("own", []), ("given", ["--mask", masks]):
        assert (
            main(["apply", str(archive), "-o", str(tmp_path / name), "--buffer", "60", *more]) == 1
        )
        assert np.array_equal(read(tmp_path / name / "1_masked.tif"), expected)
    moved = shutil.copytree(archive, tmp_path / "moved")
    assert jobs.apply_folder(moved, tmp_path / "copies", mask=masks).masked == 5
    with pytest.raises(CloudmaskError, match="is a folder that has each one's"):
        jobs.apply_folder(archive, tmp_path / "copies", mask=archive / "1_mask.tif")
    again = jobs.apply_folder(archive, tmp_path / "own", buffer=60)
    assert statuses(again) == ["kept", "kept", "failed", "kept", "kept", "kept"]
    with pytest.raises(CloudmaskError, match="no mask is made"):
        jobs.apply(
            archive / "1.tif", tmp_path / "a.tif", mask=archive / "1_mask.tif", sensitivity=70
        )
