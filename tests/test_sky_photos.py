"""Photos and lists of them, as users have them."""

import numpy as np
import pytest
from photos import sky, write_located
from PIL import Image
from rasters import point, write, write_layer

from cloudmask_core import jobs
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.sky.photo_lists import read_photo_list
from cloudmask_core.sky.photos import read_photo

PIXELS = sky("lumpy", 0, 224)


def pixels(path, circle=0):
    return read_photo(path, circle).pixels.astype(int)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_rotation_alpha_and_depth_give_the_same_photo(tmp_path, suffix):
    path, exif = tmp_path / f"a.{suffix}", Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(PIXELS)).save(path, exif=exif)
    assert np.array_equal(pixels(path), PIXELS)
    Image.fromarray(PIXELS).convert("RGBA").save(path)
    assert np.array_equal(pixels(path), PIXELS)
    Image.fromarray(np.rot90(PIXELS[..., 0]).astype(np.uint16) * 257).save(path, exif=exif)
    assert np.array_equal(pixels(path), PIXELS[..., [0, 0, 0]])
    driver = {"driver": "PNG"} if suffix == "png" else {"photometric": "RGB"}
    for white in 4095, 65535:
        deep = (PIXELS.transpose(2, 0, 1) * (white / 255)).round().astype(np.uint16)
        assert np.array_equal(pixels(write(path, deep, crs=None, **driver)), PIXELS)


def test_a_circle_hides_what_is_outside_it(tmp_path):
    wide = np.pad(PIXELS, [(0, 0), (50, 50), (0, 0)])
    wide[:20, 50:70] = 255
    Image.fromarray(wide).save(tmp_path / "a.png")
    cropped = pixels(tmp_path / "a.png", 100)
    assert np.array_equal(cropped[50:170, 50:170], PIXELS[50:170, 50:170])
    assert np.ptp(cropped[:25, :25], axis=(0, 1)).max() == 0


def test_time_and_place_come_from_exif(tmp_path):
    photo = read_photo(write_located(tmp_path / "a.jpg"))
    assert (photo.time, photo.place) == ("2024-05-06T07:08:09", (-70.25, -33.5))


def test_a_damaged_photo_is_read_or_refused(tmp_path):
    content, rng, refused = (
        write_located(tmp_path / "a.jpg").read_bytes(),
        np.random.default_rng(0),
        0,
    )
    for _ in range(200):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(500, size=3)] = rng.integers(256, size=3)
        (tmp_path / "a.jpg").write_bytes(damaged[: rng.choice([300, 10**6])])
        try:
            assert read_photo(tmp_path / "a.jpg").pixels.shape == (224, 224, 3)
        except CloudmaskError:
            refused += 1
    assert 0 < refused < 200


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file,class\nsub/a.jpg,été\nb.jpg,=x\n", "utf-8"),
        ("Photo\n\n Class ; File Name ;\nété;sub\\a.jpg;\n;;\n'=x;b.jpg;\n", "cp1252"),
        ('id\tPATH\tlabel\r\n1\t"sub/a.jpg"\tété\r\n2\tb.jpg\t=x\r\n2\tb.jpg\t=X', "utf-16"),
        ("file,class\nsub/a.jpg,été\nb.jpg,=x\n", "utf-8-sig"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    classes = read_photo_list(tmp_path / "t.csv", None, None).classes
    assert classes == {tmp_path / "sub/a.jpg": "été", tmp_path / "b.jpg": "=x"}


def test_a_layer_with_a_path_field(tmp_path):
    layer = write_layer(tmp_path / "l.geojson", [(point(0, 0), "a.jpg")], field="Bild")
    assert read_photo_list(layer, "bild", None).classes == {tmp_path / "a.jpg": ""}
    with pytest.raises(CloudmaskError, match="give --path-field one of bild"):
        read_photo_list(layer, None, None)


def test_a_photo_with_two_classes_is_an_error(tmp_path):
    (tmp_path / "t.csv").write_text("file,class\na.jpg,x\na.jpg,y\n")
    with pytest.raises(CloudmaskError, match=r"a\.jpg as both x and y"):
        read_photo_list(tmp_path / "t.csv", None, None)


@pytest.mark.parametrize(("dtype", "white", "hot"), [("uint16", 1023, 65535), ("float32", 1, 9)])
def test_a_hot_pixel_does_not_darken_a_deep_photo(tmp_path, dtype, white, hot):
    deep = (PIXELS.transpose(2, 0, 1) * (white / 255)).astype(dtype)
    deep[:, 0, 0] = hot
    assert np.array_equal(pixels(write(tmp_path / "a.tif", deep, crs=None))[1:], PIXELS[1:])


def test_a_class_column_is_not_guessed_among_several(tmp_path):
    (tmp_path / "t.csv").write_text("file,code,cloud_type\na.jpg,7,x\n")
    with pytest.raises(CloudmaskError, match="give --field one of"):
        read_photo_list(tmp_path / "t.csv", None, None)


def test_stray_punctuation_makes_no_new_class(cameras, tmp_path):
    spellings = ["lumpy", "Lumpy.", "lumpy ;"]
    rows = [f"{path},{spellings[n % 3]}" for n, path in enumerate(cameras[0].glob("lumpy/*"))]
    rows += [f"{path},smooth" for path in cameras[0].glob("smooth/*")]
    (tmp_path / "t.csv").write_text("\n".join(["file,class", *rows]))
    photos = jobs.sky_train(tmp_path / "t.csv", tmp_path / "m", descriptor="lbp").photos
    assert [counts[0] for counts in photos.values()] == [8, 8]
