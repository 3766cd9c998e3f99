"""Fine-tuning from a bundle's own weights."""

import csv
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch

from dermacaps import Pipeline, synthetic
from dermacaps.bundle import Bundle
from dermacaps.errors import DatasetError, RecipeError
from dermacaps.runtime.sessions import Graph
from dermacaps.stages.normalize import resize
from dermacaps_models.export import weights
from dermacaps_models.machine import Machine
from dermacaps_models.networks.capsnet import CapsNet
from dermacaps_models.networks.classifier import Classifier
from dermacaps_models.networks.extractor import build_extractor
from dermacaps_models.plan import decide
from dermacaps_models.recipes import load
from dermacaps_models.train import train


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Drawn lesions with binary labels and no masks, two for each patient."""
    folder = tmp_path_factory.mktemp("clinic")
    rows = [("image_id", "patient_id", "malignant")]
    for seed in range(40):
        PIL.Image.fromarray(synthetic.lesion(seed, 240, 180)[0]).save(folder / f"{seed}.png")
        rows.append((seed, f"p{seed // 2}", seed % 2))
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


@pytest.mark.parametrize("name", sorted(set(Bundle.open().manifest.classifiers) - {"ensemble"}))
def test_every_shipped_network_is_read_back_from_its_graphs(name):
    """Reading fails unless the network then gives its graph's output."""
    base, made = Bundle.open(), load(name)
    manifest, recipe = base.manifest, made.classifier
    crops = synthetic.lesion(7, *[manifest.preprocessing.crop_size] * 2)[0][None]
    if recipe.trunk:
        network = CapsNet(recipe.trunk, recipe.head, None, len(manifest.labels))
    else:
        files = manifest.extractors[manifest.classifiers[name].reads]
        crops = resize(crops[0], (files.size,) * 2)[None]
        own = made.extractor and made.extractor.model_copy(update={"pretrained": False})
        features = Graph(base.folder / files.floating)(crops)[0]
        extractor = own and build_extractor(own, files.size)
        network = Classifier(extractor, recipe.head, features.shape[1:], len(manifest.labels))
    weights.load(network, base, name)
    inputs = crops if recipe.trunk or made.extractor else features
    (expected,) = Graph(base.folder / manifest.classifiers[name].graph)(
        crops if recipe.trunk else features
    )
    with torch.no_grad():
        assert network.eval()(torch.from_numpy(inputs))[0] == pytest.approx(expected, abs=0.02)


def released(head=None):
    """A bundle of format 2, and the network of its `la`, with no weights yet."""
    base = Bundle.open(Path(__file__).parents[1] / "pipeline/bundle/released/format-2")
    (step,) = decide(load("finetune-extractor"), base).steps
    extractor = build_extractor(step.extractor.model_copy(update={"pretrained": False}), 64)
    shape = extractor(torch.zeros(2, 64, 64, 3))[0].shape[1:]
    return base, partial(Classifier, extractor, step.classifier.head.model_copy(update=head), shape)


def test_a_new_class_starts_as_the_one_that_it_was_counted_under():
    base, build = released()
    earlier, network, labels = build(7), build(8), base.manifest.labels
    weights.load(earlier, base, "la")
    weights.relabel(earlier, network, labels, [*labels, "scc"])
    crops = torch.from_numpy(synthetic.lesion(7, 64, 64)[0][None])
    with torch.no_grad():
        before, after = (each.eval()(crops)[0][0].numpy() for each in (earlier, network))
    assert after[7] == pytest.approx(after[labels.index("akiec")], abs=1e-5)
    assert after.argmax() == before.argmax()
    with pytest.raises(RecipeError, match="from which spitz could start"):
        weights.relabel(earlier, network, labels, [*labels, "spitz"])


def test_a_network_of_another_shape_is_not_taken_for_the_bundles():
    base, build = released({"iterations": 1})
    with pytest.raises(RecipeError, match="cannot be read back"):
        weights.load(build(7), base, "la")


def test_too_few_malignant_cases_stop_it_before_any_training(bundle, clinic, tmp_path):
    with pytest.raises(DatasetError, match="needs 33 malignant images"):
        train(
            load("finetune", "scope = false"),
            [clinic],
            tmp_path / "out",
            Bundle.open(bundle),
            Machine.start("cpu"),
        )
    assert not list(tmp_path.iterdir())


def test_it_needs_a_bundle_to_start_from(clinic, tmp_path):
    with pytest.raises(RecipeError, match="--from"):
        train(load("finetune"), [clinic], tmp_path / "out", None, Machine.start("cpu"))


def test_the_head_starts_from_the_bundles_own(bundle, clinic, tmp_path, capsys):
    """At a rate too small to move any weight, the new head must answer as the old one does."""
    base = Bundle.open(bundle)
    recipe = load(
        "finetune",
        "calibration.sensitivity = 0.6",
        "scope = { images = 16, drawn = 10, photos = 0, scene = false }",
        "classifier = { views = 1, schedule = { epochs = 1, learning_rate = 1e-12 } }",
    )
    made = train(
        recipe, [clinic], tmp_path / "out", base, Machine.start("cpu", 0), accept_worse=True
    )

    image = synthetic.lesion(99)[0] + np.random.default_rng(0).integers(
        8, size=(450, 600, 3), dtype="B"
    )
    old, new = (Pipeline.load(b.folder).predict(image, force=True).logits for b in (base, made))
    assert new == pytest.approx(old, abs=1e-3)
    assert made.info("la").prevalence == 0.5
    assert made.manifest.extractors == base.manifest.extractors and made.manifest.scope
    fitted = {seen.patient for seen in made.seen if seen.salt not in {s.salt for s in base.seen}}
    assert len(fitted) >= 17 and len(made.seen) == len(base.seen) + 34
    printed = capsys.readouterr()
    assert "Held back in `test`" in printed.out and "AUC" in printed.out
    assert "will not know skin photographed without a dermatoscope" in printed.err
