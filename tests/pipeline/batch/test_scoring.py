import csv
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from dermacaps.batch.export import write_submission
from dermacaps.batch.journal import Journal
from dermacaps.batch.run import Result, Run, RunError
from dermacaps.errors import DeviceError
from standin import score, write


def rows(run, name="predictions.csv"):
    with (run / name).open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


def files(run):
    return {path.relative_to(run): path.read_bytes() for path in run.rglob("*") if path.is_file()}


def start(folder, run, bundle, prelude="pass"):
    script = (
        "import sys, resource; from pathlib import Path; from standin import score; "
        f"{prelude}; score(*map(Path, sys.argv[1:]), workers=2)"
    )
    return subprocess.Popen(
        [sys.executable, "-c", script, folder, run, bundle],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "images/one.jpg", p=0.9)
    return tmp_path / "images"


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def test_every_image_gets_a_row_and_its_own_mask(folder, run, bundle):
    write(folder / "a/1.jpg", columns=3)
    write(folder / "a.b/1.JPG", columns=7)
    write(folder / "bad.png", error="unreadable_image")
    write(folder / "phone.jpg", error="not_dermoscopy")
    write(folder / ("é" * 122 + ".jpg"))
    (folder / "gone.jpg").symlink_to("nowhere")
    for other in ("one_segmentation.png", "one_superpixels.png", "LICENSE.txt", "__MACOSX/one.jpg"):
        write(folder / other)
    record = score(folder, run, bundle, workers=2)

    table = rows(run)
    assert [(row["path"], row["status"]) for row in table[:-1]] == [
        ("a.b/1.JPG", "ok"),
        ("a/1.jpg", "ok"),
        ("bad.png", "unreadable_image"),
        ("gone.jpg", "unreadable_image"),
        ("one.jpg", "ok"),
        ("phone.jpg", "not_dermoscopy"),
    ]
    assert table[2]["malignancy_probability"] == table[2]["risk"] == table[2]["mask"] == ""
    assert table[4]["mask"] == "masks/one_segmentation.png"
    assert (run / table[0]["mask"]).read_bytes() != (run / table[1]["mask"]).read_bytes()
    assert len(list((run / "masks").iterdir())) == 5 and table[5]["mask"] and not table[5]["mel"]
    counts = {
        "images": 7,
        "ok": 4,
        "refused": 1,
        "failed": 2,
        "seen": 0,
        "other_files": 3,
        "gone": 0,
    }
    assert record.counts == counts
    assert Run.open(run).logits()["one.jpg"][record.labels.index("mel")] == 9


def test_odd_names_stay_text_and_are_read_back(folder, run, bundle):
    names = ["=1+1.jpg", "'quoted.jpg", "@a,b.jpg", "-1.jpg", "line\nbreak.jpg", "痣.jpg"]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"caf\xe9.jpg"))
    for name in names:
        write(folder / name)
    score(folder, run, bundle)
    assert not any(cell.startswith(tuple("=+-@")) for row in rows(run) for cell in row.values())
    assert {row.path for row in Run.open(run).predictions} == {*names, "one.jpg"}


def test_only_changed_new_and_maskless_files_are_scored_again(folder, run, bundle, tmp_path):
    tally = str(tmp_path / "tally")
    for name in ("same", "changed", "maskless", "removed"):
        write(folder / f"{name}.jpg", tally=tally, p=0.1)
    score(folder, run, bundle)
    Path(tally).unlink()
    before = (folder / "changed.jpg").stat()
    write(folder / "changed.jpg", tally=tally, p=0.2)
    os.utime(folder / "changed.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
    write(folder / "new.jpg", tally=tally)
    write(folder / "deeper/one.jpg")
    (folder / "removed.jpg").unlink()
    (run / "masks/maskless_segmentation.png").write_bytes(b"")
    score(folder, run, bundle, prune=True)
    assert sorted(Path(tally).read_text().split()) == ["changed", "maskless", "new"]
    score(folder, tmp_path / "fresh", bundle)
    assert files(run) == files(tmp_path / "fresh")


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
def test_a_killed_or_starved_run_resumes_to_the_same_files(folder, run, bundle, tmp_path):
    for number in range(80):
        write(folder / f"{number}.jpg", p=number / 80, seconds=0.01)
    starved = start(
        folder, run, bundle, "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2)"
    )
    assert "the same command then resumes" in starved.communicate()[1]

    with start(folder, run, bundle) as killed:
        while len(list(run.glob("masks/*"))) < 40 and killed.poll() is None:
            time.sleep(0.005)
        workers = psutil.Process(killed.pid).children(recursive=True)
        killed.kill()
        killed.communicate(timeout=30)  # returns once the workers have closed standard error too
    assert len(workers) >= 2
    with pytest.raises(RunError, match="not finished"):
        Run.open(run)

    reports = []
    score(folder, run, bundle, progress=lambda done, total: reports.append(done))
    assert reports[0] >= 39
    score(folder, tmp_path / "unbroken", bundle, workers=2)
    assert files(run) == files(tmp_path / "unbroken")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_file_that_kills_its_worker_twice_gets_an_error_row(folder, run, bundle, tmp_path):
    write(folder / "always.jpg", tally=str(tmp_path / "tally"), dies=99)
    write(folder / "once.jpg", tally=str(tmp_path / "tally"), dies=1)
    score(folder, run, bundle)
    assert [row["status"] for row in rows(run)] == ["worker_crashed", "ok", "ok"]
    assert (tmp_path / "tally").read_text().split().count("always") == 2


def test_a_workers_bug_is_recorded_with_its_stack(folder, run, bundle):
    write(folder / "bug.jpg", error="bug")
    score(folder, run, bundle)
    message = rows(run)[0]["message"]
    assert "KeyError" in message and "standin.py" in message


def test_the_result_and_mask_of_a_file_that_is_gone_stay_until_they_are_pruned(folder, run, bundle):
    write(folder / "a/two.jpg", p=0.25, columns=3)
    score(folder, run, bundle)
    mask = (run / "masks/two_segmentation.png").read_bytes()
    (folder / "a/two.jpg").unlink()
    write(folder / "b/two.jpg", columns=7)
    assert score(folder, run, bundle).counts["gone"] == 1
    assert (rows(run)[0]["mel"], (run / rows(run)[0]["mask"]).read_bytes()) == ("0.25", mask)
    assert score(folder, run, bundle, prune=True).counts["images"] == 2
    assert len(list((run / "masks").iterdir())) == 2


def test_another_folder_in_the_same_place_does_not_replace_a_result(folder, run, bundle):
    write(folder / "two.jpg")
    score(folder, run, bundle)
    before = files(run)
    shutil.rmtree(folder)
    write(folder / "one.jpg", p=0.125)
    with pytest.raises(RunError, match="would be lost"):
        score(folder, run, bundle)
    assert files(run) == before


def test_a_looping_link_or_a_closed_folder_stops_nothing(folder, run, bundle, monkeypatch):
    (folder / "loop.jpg").symlink_to("loop.jpg")
    write(folder / "closed/two.jpg")
    scandir = os.scandir

    def guarded(path):  # permissions would not stop root
        if Path(path).name == "closed":
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    score(folder, run, bundle)
    assert [row["status"] for row in rows(run)] == ["unreadable_image", "unreadable_image", "ok"]


def test_a_device_fault_stops_the_run_and_blames_no_file(folder, run, bundle):
    write(folder / "two.jpg", error="device")
    with pytest.raises(DeviceError):
        score(folder, run, bundle)
    assert not (run / "predictions.csv").exists()


def test_a_run_takes_no_other_model_options_or_images(folder, run, bundle, tmp_path):
    score(folder, run, bundle)
    before = files(run)
    other = shutil.copytree(bundle, tmp_path / "bundle")
    manifest = json.loads((other / "bundle.json").read_text())
    manifest["classifiers"][manifest["default_classifier"]]["thresholds"]["high"] += 0.01
    (other / "bundle.json").write_text(json.dumps(manifest))
    with pytest.raises(RunError, match="holds results of the model"):
        score(folder, run, other)
    with pytest.raises(RunError, match="force=False"):
        score(folder, run, bundle, force=True)
    with pytest.raises(RunError, match="would be lost"):
        score(shutil.copytree(folder, tmp_path / "copy"), run, bundle)
    (folder / "one.jpg").rename(folder / "two.jpg")
    with pytest.raises(RunError, match="would be lost"):
        score(folder, run, bundle)
    assert files(run) == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("thesis.docx", "", "neither empty nor a run"),
        ("run.json", '{"epochs": 3}', "not a run"),
        ("run.json", '{"format": "dermacaps run", "format_version": 99}', "Upgrade"),
    ],
)
def test_another_folder_is_left_alone(folder, run, bundle, name, content, message):
    run.mkdir()
    (run / name).write_text(content)
    with pytest.raises(RunError, match=message):
        score(folder, run, bundle)
    assert files(run) == {Path(name): content.encode()}


def test_two_commands_cannot_write_one_run(folder, run, bundle):
    run.mkdir()
    journal = Journal(run)
    with pytest.raises(RunError, match="Another"):
        score(folder, run, bundle)
    journal.close()


def test_a_run_inside_its_folder_is_not_scored(folder, bundle):
    first = score(folder, folder / "run", bundle)
    assert score(folder, folder / "run", bundle).counts == first.counts


def test_submissions_have_the_challenges_columns_and_every_image(folder, run, bundle):
    write(folder / "refused.jpg", error="poor_quality")
    score(folder, run, bundle, submissions=[2018, 2019, 2020])
    assert ",".join(rows(run, "submission_2018.csv")[0]) == "image,MEL,NV,BCC,AKIEC,BKL,DF,VASC"
    assert (
        ",".join(rows(run, "submission_2019.csv")[0]) == "image,MEL,NV,BCC,AK,BKL,DF,VASC,SCC,UNK"
    )
    assert rows(run, "submission_2020.csv") == [
        {"image_name": "one", "target": "0.9"},
        {"image_name": "refused", "target": str(1 / 7)},
    ]
    write(folder / "again/one.jpg")
    with pytest.raises(RunError, match="several files have the id 'one'"):
        score(folder, run, bundle, submissions=[2020])


def test_scc_has_its_own_column_in_2019_and_counts_under_akiec_in_2018(tmp_path):
    result = Result("a.jpg", "", "ok", diagnoses={"akiec": 0.25, "scc": 0.5, "nv": 0.25})
    for year in (2018, 2019):
        write_submission(tmp_path, [result], year)
    ((old,), (new,)) = (rows(tmp_path, f"submission_{year}.csv") for year in (2018, 2019))
    assert (old["AKIEC"], new["AK"], new["SCC"], new["UNK"]) == ("0.75", "0.25", "0.5", "0.0")
