"""Context, several views, follow-up and DICOM over HTTP."""

import email
import io

import numpy as np
import pydicom
import pytest
from PIL import Image

import image_files as files
from dermacaps.synthetic import lesion
from shapes import visit


def test_context_and_scale_give_the_librarys_answer(client, model, photo):
    given = {"age": 67, "sex": "female", "site": "face", "mm_per_pixel": 0.02}
    answer = client.post("/predict", params=given, content=photo).json()
    expected = model.predict(photo, **given)
    assert answer["malignancy_probability"] == expected.malignancy_probability
    assert (answer["context"], answer["size"]) == (vars(expected.context), vars(expected.size))


def test_a_lesions_views_each_keep_their_own_answer_or_error(client, model, photo):
    views = [photo, b"%PDF", files.jpeg(lesion(3)[0][::-1])]
    answer = client.post("/lesion", files=[("file", view) for view in views]).json()
    assert answer["diagnoses"] == model.predict_lesion(views).diagnoses
    assert answer["images"][0] == client.post("/predict", content=photo).json()
    assert answer["images"][1]["error"]["code"] == "unreadable_image"


@pytest.mark.parametrize("path", ["/predict", "/lesion"])
def test_opinions_are_what_each_classifier_answers_alone(client, model, photo, path):
    views = [photo, b"%PDF", files.jpeg(lesion(4)[0])] if path == "/lesion" else [photo]

    def ask(**query):
        form = [("file", view) for view in views]
        return client.post(path, params={"age": 70, **query}, files=form).json()

    answer = ask(opinions=True)
    opinions = answer.pop("opinions")
    assert answer == ask()
    assert {model.model.name, *opinions} == model.bundle.manifest.classifiers.keys()
    for name in list(opinions)[:2]:
        assert opinions[name].items() <= ask(classifier=name).items()


def test_a_picture_is_the_upright_files_own_pixels_within_the_box(client):
    drawn = lesion(3, 1600, 1200)[0]
    response = client.post("/picture?box=400,300,1000,1300", content=files.turned(drawn, 6))
    shown = np.asarray(Image.open(io.BytesIO(response.content)), float)
    assert (response.headers["content-type"], shown.shape) == ("image/jpeg", (900, 600, 3))
    assert np.abs(shown - drawn[300:, 400:1000]).mean() < 2


def test_follow_up_takes_its_fields_in_any_order(client):
    form = {"after": files.png(visit(1.25)), "before": files.png(visit())}
    answer = client.post("/follow-up", files=form).json()
    assert answer["area_ratio"]["value"] == pytest.approx(1.25, rel=0.04)
    assert answer["aligned"].startswith("data:image/jpeg") and answer["before"]["mask"]
    response = client.post("/follow-up", files=form | {"after": files.png(visit(skin=1, lesion=1))})
    assert (response.status_code, response.json()["error"]["code"]) == (422, "not_aligned")


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        ("/lesion", ["file"] * 9, "takes 8"),
        ("/lesion?box=1,1,99,99", ["file"], "no such parameter"),
        ("/lesion?opinions=true&classifier=x", ["file"], "no such classifier"),
        ("/follow-up?opinions=true", ["before", "after"], "no such parameter"),
        ("/picture?box=700,0,900,99", ["file"], "600×450"),
        ("/picture?box=1,1,99,99&age=9", ["file"], "Choose from box."),
        ("/follow-up", ["before"], "no field `after`"),
        ("/predict?age=250", ["file"], "age in years"),
        ("/predict?site=liver", ["file"], "body site"),
        ("/predict?mm_per_pixel=20", ["file"], "mm across"),
        ("/predict/dicom", ["file"], "only to a DICOM image"),
    ],
)
def test_a_wrong_request_gets_a_400_that_names_the_cause(client, photo, path, fields, cause):
    response = client.post(path, files=[(field, photo) for field in fields])
    assert response.status_code == 400 and cause in response.json()["error"]["message"]


def test_dicom_comes_back_as_a_stow_rs_body(client):
    response = client.post("/predict/dicom", content=files.study(lesion(3)[0]))
    head = f"Content-Type: {response.headers['content-type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + response.content)
    assert (message.get_content_type(), message.get_param("type")) == (
        "multipart/related",
        "application/dicom",
    )
    parts = [
        pydicom.dcmread(io.BytesIO(part.get_payload(decode=True))) for part in message.get_payload()
    ]
    assert [part.Modality for part in parts] == ["SEG", "SR"]


def test_only_a_well_formed_request_id_is_echoed(client):
    for sent, echoed in (("trace-7.a:1", True), ("a b", False), ("x" * 129, False)):
        assert (
            client.get("/info", headers={"X-Request-ID": sent}).headers["x-request-id"] == sent
        ) is echoed
