"""`processing.run` in a running QGIS, with layers as a project holds them."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from rasters import SIX_BANDS, at, box, files_in, read, write, write_layer, write_mask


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
    monkeypatch.setenv("CLOUDMASK_PYTHON", sys.executable)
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
