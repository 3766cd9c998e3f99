"""Training the guide on true masks."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dermacaps.bundle import Bundle
from dermacaps.errors import DatasetError
from dermacaps.evaluation.metrics import dice
from dermacaps.stages.guide import shrink
from dermacaps_models.data import prepare, sampling
from dermacaps_models.data.augment import compose
from dermacaps_models.data.batches import MaskBatches
from dermacaps_models.data.cache import column
from dermacaps_models.data.corpus import digest
from dermacaps_models.export import graphs, weights
from dermacaps_models.networks.guide import Guide
from dermacaps_models.recipe import GUIDE_SETTINGS, GuideRecipe, Sampling
from dermacaps_models.training import loop
from dermacaps_models.training.run import Run


def train_guide(run: Run, recipe: GuideRecipe, start: Bundle | None) -> Path:
    """The guide's ONNX graph. With a `start`, training goes on from that bundle's guide."""
    settings, corpus = run.recipe.preprocessing, run.corpus
    used = settings.model_dump(include={*GUIDE_SETTINGS, "jpeg_quality"})
    inputs = used, run.recipe.seed, corpus.fingerprint(), start and start.manifest.checksums
    folder = run.work / f"guide-{digest(recipe, *inputs)}"
    graph = folder / "guide.onnx"
    if graph.exists():
        return graph
    images = prepare.normalized(corpus, settings, run.work, run.machine)
    usable = corpus.masked & column(images, "readable")
    train, val = (run.rows(split, usable) for split in ("train", "val"))
    if not (len(train) and len(val)):
        raise DatasetError(
            "Training the guide needs masks in `train` and `val`. Without them, reuse a guide: "
            "add `--from shipped --set guide=false`."
        )
    shrunk = np.stack([shrink(column(images, "image")[r], settings.guide_size) for r in val])
    truth = column(images, "mask")[val] > 127

    def validate(network: nn.Module) -> dict[str, float]:
        found = run.outputs(lambda batch: _full_size(network, batch), shrunk) > 0
        scores = np.array([dice(a, b) for a, b in zip(found, truth, strict=True)])
        sources = corpus.source[val]
        by_source = {f"dice {s}": float(scores[sources == s].mean()) for s in np.unique(sources)}
        return {"score": float(scores.mean()), **by_source}

    torch.manual_seed(run.recipe.seed)
    network = Guide(recipe.encoder, recipe.levels, recipe.channels, recipe.pretrained and not start)
    if start:
        weights.load_guide(network, start)
    if not loop.restore(network, folder):
        balance = Sampling(class_power=1, source_power=recipe.source_power)
        chances = sampling.chances(corpus[train], corpus.source[train], balance)
        draw = run.draw(train, chances, recipe.schedule)
        loop.fit(
            network,
            batch=MaskBatches(images, draw, compose(recipe.augment), recipe.pairs),
            loss=_loss,
            validate=validate,
            images=len(train),
            schedule=recipe.schedule,
            folder=folder,
            machine=run.machine,
        )
    with run.machine.leader_first():
        if run.machine.leads:
            graphs.save_half(graphs.trace(network, shrunk[0], ["logits"]), graph)
    return graph


def _full_size(network: nn.Module, images: Tensor) -> Tensor:
    return F.interpolate(network(images).float(), images.shape[1:3], mode="bilinear")[:, 0]


def _loss(network: nn.Module, images: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy, and each image's soft Jaccard index so that small lesions count as much."""
    logits, truth = _full_size(network, images), masks / 255
    shares = logits.sigmoid()
    both = (shares * truth).sum((1, 2))
    jaccard = (both + 1) / ((shares + truth).sum((1, 2)) - both + 1)
    return F.binary_cross_entropy_with_logits(logits, truth) + 1 - jaccard.mean()
