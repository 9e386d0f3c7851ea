import numpy as np
import pytest
from rasters import SIX_BANDS, box, files_in, read, write, write_layer, write_safe
from seasons import ground, rows_of, write_dates

from cloudmask_core.masks.legends import LEGENDS
from cloudmask_core.options import DESCRIPTORS

OURS = list(LEGENDS).index("cloudmask")


def test_a_safe_alone_gives_the_mask_that_the_command_gives(
    qgis_process, command, simulated, tmp_path
):
    bands = {b: (20, plane + 1000) for b, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    safe = write_safe(tmp_path / "mes scènes", bands)
    results = qgis_process("predict", INPUT=safe, OUTPUT=tmp_path / "雲 mask.tif")
    expected = command("predict", safe, "-o", tmp_path / "expected.tif")
    assert np.array_equal(read(results["OUTPUT"]), read(expected["output"]))
    assert results["CLOUD_PERCENT"] == expected["cloud_percent"]
    assert results["WATER_PERCENT"] == expected["percentages"]["water"]


def test_each_algorithm_feeds_the_next(qgis_process, scene, labels, tmp_path):
    stack = qgis_process("features", INPUT=scene, FEATURES="S+M", OUTPUT=tmp_path / "stack.tif")
    model = qgis_process(
        "train", INPUT=[stack["OUTPUT"]], LABELS=[labels], ROUNDS=5, OUTPUT=tmp_path / "m.cloudmask"
    )
    assert model["BALANCED_ACCURACY"] > 0.7
    mask = qgis_process(
        "predict", INPUT=stack["OUTPUT"], MODEL=model["OUTPUT"], OUTPUT=tmp_path / "mask.tif"
    )
    binary = qgis_process("binarize", INPUT=mask["OUTPUT"], OUTPUT=tmp_path / "binary.tif")
    flagged = mask["CLOUD_PERCENT"] + mask["SHADOW_PERCENT"]
    assert binary["CONTAMINATED_PERCENT"] == pytest.approx(flagged, abs=0.01)
    clear = qgis_process("apply", INPUT=scene, MASK=binary["OUTPUT"], OUTPUT=tmp_path / "clear.tif")
    assert clear["MASKED_PERCENT"] == binary["CONTAMINATED_PERCENT"]
    scores = qgis_process(
        "compare",
        REFERENCE=labels,
        REFERENCE_LEGEND=OURS,
        MASK=binary["OUTPUT"],
        MASK_2=labels,
        MAPPING_2="2-4=contaminated,5-7=clear",
        OUTPUT=tmp_path / "report.html",
        TABLE=tmp_path / "scores.csv",
        DISAGREEMENT=tmp_path / "where.tif",
    )
    assert scores["ACCURACY"] == np.mean((read(labels) <= 4) == read(binary["OUTPUT"]))
    assert scores["BEST"] == "labels.tif"
    assert {"report.html", "scores.csv", "where.tif"} <= files_in(tmp_path)


def test_the_cores_error_reaches_the_user(qgis_process, simulated, tmp_path):
    scene = write(tmp_path / "three.tif", simulated[0][:3], SIX_BANDS[:3])
    with pytest.raises(RuntimeError, match=r"three\.tif lacks B08"):
        qgis_process("predict", INPUT=scene, OUTPUT=tmp_path / "mask.tif")
    with pytest.raises(
        RuntimeError, match=r'"Band names, if the raster has none" .under Advanced. names 1'
    ):
        qgis_process("predict", INPUT=scene, BANDS="B02", OUTPUT=tmp_path / "mask.tif")
    assert files_in(tmp_path) <= {"three.tif", "three.tif.aux.xml"}


def test_the_winner_of_a_ranking_can_be_refined(qgis_process, scene, labels, tmp_path):
    inputs = {"INPUT": [scene], "LABELS": [labels], "FEATURES": "S; S+M", "CLASSIFIER": [1, 2]}
    outputs = {"OUTPUT": tmp_path / "rank.html", "BEST_MODEL": tmp_path / "best.cloudmask"}
    ranked = qgis_process("rank", ROUNDS=5, SAMPLES=2000, **inputs, **outputs)
    assert ranked["BALANCED_ACCURACY"] > 0.7
    drawn = write_layer(tmp_path / "drawn.geojson", [(box(0, 0, 4, 4), "snow")])
    refined = qgis_process(
        "refine",
        INPUT=scene,
        LABELS=drawn,
        MODEL=ranked["BEST_MODEL"],
        OUTPUT=tmp_path / "r.cloudmask",
    )
    outputs = {"OUTPUT": tmp_path / "mask.tif", "UNCERTAINTY": tmp_path / "uncertainty.tif"}
    results = qgis_process("predict", INPUT=scene, MODEL=refined["OUTPUT"], **outputs)
    assert np.mean(read(results["OUTPUT"])[:4, :4] == 7) > 0.8
    assert read(results["UNCERTAINTY"]).max() > 0.9


def test_the_example_models_run(qgis_process, scene, labels, tmp_path):
    outputs = {"mask": tmp_path / "mask.tif", "clear_scene": tmp_path / "clear.tif"}
    results = qgis_process("Mask and apply", INPUT=scene, BUFFER=0, **outputs)
    assert np.array_equal(read(results["clear_scene"])[0] == 0, read(results["mask"]) <= 4)
    squares = [(box(x, y, x + 9, y + 9), w) for x, y, w in ((0, 0, "cloud"), (90, 90, "clear"))]
    inputs = {"LABELS": write_layer(tmp_path / "l.geojson", squares), "REFERENCE": labels}
    outputs = {"model": tmp_path / "m.cloudmask", "mask": tmp_path / "own.tif"}
    page = tmp_path / "report.html"
    qgis_process("Train and compare", INPUT=scene, LEGEND=OURS, report=page, **inputs, **outputs)
    assert set(np.unique(read(outputs["mask"]))) == {2, 5}
    assert "labels.tif" in page.read_text("utf-8")


def test_a_folder_of_scenes_goes_on_past_a_bad_one(qgis_process, scene, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/bad.tif").write_text("no raster")
    inputs = {"FOLDER": tmp_path / "in", "INPUT": [scene], "OUTPUT": tmp_path / "masks.v1"}
    results = qgis_process("predictfolder", **inputs)
    assert (results["MASKED"], results["FAILED"]) == (1, 1)
    assert read(results["MASKS"][0]).shape == (256, 256)


def test_the_sky_algorithms_chain(qgis_process, cameras, tmp_path):
    inputs = {
        "SOURCE": cameras[0],
        "TARGET": cameras[1],
        "DESCRIPTOR": DESCRIPTORS.index("lbp"),
    }
    model = qgis_process("skytrain", **inputs, OUTPUT=tmp_path / "m.cloudmask")
    outputs = {"OUTPUT": tmp_path / "t.csv", "LAYER": tmp_path / "l.gpkg"}
    results = qgis_process("skyclassify", INPUT=cameras[1], MODEL=model["OUTPUT"], **outputs)
    assert (model["ACCURACY"], results["CLASSIFIED"]) == (1, 12)
    inputs |= {"TARGET": None, "TARGET_LAYER": results["LAYER"], "DRAWS": 2}
    assert qgis_process("skyevaluate", **inputs, OUTPUT=tmp_path / "r.html")["ACCURACY"] == 1


def test_the_example_models_of_seasons_and_outlines(qgis_process, scene, tmp_path):
    write_dates(tmp_path / "in", [ground()] * 2)
    fields = write_layer(tmp_path / "f.geojson", [(box(9, 9, 29, 19), 7), (box(40, 9, 49, 19), 8)])
    inputs = {"FOLDER": tmp_path / "in", "ZONES": fields, "ID_FIELD": "class"}
    outputs = {"fields_by_date": tmp_path / "f.csv", "composite": tmp_path / "c.tif"}
    qgis_process("Fields over a season", **inputs, **outputs, report=tmp_path / "r.html")
    assert [float(row["ndvi"]) > 0.7 for row in rows_of(tmp_path / "f.csv")] == [True] * 4
    assert read(tmp_path / "c.tif").shape == (7, 10, 40)
    outputs = {"mask": tmp_path / "m.tif", "clouds": tmp_path / "clouds.gpkg"}
    qgis_process("Mask and outline", INPUT=scene, **outputs)
    assert b"cloud shadow" in (tmp_path / "clouds.gpkg").read_bytes()
