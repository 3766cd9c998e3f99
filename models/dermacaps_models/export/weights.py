"""A bundle's ONNX graphs, back in PyTorch networks."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from torch import nn

from dermacaps import synthetic
from dermacaps.bundle import Bundle
from dermacaps.errors import RecipeError
from dermacaps.runtime.sessions import Graph
from dermacaps_models.export.extractor import TRANSPOSED
from dermacaps_models.networks.capsnet import CapsNet
from dermacaps_models.networks.classifier import Classifier
from dermacaps_models.networks.guide import Guide

_FILED_UNDER = {"scc": "akiec"}
_TOLERANCE = 1e-2  # of the output's norm; rounding is far below it, and a misplaced weight above


def load(network: Classifier | CapsNet, bundle: Bundle, name: str) -> None:
    """Give a network the weights of one of a bundle's classifiers, and check that it now agrees."""
    manifest, classifier = bundle.manifest, bundle.manifest.classifiers[name]
    graph, files = (
        bundle.folder / str(classifier.graph),
        manifest.extractors.get(str(classifier.reads)),
    )
    size = files.size if files else manifest.preprocessing.crop_size
    crops = np.stack([synthetic.lesion(seed, size, size)[0] for seed in range(2)])
    if isinstance(network, CapsNet):
        return _restore(network.served(), graph, crops)
    assert files
    if network.extractor:
        _restore(network.extractor, bundle.folder / files.floating, crops)
    _restore(network.head, graph, Graph(bundle.folder / files.floating)(crops)[0])


def load_guide(network: Guide, bundle: Bundle) -> None:
    """Give a guide the weights of a bundle's, and check that it now agrees."""
    size = bundle.manifest.preprocessing.guide_size
    images = np.stack([synthetic.lesion(seed, size, size)[0] for seed in range(2)])
    _restore(network, bundle.folder / bundle.manifest.guide, images)


def relabel(
    earlier: Classifier | CapsNet, network: Classifier | CapsNet, old: list[str], new: list[str]
) -> None:
    """Give a network an `earlier` one's weights, though its labels were `old` and are now `new`.

    A new label starts as a copy of the class that it used to be counted under.
    """
    sources = [label if label in old else _FILED_UNDER.get(label) for label in new]
    if unknown := [label for label, source in zip(new, sources, strict=True) if source not in old]:
        raise RecipeError(f"That bundle has no class from which {unknown[0]} could start.")
    index = torch.tensor([old.index(str(source)) for source in sources])
    _fold_batch_norms(network.served() if isinstance(network, CapsNet) else network)
    ours = network.state_dict()
    for name, tensor in earlier.state_dict().items():
        if not name.startswith("decoder."):  # which is not exported
            axes = [k for k, side in enumerate(tensor.shape) if side != ours[name].shape[k]]
            ours[name].copy_(tensor.index_select(axes[0], index) if axes else tensor)


def _fold_batch_norms(network: nn.Module) -> None:
    """Make room for a graph's weights, where a batch norm is part of the convolution before."""
    convolution = None
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv2d):
            convolution = module
        elif isinstance(module, nn.BatchNorm2d) and convolution:
            zeros = torch.zeros(convolution.out_channels)
            convolution.bias = nn.Parameter(zeros, convolution.weight.requires_grad)
            network.set_submodule(name, getattr(module, "act", nn.Identity()))  # timm's have one


def _restore(network: nn.Module, graph: Path, inputs: np.ndarray) -> None:
    _fold_batch_norms(network)
    stored = _weights(graph)
    # Up to format 2, a weight that the exporter reshaped lost its name, but kept its order.
    nameless = [
        values for name, values in stored.items() if "." not in name and values.min() < values.max()
    ]
    for name, tensor in network.state_dict().items():
        values = stored.get(name, stored.get(name.removesuffix("bias") + "weight_bias"))
        if values is None:
            if not (alike := [v for v in nameless if v.size == tensor.numel()]):
                tensor.zero_()  # the exporter drops a bias of zeros
                continue
            nameless = [v for v in nameless if not np.array_equal(v, alike[0])]
            values = alike[0].T if tensor.ndim == alike[0].ndim == 2 else alike[0]
        tensor.copy_(torch.from_numpy(values.copy()).reshape(tensor.shape))

    with torch.no_grad():
        outputs = network.eval()(torch.from_numpy(inputs))
    ours = (outputs[0] if isinstance(outputs, tuple) else outputs).numpy()
    theirs = Graph(graph)(inputs)[0]
    if not np.linalg.norm(ours - theirs) <= _TOLERANCE * np.linalg.norm(theirs):
        raise RecipeError(
            f"The weights in {graph} cannot be read back into the recipe's network, so training "
            "cannot go on from them. Train a new head instead, with the recipe `head`."
        )


def _weights(graph: Path) -> dict[str, np.ndarray]:
    """The graph's weights in float32, without the 16-bit and 8-bit storage."""
    kinds = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT8)
    stored = {
        tensor.name.removesuffix("_half"): numpy_helper.to_array(tensor).astype(np.float32)
        for tensor in onnx.load(graph).graph.initializer
        if tensor.data_type in kinds
    }
    for name in [name for name in stored if name.endswith("_quantized")]:
        plain = name.removesuffix("_quantized")
        stored[plain] = stored.pop(name) * stored.pop(f"{plain}_scale")
    for name in [name for name in stored if name.endswith(TRANSPOSED)]:
        stored[name.removesuffix(TRANSPOSED)] = stored.pop(name).T
    return stored
