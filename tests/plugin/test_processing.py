"""`processing.run` in a running QGIS, with layers as a project holds them."""

import importlib
import json
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from photos import write_located
from rasters import SIX_BANDS, at, box, files_in, read, write, write_layer, write_mask, write_safe
from seasons import clouded, ground, write_dates


def memory_layer(qgis, name, boxes):
    layer = qgis.QgsVectorLayer("Polygon?crs=EPSG:32631&field=class:string", name, "memory")
    for (left, top, right, bottom), word in boxes:
        feature = qgis.QgsFeature(layer.fields())
        corners = (*(at() * (left, bottom)), *(at() * (right, top)))
        feature.setGeometry(qgis.QgsGeometry.fromRect(qgis.QgsRectangle(*corners)))
        feature["class"] = word
        layer.dataProvider().addFeature(feature)
    return qgis.QgsProject.instance().addMapLayer(layer)


def test_keys_and_the_order_of_choices_are_what_saved_models_hold(qgis):
    provider = qgis.QgsApplication.processingRegistry().providerById("cloudmask")
    actual = {
        algorithm.name(): {
            **{
                p.name(): " | ".join(p.options()) if p.type() == "enum" else p.type()
                for p in algorithm.parameterDefinitions()
            },
            "outputs": " ".join(output.name() for output in algorithm.outputDefinitions()),
        }
        for algorithm in provider.algorithms()
    }
    assert actual == json.loads(Path(__file__).with_name("parameters.json").read_text("utf-8"))


def test_a_mask_loads_with_a_legend_of_its_classes(qgis, processing, scene):
    context, project = qgis.QgsProcessingContext(), qgis.QgsProject.instance()
    context.setProject(project)
    layer = project.addMapLayer(qgis.QgsRasterLayer(str(scene), "my scene"))
    output = qgis.QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    inputs = {"INPUT": layer.id(), "OUTPUT": output}
    path = processing.run("cloudmask:predict", inputs, context=context, is_child_algorithm=True)
    mask = qgis.QgsRasterLayer(path["OUTPUT"])
    details = context.layerToLoadOnCompletionDetails(path["OUTPUT"])
    details.postProcessor().postProcessLayer(mask, context, None)
    assert [(entry.value, entry.label) for entry in mask.renderer().classes()][2:4] == [
        (4, "cloud shadow"),
        (5, "ground"),
    ]


def test_an_extent_and_a_memory_layer_as_study_area(qgis, processing, scene, tmp_path):
    area = memory_layer(qgis, "area", [((0, 0, 60, 200), "")])
    extent = qgis.QgsReferencedRectangle(
        qgis.QgsRectangle(*(at() * (0, 100)), *(at() * (128, 0))), area.crs()
    )
    inputs = {"INPUT": str(scene), "STUDY_AREA": area, "EXTENT": extent}
    results = processing.run("cloudmask:predict", inputs | {"OUTPUT": str(tmp_path / "m.tif")})
    codes = read(results["OUTPUT"])
    assert codes.shape == (100, 128)
    assert results["GROUND_PERCENT"] == pytest.approx(100 * np.mean(codes[:, :60] == 5), abs=1e-3)


def test_compare_takes_drawn_polygons_and_uses_layer_names_as_text(qgis, processing, tmp_path):
    truth = memory_layer(qgis, "a/b <truth>", [((0, 0, 2, 1), "Cloud"), ((2, 0, 4, 1), "clear")])
    mask = qgis.QgsRasterLayer(str(write_mask(tmp_path / "m.tif", [[4, 0, 0, 2]])), '=<b>"x"')
    qgis.QgsProject.instance().addMapLayer(mask)
    inputs = {"REFERENCE": [truth.id()], "MASK": [mask.id()], "LEGEND": 6}
    outputs = {"OUTPUT": "TEMPORARY_OUTPUT", "TABLE": str(tmp_path / "t.csv")}
    results = processing.run("cloudmask:compare", inputs | outputs)
    assert (results["ACCURACY"], results["BEST"]) == (0.75, '=<b>"x"')
    assert "=&lt;b&gt;&quot;x&quot;" in Path(results["OUTPUT"]).read_text("utf-8")
    assert '"\'=<b>""x"""' in (tmp_path / "t.csv").read_text("utf-8")


def test_compare_pairs_each_list_with_the_references(processing, qgis, tmp_path):
    a, b = (str(write_mask(tmp_path / f"{n}.tif", [row])) for n, row in enumerate([[0, 1], [1, 1]]))
    inputs = {"REFERENCE": [a, b], "REFERENCE_LEGEND": 2, "OUTPUT": "TEMPORARY_OUTPUT"}
    inputs |= {"MASK": [b, b], "LEGEND": 14, "MASK_2": [a, b], "LEGEND_2": 13}
    results = processing.run("cloudmask:compare", inputs)
    assert (results["ACCURACY"], results["BEST"]) == (0.75, "ukis")
    with pytest.raises(qgis.QgsProcessingException, match="one for each of the 2 references"):
        processing.run("cloudmask:compare", inputs | {"MASK_2": [a]})


def test_cancel_ends_the_work_and_leaves_nothing(qgis, processing, simulated, tmp_path):
    scene = write(tmp_path / "large.tif", np.tile(simulated[0], (1, 16, 8)), SIX_BANDS)
    feedback, seen = qgis.QgsProcessingFeedback(), []
    feedback.progressChanged.connect(lambda percent: (seen.append(percent), feedback.cancel()))
    inputs = {"INPUT": str(scene), "FEATURES": "G", "OUTPUT": str(tmp_path / "out/stack.tif")}
    with pytest.raises(qgis.QgsProcessingException, match="Cancelled"):
        processing.run("cloudmask:features", inputs, feedback=feedback)
    assert 0 < max(seen) < 50
    assert not files_in(tmp_path / "out")


def test_a_chosen_python_is_used_and_a_missing_one_is_named(qgis, processing, scene, monkeypatch):
    inputs = {"INPUT": str(scene), "OUTPUT": "TEMPORARY_OUTPUT"}
    assert processing.run("cloudmask:predict", inputs)["CLOUD_PERCENT"] > 0
    monkeypatch.setenv("CLOUDMASK_PYTHON", "no-such-python")
    with pytest.raises(qgis.QgsProcessingException, match="no-such-python, does not exist"):
        processing.run("cloudmask:predict", inputs)


def test_only_selected_polygons_train_and_unsaved_edits_count(qgis, processing, scene, tmp_path):
    words = ["Cloud", "clear", "cloud", "CLEAR", "nonsense"]
    layer = memory_layer(
        qgis, "drawn", [((9 * n, 0, 9 * n + 5, 5), w) for n, w in enumerate(words)]
    )
    layer.selectByExpression("class != 'nonsense'")
    selection = qgis.QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)
    inputs = {"INPUT": [str(scene)], "DRAWN": selection, "CLASSIFIER": 1, "ROUNDS": 5}
    outputs = {"OUTPUT": "TEMPORARY_OUTPUT", "REPORT": "TEMPORARY_OUTPUT"}
    page = Path(processing.run("cloudmask:train", inputs | outputs)["REPORT"]).read_text("utf-8")
    assert "<td>cloud</td><td>50</td>" in page

    saved = write_layer(tmp_path / "l.geojson", [(box(0, 0, 5, 5), "snow")])
    layer = qgis.QgsProject.instance().addMapLayer(qgis.QgsVectorLayer(str(saved), "saved"))
    layer.startEditing()
    layer.changeAttributeValue(0, 0, "water")
    inputs = {"INPUT": str(scene), "LABELS": layer.id(), "OUTPUT": "TEMPORARY_OUTPUT"}
    model = processing.run("cloudmask:refine", inputs)["OUTPUT"]
    layer.rollBack()
    inputs = {"INPUT": str(scene), "MODEL": model, "OUTPUT": "TEMPORARY_OUTPUT"}
    assert np.mean(read(processing.run("cloudmask:predict", inputs)["OUTPUT"])[:5, :5] == 6) > 0.8


def test_every_algorithm_has_its_texts(qgis):
    for each in qgis.QgsApplication.processingRegistry().providerById("cloudmask").algorithms():
        assert each.group()
        assert len(each.shortHelpString()) > 60
        inputs = [p for p in each.parameterDefinitions() if not p.isDestination()]
        assert [p.name() for p in inputs if not p.help()] == [] or each.group() == "Example models"


def test_a_subdataset_layer_and_band_layers_are_scenes(
    qgis, processing, command, simulated, tmp_path
):
    bands = {b: (20, plane + 1000) for b, plane in zip(SIX_BANDS, simulated[0], strict=True)}
    safe = write_safe(tmp_path, bands)
    expected = read(command("predict", safe, "-o", tmp_path / "expected.tif")["output"])
    files = [qgis.QgsRasterLayer(str(path), "band") for path in safe.rglob("*.jp2")]
    first, *others = (qgis.QgsProject.instance().addMapLayer(layer).id() for layer in files)
    inputs = {"INPUT": first, "BAND_LAYERS": others, "OUTPUT": "TEMPORARY_OUTPUT"}
    assert np.array_equal(read(processing.run("cloudmask:predict", inputs)["OUTPUT"]), expected)
    from cloudmask.qgis_plugin.algorithms.form import Form

    layer = qgis.QgsRasterLayer(f"SENTINEL2_L2A:{safe}/MTD_MSIL2A.xml:20m:EPSG_32631")
    named = Form(None, {}, None, None).path_of(layer)
    assert np.array_equal(
        read(command("predict", named, "-o", tmp_path / "m.tif")["output"]), expected
    )


def test_a_new_training_layer_has_a_drop_down_and_trains(qgis, processing, scene, tmp_path):
    from cloudmask.qgis_plugin.training_layer import add_training_layer

    qgis.QgsProject.instance().setPresetHomePath(str(tmp_path))
    layer = add_training_layer(qgis.QgsCoordinateReferenceSystem("EPSG:32631"))
    words = [
        word for entry in layer.editorWidgetSetup(1).config()["map"] for word in entry.values()
    ]
    layer.startEditing()
    boxes = [((9 * n, 0, 9 * n + 5, 5), word) for n, word in enumerate(words)]
    for drawn in memory_layer(qgis, "drawn", boxes).getFeatures():
        layer.addFeature(
            qgis.QgsVectorLayerUtils.createFeature(layer, drawn.geometry(), {1: drawn[0]})
        )
    inputs = {"INPUT": [str(scene)], "DRAWN": layer.id(), "ROUNDS": 2, "FOLDS": 0}
    model = processing.run("cloudmask:train", inputs | {"OUTPUT": "TEMPORARY_OUTPUT"})["OUTPUT"]
    layer.rollBack()
    classes = json.loads(zipfile.Path(model, "manifest.json").read_bytes())["classes"]
    assert [each["code"] for each in classes] == [2, 3, 4, 5, 6, 7]


def test_the_photo_layer_shows_the_photo_and_a_csv_layer_keeps_its_paths(
    qgis, processing, command, cameras, tmp_path
):
    write_located(tmp_path / "a.jpg")
    (tmp_path / "list.csv").write_text("file,note\na.jpg,x\n")
    uri = f"{(tmp_path / 'list.csv').as_uri()}?type=csv&geomType=none"
    table = qgis.QgsProject.instance().addMapLayer(qgis.QgsVectorLayer(uri, "t", "delimitedtext"))
    model = str(tmp_path / "m.cloudmask")
    command("sky", "train", "--source", cameras[0], "--descriptor", "lbp", "-o", model)
    outputs = dict.fromkeys(["OUTPUT", "LAYER"], "TEMPORARY_OUTPUT")
    inputs = {"INPUT_LAYER": table.id(), "MODEL": model, **outputs}
    processing.runAndLoadResults("cloudmask:skyclassify", inputs)
    (layer,) = qgis.QgsProject.instance().mapLayersByName("Sky photos")
    assert layer.editorWidgetSetup(layer.fields().indexOf("file")).type() == "ExternalResource"
    assert [each.value() for each in layer.renderer().categories()] == ["grainy", "lumpy", "smooth"]
    assert next(layer.getFeatures()).geometry().asWkt() == "Point (-70.25 -33.5)"


def test_cancel_ends_a_silent_child_and_its_own(qgis, tmp_path):
    from cloudmask.qgis_plugin.runtime.child import Child

    lock, feedback = FileLock(tmp_path / "lock"), qgis.QgsProcessingFeedback()
    inner = f"import filelock, tempfile, time\nwith filelock.FileLock({lock.lock_file!r}):\n"
    inner += "    print(tempfile.mkdtemp(), flush=True); time.sleep(300)"
    outer = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
    child = Child([sys.executable, "-c", outer, inner], dict(os.environ))
    lines = child.lines(feedback)
    scratch = Path(next(lines).strip())
    feedback.cancel()
    with pytest.raises(qgis.QgsProcessingException, match="Cancelled"):
        next(lines)
    child.stop()
    with lock.acquire(timeout=30):
        assert not scratch.exists()


def loading(qgis, processing, name, inputs):
    """Run an algorithm as its dialog does, and return its results and the layers that it loads."""
    results = processing.runAndLoadResults(f"cloudmask:{name}", inputs)
    layers = qgis.QgsProject.instance().mapLayers().values()
    return results, sorted(
        (each for each in layers if each.name() != "fields"), key=lambda each: each.name()
    )


def test_a_series_loads_ready_to_join_and_for_the_temporal_controller(qgis, processing, tmp_path):
    write_dates(tmp_path / "in", [ground(), clouded(ground()), ground()])
    fields = memory_layer(qgis, "fields", [((20, 20, 28, 28), "007"), ((70, 70, 80, 80), "8")])
    inputs = {
        "FOLDER": str(tmp_path / "in"),
        "ZONES": fields,
        "ID_FIELD": "class",
        "TO": "2021-05-29",
    }
    inputs |= {"OUTPUT": str(tmp_path / "my é #1.csv"), "REPORT": str(tmp_path / "r.html")}
    results, (table,) = loading(qgis, processing, "series", inputs)
    assert (results["DATES"], results["FILLED_PERCENT"], results["FAILED"]) == (2, 75, 0)
    first, second, *_ = table.getFeatures()
    assert (first["zone"], first["date"].toString("yyyyMMdd")) == ("007", "20210520")
    assert first["ndvi"] > 0.7
    assert second["ndvi"] == qgis.NULL
    time = table.temporalProperties()
    assert time.isActive()
    assert time.startField() == "date"
    join = {"INPUT": fields, "FIELD": "class", "INPUT_2": table, "FIELD_2": "zone", "METHOD": 0}
    qgis.QgsApplication.processingRegistry().addProvider(
        importlib.import_module("qgis.analysis").QgsNativeAlgorithms()
    )
    joined = processing.run("native:joinattributestable", join | {"OUTPUT": "memory:"})
    assert joined["OUTPUT"].featureCount() == 4
    layer = write_layer(tmp_path / "numbered.geojson", [(box(70, 70, 80, 80), 12)])
    inputs |= {"ZONES": str(layer), "OUTPUT": str(tmp_path / "numbered.csv")}
    qgis.QgsProject.instance().removeMapLayer(table)
    (table,) = loading(qgis, processing, "series", inputs)[1]
    join |= {"INPUT": str(layer), "INPUT_2": table, "OUTPUT": "memory:"}
    assert processing.run("native:joinattributestable", join)["OUTPUT"].featureCount() == 2


def test_each_months_composite_loads_in_true_colour(qgis, processing, tmp_path):
    scenes = list(map(str, write_dates(tmp_path / "in", [ground()] * 4)))
    inputs = {"INPUT": scenes, "EVERY": 1, "CRS": "EPSG:3035", "OUTPUT": str(tmp_path / "c.tif")}
    results, layers = loading(
        qgis,
        processing,
        "composite",
        inputs
        | {
            "ACROSS_DATES": False,
            "FROM": importlib.import_module("qgis.PyQt.QtCore").QDate(2021, 5, 22),
        },
    )
    assert [layer.name() for layer in layers] == ["c_2021-05", "c_2021-06"]
    assert results["COMPOSITES"] == [layer.source() for layer in layers]
    assert (layers[1].crs().authid(), layers[1].renderer().usesBands()) == ("EPSG:3035", [1, 2, 3])


def test_polygons_and_apply_with_no_mask(qgis, processing, scene, labels, tmp_path):
    inputs = {"INPUT": str(labels), "OUTPUT": str(tmp_path / "p.gpkg")}
    results, (layer,) = loading(qgis, processing, "polygons", inputs)
    assert results["COUNT"] == layer.featureCount() > 0
    assert "cloud shadow" in [each.value() for each in layer.renderer().categories()]
    one = processing.run(
        "cloudmask:apply", {"INPUT": str(scene), "OUTPUT": str(tmp_path / "a.tif")}
    )
    many = processing.run(
        "cloudmask:applyfolder", {"INPUT": [str(scene)], "OUTPUT": str(tmp_path / "out")}
    )
    assert one["MASKED_PERCENT"] > 0
    assert np.array_equal(read(one["OUTPUT"]), read(many["SCENES"][0]))
