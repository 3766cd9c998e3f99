"""Draws the README's picture of the stages: `python docs/stages.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dermacaps import Pipeline, synthetic
from dermacaps.synthetic import artefacts

rng = np.random.default_rng(3)
image = artefacts.hair(synthetic.lesion(7, 560, 560)[0], rng, 9)
trace = Pipeline.load().predict(image, force=True).trace
pictures = {
    "a drawn lesion": image,
    "normalized": trace.normalized,
    "outlined": trace.normalized,
    "hair found": trace.hair,
    "cleared and cropped": trace.crop,
    "where it looked": trace.crop,
}
figure = Figure((12, 2.3), layout="constrained")
panels = figure.subplots(1, len(pictures))
for panel, (title, picture) in zip(panels, pictures.items(), strict=True):
    panel.imshow(picture, cmap="gray")
    panel.set_title(title)
    panel.set_axis_off()
panels[2].fill(*trace.contour.T, fill=False, color="#00c2d1", linewidth=2)
side = len(trace.crop) - 0.5
extent = -0.5, side, side, -0.5
panels[5].imshow(trace.attention, "magma", alpha=0.55, extent=extent, interpolation="bicubic")
figure.savefig(Path(__file__).with_suffix(".jpg"), dpi=110)
