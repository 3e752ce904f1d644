import io
import json
import tarfile
import zipfile

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from core.data.inputs import Photos, Pixels
from core.data.readers import picture
from core.errors import BadData

EVERY = slice(None)


def encoded(image, form="PNG", **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def images(*paths):
    return {path: encoded(Image.new("L", (8, 8), shade)) for shade, path in enumerate(paths)}


def npz(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def labels(dataset):
    return dict(zip(dataset.ids.texts(), dataset.labels.names(EVERY), strict=True))


@pytest.mark.parametrize(
    "expected",
    [
        {"cat/1.png": "cat", "dog/1.png": "dog", "loose.png": None},
        {"pets/cat/1.png": "cat", "pets/dog/old/1.PNG": "dog", "pets/Unlabeled/x/1.png": None, "pets/2.png": None},
        {"holiday/1.png": None, "holiday/2.png": None},
        {"labelled/고양이/1.png": "고양이", "labelled/007/1.png": "007", "unlabelled/1.png": None},
        {"train/1.png": "train", "car/1.png": "car"},
        {"d/train/cat/1.png": "cat", "d/val/dog/1.png": "dog", "d/test/dog/1.png": "dog", "d/test/2.png": None},
        {"cat/train/1.png": "cat", "cat/test/1.png": "cat", "dog/train/1.png": "dog"},
        {"train/images/1.png": None, "test/images/1.png": None},
    ],
)
def test_folders_give_classes_and_the_test_part(upload, expected):
    dataset, _ = upload(images(*expected) | {"__MACOSX/cat/._1.png": "x", "cat/.DS_Store": "x", "README.txt": "x"})
    assert labels(dataset) == expected
    assert dataset.in_test.tolist() == ["test/" in path for path in dataset.ids.texts()]


@pytest.mark.parametrize(
    "listing",
    [
        "file,label\nset/img/a.png,cat\nset/img/b.png,dog\nset/img/c.png,\n",
        "Class;Name\r\ncat;img\\A.PNG\r\ndog;C:\\me\\set\\img\\b.png\r\ndog;gone.png\r\n",
        "image,breed\na,cat\nb,dog\n",
        "a.png,cat\nb.png,dog\n",
    ],
)
def test_a_label_file_names_images_with_or_without_folder_and_extension(upload, listing):
    dataset, _ = upload(images("set/img/a.png", "set/img/b.png", "set/img/c.png") | {"set/labels.csv": listing})
    assert dataset.labels.names(EVERY) == ["cat", "dog", None]


@pytest.mark.parametrize(("name", "encoding"), [("고양이", "utf-8"), ("강아지와 고양이", "cp949"), ("Käse", "cp437")])
def test_names_that_a_zip_does_not_mark_as_utf8_are_still_read(upload, name, encoding):
    stand_in, file = "x" * len(name.encode(encoding)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for member in images(f"{stand_in}/1.png", "other/2.png").items():
            archive.writestr(*member)
    assert name in upload(file.getvalue().replace(stand_in.encode(), name.encode(encoding)))[0].labels.classes


def test_duplicates_are_reported_and_join_the_users_groups(upload):
    members = images("a.png", "b.png", "d.png") | {"c.bmp": encoded(Image.new("RGB", (8, 8), (1, 1, 1)), "BMP")}
    dataset, notes = upload(members | {"parts.csv": "file,part\na.png,7\nb.png,7\n"}, group_column="part")
    assert dataset.groups.tolist() == [0, 0, 0, 1]
    assert "'b.png' = 'c.bmp'" in notes
    assert isinstance(dataset.inputs, Pixels) and dataset.inputs.array[:, 0, 0].tolist() == [[0], [1], [1], [2]]


@pytest.mark.parametrize(
    ("image", "form", "colour"),
    [
        (Image.new("RGBA", (90, 70), (255, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("RGB", (90, 70), (255, 0, 0)).convert("P"), "GIF", (255, 0, 0)),
        (Image.new("CMYK", (900, 700), (255, 0, 0, 0)), "JPEG", (0, 255, 255)),
        (Image.fromarray(np.full((70, 90), 32896, np.uint16)), "PNG", (128, 128, 128)),
        (Image.fromarray(np.full((70, 90), 2056, np.uint16)), "TIFF", (128, 128, 128)),
        (Image.new("1", (90, 70), 1), "TIFF", (255, 255, 255)),
    ],
)
def test_every_mode_keeps_its_colour(upload, image, form, colour):
    dataset, _ = upload({f"a.{form}": encoded(image, form)})
    assert isinstance(dataset.inputs, Photos)
    np.testing.assert_allclose(dataset.inputs.image(0).convert("RGB").getpixel((5, 5)), colour, atol=3)


def test_a_photo_is_turned_upright_and_scaled_down(upload):
    photo, exif = Image.new("L", (1000, 500)), Image.Exif()
    photo.paste(255, (0, 0, 500, 500))
    exif[0x0112] = 6
    image = upload({"a.jpg": encoded(photo, "JPEG", exif=exif)})[0].inputs.image(0)
    assert (image.size, image.getpixel((9, 9)), image.getpixel((9, 440))) == ((224, 448), 255, 0)


def test_corrupt_and_oversized_images_are_skipped_and_named(upload, monkeypatch):
    monkeypatch.setattr(picture, "MAX_IMAGE_PIXELS", 10_000)
    cut = encoded(Image.linear_gradient("L").resize((99, 99)), "JPEG")[:-150]
    dataset, notes = upload(images("a.png") | {"cut.jpg": cut, "big.png": encoded(Image.new("L", (101, 101)))})
    assert dataset.ids.texts() == ["a.png"]
    assert "not images: 'cut.jpg'" in notes and "10,000 pixels: 'big.png'" in notes


def test_an_npz_keeps_its_split_and_unlabelled_rows(upload):
    x = np.arange(4 * 6 * 5, dtype=np.uint8).reshape(4, 6, 5)
    dataset, _ = upload(npz(x_train=x, y_train=[10, -1, 2, 2], x_test=x[:1], y_test=[10.0]))
    assert np.array_equal(dataset.inputs.array[..., 0], x[[0, 1, 2, 3, 0]])
    assert dataset.labels.names(EVERY) == ["10", None, "2", "2", "10"]
    assert dataset.in_test.tolist() == [False] * 4 + [True]
    assert dataset.groups.tolist() == [0, 1, 2, 3, 0]


def test_an_npz_may_hold_fortran_tables_one_hot_labels_and_torch_images(upload):
    x = np.asfortranarray(np.arange(6).reshape(3, 2))
    dataset, _ = upload(npz(X=x, y=[[0, 1], [1, 0], [0, 0]]))
    assert np.array_equal(dataset.inputs.values, x) and dataset.labels.names(EVERY) == ["1", "0", None]
    pixels = upload(npz(x=np.full((2, 3, 6, 5), 0.2)))[0].inputs.array
    assert pixels.shape == (2, 6, 5, 3) and (pixels == 51).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({}, "no images"),
        ({"train.csv": "x,label\n1,a\n", "test.csv": "x\n2\n"}, "upload one table by itself"),
        ({"a.jpg": "text"}, "No image in the zip can be read"),
        (images("a/1.png", "b/1.png") | {"y.csv": "file,label\n1.png,cat\n"}, "whole path"),
        (images("1.png") | {"y.csv": "file,label\n1.png,cat\n1,dog\n"}, "both 'cat'"),
        (npz(x=np.ones((2, 2)))[:-30], "cut short"),
        (npz(x=np.ones((2, 2)), y=np.array(["a", None])), "pickle"),
        (npz(images=np.ones((2, 2))), "needs the arrays x and y"),
        (npz(x=np.ones((2, 2)), y=[1, 2, 3]), "needs 2 numbers"),
        (npz(x=np.ones((0, 2))), "no rows"),
        (npz(x=np.full((2, 4, 4), -1.0)), "uint8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_the_cause(upload, content, cause):
    with pytest.raises(BadData, match=cause):
        upload(content)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 10_000), st.integers(0, 255))
def test_a_damaged_byte_never_crashes_the_import(upload, position, byte):
    data = bytearray(npz(x=np.eye(3), y=[1, 2, 3]))
    data[position % len(data)] = byte
    try:
        dataset, _ = upload(bytes(data))
    except BadData:
        return
    assert np.array_equal(dataset.inputs.values, np.eye(3))


@pytest.mark.parametrize(
    "expected",
    [
        {"cat/1.png": "cat", "dog/1.png": "dog", "test/1.png": None},
        {"d/cat/1.png": "cat", "d/dog/1.png": "dog", "d/to_predict/1.png": None},
        {"train/cat/1.png": "cat", "train/dog/1.png": "dog", "test1/1.png": None},
        {"seg_train/cat/1.png": "cat", "seg_test/dog/1.png": "dog", "seg_pred/1.png": None},
        {"control/1.png": "control", "test/1.png": "test"},
        {"test1/1.png": "test1", "test2/1.png": "test2", "test3/1.png": "test3"},
    ],
)
def test_a_folder_of_images_to_predict_is_no_class(upload, expected):
    assert labels(upload(images(*expected))[0]) == expected


def studio(address):
    return f"annotator,choice,id,image\n1,cat,1,{address}a%20b.png\n1,dog,2,{address}c.png\n"


def studio_task(file, name):
    return {"id": 1, "data": {"image": file}, "annotations": [{"result": [{"value": {"choices": [name]}}]}]}


EXPORTS = {
    "img/_classes.csv": "filename, cat, dog, Unlabeled\na b.png, 1, 0, 0\nc.png, 0, 1, 0\nd.png, 0, 0, 1\n",
    "labels.json": json.dumps({"classes": ["dog", "cat"], "labels": {"a b": 1, "c": 0, "d": None}}),
    "map.json": json.dumps({"a b.png": "cat", "c.png": "dog"}),
    "metadata.jsonl": '{"file_name": "a b.png", "label": "cat"}\n{"file_name": "c.png", "label": "dog"}\n',
    "local.csv": studio("/data/local-files/?d=img/"),
    "uploaded.csv": studio("/data/upload/3/0a1b2c3d-"),
    "project.json": json.dumps([studio_task("s3://b/img/a%20b.png", "cat"), studio_task("c.png", "dog")], indent=1),
    "marks.csv": "file,label\na b.png,cat\nc.png,dog\nd.png,nan\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_the_exports_of_labelling_tools_give_labels(upload, name):
    dataset, _ = upload(images("img/a b.png", "img/c.png", "img/d.png") | {name: EXPORTS[name]})
    assert dataset.labels.names(EVERY) == ["cat", "dog", None]


def test_a_workbook_of_labels_keeps_which_images_were_chosen(upload):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["id", "label", "chosen"], ["a.png", "cat", True], ["b.png", "dog", False]]):
            sheet.write_row(row, 0, cells)
    found = upload(images("a.png", "b.png") | {"labels.xlsx": file.getvalue()})[0].labels
    assert (found.names(EVERY), found.chosen.tolist()) == (["cat", "dog"], [True, False])


def test_a_path_that_matches_no_image_is_shown(upload):
    with pytest.raises(BadData, match=r"lists '/elsewhere/a%20b\.png'.*holds 'x\.png'"):
        upload(images("x.png") | {"export.csv": studio("/elsewhere/")}, label_column="choice")


def test_names_too_short_to_judge_are_noted_and_the_option_settles_them(upload):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for member in images("xxxx/1.png", "other/2.png").items():
            archive.writestr(*member)
    content = file.getvalue().replace(b"xxxx", "合格".encode("gbk"))
    assert "option encoding" in upload(content)[1]
    assert upload(content, encoding="gbk")[0].labels.classes == ("other", "合格")


def test_a_tar_archive_of_phone_photos_is_read(upload):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for name, colour in {"./red/IMG_1.HEIC": (255, 0, 0), "./grün/IMG_2.heic": (0, 255, 0)}.items():
            member, data = tarfile.TarInfo(name), encoded(Image.new("RGB", (90, 70), colour), "HEIF")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    dataset, _ = upload(file.getvalue())
    assert labels(dataset) == {"grün/IMG_2.heic": "grün", "red/IMG_1.HEIC": "red"}
    np.testing.assert_allclose(dataset.inputs.image(1).getpixel((5, 5)), (255, 0, 0), atol=8)
