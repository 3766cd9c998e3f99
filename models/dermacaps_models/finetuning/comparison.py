"""The old and the fine-tuned model, side by side on patients that neither has seen."""

from dermacaps.bundle import Bundle
from dermacaps_models.recipe import Recipe
from dermacaps_models.training.corpus import Corpus
from dermacaps_models.training.machine import Machine


def report(old: Bundle, new: Bundle, held_out: Corpus, recipe: Recipe, machine: Machine) -> None:
    pass
