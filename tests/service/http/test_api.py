"""The HTTP contract."""

import base64
import hashlib
import io
import mimetypes
import re

import numpy as np
import pytest
from PIL import Image

import image_files as files
from dermacaps.errors import SCOPE_REFUSALS, ImageError
from dermacaps.synthetic import lesion
from dermacaps_service.queue.workers import busy

RGB = lesion(3, 300, 225)[0]


def picture(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text.split(",")[-1]))).convert("RGB"))


def assert_error(response, status, code, cause=""):
    assert response.status_code == status
    assert response.json().keys() == {"error"}
    assert response.json()["error"]["code"] == code
    assert cause in response.json()["error"]["message"]
    assert response.headers["x-request-id"]


def test_the_answer_is_the_librarys(client, model, photo):
    answer, expected = client.post("/predict", files={"file": photo}).json(), model.predict(photo)
    assert list(answer) == [
        *("malignancy_probability", "risk", "probability_band", "diagnoses", "most_serious"),
        *("context", "warnings", "model", "mask", "descriptors", "size", "other_lesions"),
        "image_sha256",
    ]
    assert answer["malignancy_probability"] == expected.malignancy_probability
    assert (answer["risk"], answer["diagnoses"]) == (expected.risk, expected.diagnoses)
    assert answer["descriptors"] == vars(expected.descriptors)
    assert answer["model"] == expected.model.model_dump()
    assert answer["image_sha256"] == hashlib.sha256(photo).hexdigest()
    assert (answer["mask"]["width"], answer["mask"]["height"]) == (600, 450)
    np.testing.assert_array_equal(picture(answer["mask"]["png_base64"])[..., 0], expected.mask)
    np.testing.assert_allclose(answer["mask"]["contour"], expected.contour, atol=0.006)


@pytest.mark.parametrize(
    "kind", ["image/png", "application/x-www-form-urlencoded", "multipart/form-data", "text/plain"]
)
def test_content_types_and_file_names_do_not_matter(client, photo, kind):
    expected = client.post("/predict", content=photo).json()
    assert client.post("/predict", content=photo, headers={"content-type": kind}).json() == expected
    form = {"file": ('痣 "1".PDF', photo, kind)}
    assert client.post("/predict", files=form, data={"note": "x"}).json() == expected


def test_identical_pixels_get_an_identical_answer(client, model):
    expected = model.predict(RGB)
    for name, writer in files.LOSSLESS.items():
        answer = client.post("/predict", content=writer(RGB)).json()
        assert answer["diagnoses"] == expected.diagnoses, name


def test_a_sideways_photos_mask_is_upright(client):
    mask = client.post("/predict", content=files.turned(RGB, 6)).json()["mask"]
    assert picture(mask["png_base64"]).shape[:2] == (mask["height"], mask["width"]) == (225, 300)


@pytest.mark.parametrize("left", [0, 300])
def test_a_box_picks_its_lesion(client, left):
    both = files.png(np.hstack([RGB, RGB]))
    box = f"{left + 30},20,{left + 270},205"
    contour = client.post("/predict", params={"box": box}, content=both).json()["mask"]["contour"]
    assert left < np.mean(contour, axis=0)[0] < left + 300


def test_the_explanation_lies_where_it_says(client, model):
    bordered = files.png(np.pad(RGB, ((0, 0), (150, 0), (0, 0))))
    answer = client.post("/predict?explain=true", content=bordered).json()
    explanation, trace = answer["explanation"], model.predict(bordered).trace
    assert picture(explanation["pictures"]["original"]).shape == (225, 450, 3)
    np.testing.assert_array_equal(picture(explanation["pictures"]["crop"]), trace.crop)
    assert explanation["frame"] == [150, 0, 450, 225]
    left, top, right, bottom = explanation["window"]
    x, y = np.mean(answer["mask"]["contour"], axis=0)
    assert 150 <= left < x < right <= 450 and 0 <= top < y < bottom <= 225
    for shares in explanation["histograms"].values():
        assert sum(shares) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("request_", "status", "code", "cause"),
    [
        ({}, 400, "no_image", "no body"),
        ({"files": {"file": b""}}, 400, "no_image", "empty"),
        ({"files": {"image": b"x"}}, 400, "no_image", "field `file`"),
        ({"content": b"%PDF-1.7"}, 400, "unreadable_image", "PDF"),
        ({"json": {"image": "aGVsbG8="}}, 400, "unreadable_image", "JSON"),
        ({"content": files.jpeg(RGB)[:-999]}, 400, "unreadable_image", "truncated"),
        ({"content": files.png(RGB[:50])}, 422, "too_small", "64"),
        ({"content": files.claiming(99_999, 99_999)}, 413, "too_large", "megapixels"),
        ({"files": [("file", b"x"), ("file", b"y")]}, 400, "bad_request", "too many images"),
        ({"files": {"file": b"x"}, "data": {"box": "1,2,3,4"}}, 400, "bad_request", "URL"),
        ({"files": {f"f{n}": b"" for n in range(99)}}, 400, "bad_request", "too many"),
        ({"content": b"--a\r\nContent-Disposition: form-data"}, 400, "bad_request", "boundary"),
    ],
)
def test_a_bad_body_gets_the_contracts_error(client, request_, status, code, cause):
    assert_error(client.post("/predict", **request_), status, code, cause)


@pytest.mark.parametrize("cut", [slice(0, -12), slice(7, None)])
def test_a_broken_form_is_a_client_error(client, photo, cut):
    form = client.build_request("POST", "/predict", files={"file": photo})
    headers = {"content-type": form.headers["content-type"]}
    assert client.post("/predict", content=form.read()[cut], headers=headers).status_code == 400


@pytest.mark.parametrize(
    "query",
    [
        "force=maybe",
        "classifier=x",
        "box=1,2,3",
        "box=9,9,1,1",
        "box=0,0,nan,9",
        "box=700,0,900,99",
    ],
)
def test_a_bad_parameter_is_named(client, photo, query):
    response = client.post(f"/predict?{query}", content=photo)
    assert_error(response, 400, "bad_request", query.split("=")[0])


def test_an_unknown_parameter_is_refused_with_the_right_names(client, photo):
    response = client.post("/predict?bbox=1,2,300,400", content=photo)
    assert response.status_code == 400
    assert re.search("`bbox`.*classifier, force, .*, box", response.json()["error"]["message"])


def test_a_stow_rs_upload_is_told_which_multipart_to_use(client):
    kind = {"content-type": 'multipart/related; type="application/dicom"; boundary=b'}
    response = client.post("/predict", content=b"--b\r\n\r\n--b--", headers=kind)
    assert "only multipart/form-data" in response.json()["error"]["message"]


def test_scripts_keep_their_type_whatever_the_system_says(serve):
    mimetypes.add_type("text/plain", ".js")
    assert serve().get("/static/main.js").headers["content-type"].startswith("text/javascript")


def test_a_wrong_path_or_method_gets_the_same_form_of_error(client):
    assert_error(client.get("/nowhere"), 404, "bad_request")
    assert_error(client.get("/predict"), 405, "bad_request", "POST /predict")


@pytest.mark.parametrize("code", sorted(SCOPE_REFUSALS))
def test_a_scope_refusal_is_422_and_is_counted(serve, controlled, photo, code):
    client = serve()
    controlled.fault = ImageError(code, "Use a dermatoscope.")
    assert_error(client.post("/predict", content=photo), 422, code, "dermatoscope")
    assert f'dermacaps_refusals_total{{code="{code}"}} 1.0' in client.get("/metrics").text


def test_a_bug_gives_an_error_whose_text_stays_out_of_the_log(serve, controlled, photo, caplog):
    client = serve()
    controlled.fault = KeyError("Quennell")
    response = client.post("/predict", content=photo)
    assert_error(response, 500, "internal_error")
    assert f"{response.headers['x-request-id']} failed with KeyError" in caplog.text
    assert "Quennell" not in caplog.text + response.text


def test_info_describes_the_model(client, model):
    info = client.get("/info").json()
    assert info["licences"] == {"code": "MIT", "weights": model.bundle.manifest.licence}
    assert re.search("non-?commercial", info["licences"]["weights"], re.I)
    assert info["labels"]["mel"] == {"name": "melanoma", "malignant": True}
    assert (info["device"], info["limits"]["max_bytes"]) == ("cpu", 100 * 2**20)
    assert (
        info["classifiers"][info["default_classifier"]].items() >= model.model.model_dump().items()
    )


def test_metrics_count_requests_stages_and_bands(serve, photo):
    client = serve()
    risk = client.post("/predict", content=photo).json()["risk"]
    text = client.get("/metrics").text
    assert 'dermacaps_requests_total{route="/predict",status="200"} 1.0' in text
    assert f'dermacaps_answers_total{{risk="{risk}"}} 1.0' in text
    assert 'dermacaps_stage_seconds_count{stage="snake"} 1.0' in text


def test_the_docs_load_only_from_the_service(client):
    page = client.get("/docs")
    assert page.headers["content-security-policy"].startswith("default-src 'self';")
    assert "unsafe" not in page.headers["content-security-policy"]
    assert "//" not in page.text
    statuses = [client.get(url).status_code for url in re.findall('"(docs/.*?)"', page.text)]
    assert statuses == [200] * 3


def example(schema, path, status):
    (operation,) = schema["paths"][path].values()
    return operation["responses"][str(status)]["content"]["application/json"]["example"]


def test_the_docs_examples_are_the_models_own_answers(client, model):
    schema = client.get("/openapi.json").json()
    drawn = files.png(lesion(0, 660, 495)[0][:450, :600])
    answer = client.post("/predict?age=67&site=back&mm_per_pixel=0.02", content=drawn).json()
    shown = example(schema, "/predict", 200)
    assert [name for name in answer if shown[name] != answer[name]] == ["mask", "image_sha256"]
    assert shown["mask"]["contour"] == answer["mask"]["contour"][:3]
    assert example(schema, "/lesion", 200)["images"][0] == shown
    assert example(schema, "/follow-up", 200)["before"] == shown
    assert example(schema, "/info", 200) == client.get("/info").json()


def test_the_docs_errors_are_ones_that_the_service_sends(serve, controlled, photo):
    client, key = serve(api_key="key"), {"x-api-key": "key"}
    schema = client.get("/openapi.json", headers=key).json()
    bodies = [files.png(RGB)[:-999], files.claiming(9000, 9000), files.png(RGB[:45, :60])]
    responses = [client.post("/predict", content=body, headers=key) for body in bodies]
    controlled.fault = busy()
    responses += [client.post("/predict", content=photo, headers=sent) for sent in (key, {})]
    assert [response.status_code for response in responses] == [400, 413, 422, 503, 401]
    for response in responses:
        assert response.json() == example(schema, "/predict", response.status_code)


def test_with_a_key_only_health_and_the_pages_files_are_open(serve, photo):
    client = serve(api_key="s3cret")
    for path in ("/health", "/", "/static/index.html"):
        assert client.get(path).status_code != 401
    assert not client.get("/static/%2e%2e/app.py").is_success
    for path in ("/info", "/metrics", "/docs", "/docs/start.js", "/openapi.json", "/nowhere"):
        assert_error(client.get(path), 401, "unauthorized")
    for wrong in ({}, {"x-api-key": "s3cre"}, {"authorization": b"Bearer \xff"}):
        assert_error(client.post("/predict", content=photo, headers=wrong), 401, "unauthorized")
    for right in ({"x-api-key": "s3cret"}, {"authorization": "bearer s3cret"}):
        assert client.post("/predict", content=photo, headers=right).status_code == 200
    assert client.get("/docs", auth=("", "s3cret")).status_code == 200
    assert client.post("/predict", content=photo, auth=("", "s3cret")).status_code == 401
