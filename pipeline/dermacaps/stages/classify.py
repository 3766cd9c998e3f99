"""From a crop and its features to each classifier's logits."""

from collections.abc import Mapping, Sequence

import numpy as np

from dermacaps.bundle import Bundle
from dermacaps.errors import DeviceError
from dermacaps.formats.decode import PALETTE
from dermacaps.runtime.sessions import Graph


class Classifiers:
    """A bundle's classifiers. The graphs of `first` are loaded at once, and others when asked."""

    def __init__(self, bundle: Bundle, first: str) -> None:
        self._bundle, self._graphs = bundle, dict[str, Graph]()
        for name in bundle.manifest.members(first):
            self._graph(name)

    def __call__(
        self, names: Sequence[str], inputs: Mapping[str, np.ndarray], colours: int
    ) -> dict[str, np.ndarray]:
        """Each classifier's (labels,) logits.

        `inputs` holds what they read: the crop, and each extractor's features. `colours` is the
        image's count of them, as `Decoded` gives it.
        """
        manifest = self._bundle.manifest
        single = {member for name in names for member in manifest.members(name)}
        raw = {
            name: self._graph(name)(inputs[str(manifest.classifiers[name].reads)][None])[0][0]
            for name in single
        }
        if not np.isfinite(list(raw.values())).all():
            raise DeviceError("The model's output is not a number.")
        logits = {}
        for name in names:
            logits[name] = np.mean([raw[member] for member in manifest.members(name)], 0)
            # A palette drops a lesion's rarest colours, and their variety is a sign of malignancy.
            if colours <= PALETTE and (shift := manifest.classifiers[name].palette_shift):
                logits[name] = logits[name] + shift
        return logits

    def _graph(self, name: str) -> Graph:
        if name not in self._graphs:  # its file may have been replaced since the bundle was opened
            file = str(self._bundle.manifest.classifiers[name].graph)
            self._graphs[name] = Graph(self._bundle.verified(file), batch=1)
        return self._graphs[name]


def strength(features: np.ndarray) -> np.ndarray:
    """(channels, h, w) features to each place's length, over the longest.

    It follows the lesion, where CBAM's own map does little more than dim the crop's corners.
    """
    lengths = np.sqrt(np.einsum("chw,chw->hw", features, features))
    return lengths / max(float(lengths.max()), 1e-9)
