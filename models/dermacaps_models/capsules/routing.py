"""Routing by agreement (Sabour et al., procedure 1), and each paper's rule for its coefficients.

Logits, agreements and coefficients are (..., parent, child).
"""

from collections.abc import Callable

import torch
from torch import Tensor

from dermacaps_models.capsules.vectors import squash

Coupling = Callable[[Tensor, Tensor], Tensor]
"""From the logits, and the latest of the agreements that they add up, to the coefficients."""


def route(votes: Tensor, iterations: int, couple: Coupling) -> Tensor:
    """(..., parent, child, dimension) votes to (..., parent, dimension) capsules."""
    logits = agreement = torch.zeros_like(votes[..., 0])
    for left in reversed(range(iterations)):
        parents = squash(couple(logits, agreement).unsqueeze(-2) @ votes)  # (..., parent, 1, _)
        if left:
            agreement = (votes * parents).sum(-1)
            logits = logits + agreement
    return parents.squeeze(-2)


def over_parents(logits: Tensor, _agreement: Tensor) -> Tensor:
    """Each child shares its vote among the parents (Sabour et al., equation 3)."""
    return logits.softmax(-2)


def over_children(logits: Tensor, _agreement: Tensor) -> Tensor:
    """Reversed: each parent takes a weighted mean of its children (DC-CapsNet, equation 5)."""
    return logits.softmax(-1)


def top_children(k: int, logits: Tensor, agreement: Tensor) -> Tensor:
    """A parent hears only its k most strongly coupled children (StarConv CapsNet, equation 7)."""
    coefficients = over_parents(logits, agreement)
    return coefficients.masked_fill(_below_top(coefficients, k, -1), 0)


def top_parents(k: int, logits: Tensor, agreement: Tensor) -> Tensor:
    """A child shares its vote among the k parents that it agrees with most (WTCaps)."""
    return over_parents(logits.masked_fill(_below_top(agreement, k, -2), -torch.inf), agreement)


def _below_top(scores: Tensor, k: int, axis: int) -> Tensor:
    """Ties all stay, so the first pass, which has no agreement to go by, prunes nothing."""
    return scores < scores.detach().topk(k, axis, sorted=False).values.amin(axis, keepdim=True)
