"""Training the scene network to tell dermoscopy from what is refused.

It is trained briefly, on other pictures than those that the detectors are then fitted on.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dermacaps.errors import ImageError
from dermacaps.formats.decode import decode
from dermacaps.stages import framing, scope
from dermacaps_models.data.answers import on_every_core
from dermacaps_models.data.corpus import digest
from dermacaps_models.export import graphs
from dermacaps_models.networks.scene import Scene
from dermacaps_models.recipe import ScopeRecipe
from dermacaps_models.scope.survey import Shot, Unwanted, picture, plan
from dermacaps_models.training import loop
from dermacaps_models.training.run import Run

_CLASSES = {"dermoscopy": 0, "spoilt": 0, "val": 0, "other": 1, "photo": 2, "bgr": 3}
_FEWEST_PHOTOS = 200  # in a folder; fewer would be memorised, and are left to the detectors
_VALIDATED = 200  # pictures


def train_scene(run: Run, recipe: ScopeRecipe, unwanted: Unwanted) -> Path:
    """The scene network's ONNX graph."""
    assert recipe.scene
    settings, schedule = run.recipe.preprocessing, recipe.scene.schedule
    unwanted = replace(unwanted, photos=[f for f in unwanted.photos if len(f) >= _FEWEST_PHOTOS])
    shots = plan(run.corpus, unwanted, recipe, run.recipe.seed + 1)
    val = [shot for shot in shots if shot.kind == "val"]
    shots = [shot for shot in shots if shot.kind != "val"] + val[:_VALIDATED]
    key = digest(recipe.scene, settings, run.corpus.fingerprint(), str(shots))
    folder = run.work / f"scene-{key}"
    if (graph := folder / "scene.onnx").exists():
        return graph

    def frame(shot: Shot) -> tuple[np.ndarray, int, bool] | None:
        try:
            source = picture(shot, np.random.default_rng(shot.seed), settings.working_size)
            (view,) = framing.views(decode(source, framing.least_side(settings)), settings)
        except ImageError:
            return None
        return scope.scene_input(view, settings.guide_size), _CLASSES[shot.kind], shot.kind == "val"

    made = filter(None, on_every_core(frame, shots, run.machine, "scene"))
    frames, classes, is_val = map(np.array, zip(*made, strict=True))
    train = np.flatnonzero(~is_val)
    draw = run.draw(train, np.full(len(train), 1 / len(train)), schedule)

    def batch(step: int) -> tuple[np.ndarray, np.ndarray]:
        rows, _ = draw(step)
        return frames[rows], classes[rows]

    def validate(network: nn.Module) -> dict[str, float]:
        return {"score": float(np.mean(run.outputs(network, frames[is_val]).argmax(1) == 0))}

    torch.manual_seed(run.recipe.seed)
    scene = Scene(recipe.scene.backbone, recipe.scene.pretrained)
    head = nn.Linear(scene.width, max(_CLASSES.values()) + 1)
    nn.init.zeros_(head.weight)  # or its first gradients would harm the pretrained backbone
    loop.fit(
        nn.Sequential(scene, head),
        batch=batch,
        loss=_loss,
        validate=validate,
        images=len(train),
        schedule=schedule,
        folder=folder,
        machine=replace(run.machine, workers=0),  # the frames are in memory
    )
    graphs.save_half(graphs.trace(scene, frames[0], ["features"]), graph)
    return graph


def _loss(network: nn.Module, frames: Tensor, classes: Tensor) -> Tensor:
    return F.cross_entropy(network(frames).float(), classes)
