"""What a classifier learns from: labels that may be coarse, and teachers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dermacaps_models.recipe import Distillation


def label_loss(logits: Tensor, fits: Tensor) -> Tensor:
    """(batch,) cross-entropy of the sum of the classes that each label allows."""
    logits = logits.float()
    return logits.logsumexp(1) - logits.masked_fill(~fits, -torch.inf).logsumexp(1)


def supervised(network: nn.Module, inputs: Tensor, fits: Tensor, shares: Tensor) -> Tensor:
    return _blended_labels(network(_blend(inputs, shares))[0], fits, shares)


@dataclass(frozen=True)
class Distilled:
    """Teachers and student see the same augmented image (Beyer et al., 2022).

    The student matches the teachers' mean logits, and each teacher's features place by place.
    """

    teachers: Sequence[nn.Module]
    recipe: Distillation

    def __call__(self, network: nn.Module, images: Tensor, fits: Tensor, shares: Tensor) -> Tensor:
        images, heat = _blend(images, shares), self.recipe.temperature
        with torch.no_grad():
            opinions, maps = zip(*(teacher(images) for teacher in self.teachers), strict=True)
            target = (torch.stack(opinions).float().mean(0) / heat).softmax(1)
        logits, guesses = network(images)
        divergence = F.kl_div((logits.float() / heat).log_softmax(1), target, reduction="batchmean")
        likeness = [
            F.cosine_similarity(guess.float(), _centred(features, guess.shape[-1])).mean()
            for guess, features in zip(guesses, maps, strict=True)
        ]
        return (
            self.recipe.label_weight * _blended_labels(logits, fits, shares)
            + self.recipe.logit_weight * heat**2 * divergence
            + self.recipe.feature_weight * (1 - torch.stack(likeness).mean())
        )


def _centred(features: Tensor, grid: int) -> Tensor:
    """A teacher's map on the student's grid. Unscaled, a few huge channels would be all of it."""
    pooled = F.adaptive_avg_pool2d(features.float(), grid)
    return F.batch_norm(pooled, None, None, training=True)


def _blend(inputs: Tensor, shares: Tensor) -> Tensor:
    """Mixup (Zhang et al., 2018), of each input with the one before it."""
    inputs = inputs.float()
    return inputs.roll(1, 0).lerp(inputs, shares.view(-1, 1, 1, 1))


def _blended_labels(logits: Tensor, fits: Tensor, shares: Tensor) -> Tensor:
    return label_loss(logits, fits.roll(1, 0)).lerp(label_loss(logits, fits), shares).mean()
