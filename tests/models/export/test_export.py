"""Each exported graph against the PyTorch network that it came from."""

import numpy as np
import pytest
import torch

from dermacaps import synthetic
from dermacaps.runtime.sessions import Graph
from dermacaps_models.capsules.la import Head
from dermacaps_models.export import extractor, graphs
from dermacaps_models.networks.cbam import CBAM
from dermacaps_models.networks.guide import Guide
from dermacaps_models.networks.resnet import ResNet
from dermacaps_models.networks.standardize import Standardize
from dermacaps_models.networks.transformer import Cells, Transformer

IMAGES = np.stack([synthetic.lesion(seed, 64, 64)[0] for seed in range(8)])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def settled(network):
    """With batch norms that have seen the images, as a trained network's have."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            torch.nn.init.uniform_(module.weight, 0.3, 0.6)
            torch.nn.init.uniform_(module.bias, 0.1, 0.4)
    network.train()(torch.from_numpy(IMAGES))
    return network.eval().requires_grad_(False)


def error(found, expected):
    return np.linalg.norm(found - expected.numpy()) / np.linalg.norm(expected)


def test_the_guide_survives_export_and_names_no_local_path(tmp_path):
    network = settled(Guide("mobilenetv3_small_050", 3, 8, pretrained=False))
    graphs.save_half(graphs.trace(network, IMAGES[0], ["logits"]), tmp_path / "guide.onnx")
    (found,) = Graph(tmp_path / "guide.onnx")(IMAGES[:3])
    assert error(found, network(torch.from_numpy(IMAGES[:3]))) < 0.02
    assert b"site-packages" not in (tmp_path / "guide.onnx").read_bytes()


@pytest.mark.parametrize("batch", [1, 3])
def test_the_capsules_survive_export(tmp_path, batch):
    head = Head(
        32, 5, 7, primary=4, capsules=8, windows=[(3, 2), (2, 1)], iterations=4, dropout=0.5
    )
    features = torch.randn(batch, 32, 5, 5)
    graphs.save_half(graphs.trace(head, features[0].numpy(), ["logits"]), tmp_path / "head.onnx")
    found = Graph(tmp_path / "head.onnx")(features.numpy())[0]
    assert error(found, head.eval()(features).detach()) < 0.01


def test_both_extractor_graphs_follow_pytorch_over_one_file_of_int8_weights(tmp_path):
    network = settled(ResNet("resnet14t", pretrained=False, per_image=False, drop_path=0))
    files = extractor.export(network, IMAGES, tmp_path, "resnet")
    features, attention, summary = network(torch.from_numpy(IMAGES[:3]))
    for name in (files.floating, files.quantized):
        found = Graph(tmp_path / name)(IMAGES[:3])
        assert error(found[0], features) < 0.2
        assert error(found[1], attention) < 0.05
        assert error(found[2], summary) < 0.1
    weights = sum(parameter.numel() for parameter in network.parameters())
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.15 * weights


@pytest.mark.parametrize(("size", "merge_after"), [(64, None), (128, 3)])
def test_both_of_a_transformers_graphs_follow_pytorch(tmp_path, size, merge_after):
    plain = {"pretrained": False, "per_image": False, "drop_path": 0, "frozen": ()}
    network = Transformer("test_vit", size, drop_patches=0.5, merge_after=merge_after, **plain)
    images, tokens = IMAGES.repeat(size // 64, 1).repeat(size // 64, 2), []
    files = extractor.export(network.eval().requires_grad_(False), images, tmp_path, "vit")
    network.backbone.blocks[-1].register_forward_pre_hook(lambda _, x: tokens.append(len(x[0][0])))
    (features,) = network(torch.from_numpy(images[:3]))
    assert tokens == [1 + (32 if merge_after else 16)]  # of 64 patches, and of 16
    for name in (files.floating, files.quantized):
        assert error(Graph(tmp_path / name)(images[:3])[0], features) < 0.05
    assert b"MatMulInteger" in (tmp_path / files.quantized).read_bytes()


def test_training_keeps_half_of_each_cells_patches_and_serving_all():
    cells, tokens = Cells(8, prefix=1, drop=0.5), torch.arange(-1.0, 64).view(1, 65, 1)
    for kept, found in ((2, cells.train()(tokens)), (4, cells.eval()(tokens))):
        first, patches = found[0, 0].item(), found[0, 1:, 0].int().view(16, kept)
        assert first == -1 and len(patches.unique()) == 16 * kept
        assert (patches // 16 * 4 + patches % 8 // 2 == torch.arange(16)[:, None]).all()


def test_cbam_follows_equation_10():
    cbam, features = CBAM(32).requires_grad_(False), torch.randn(1, 32, 5, 5)
    flat = features[0].flatten(1)
    channel = (cbam.channel(flat.mean(1)) + cbam.channel(flat.max(1).values)).sigmoid()
    refined = features[0] * channel[:, None, None]
    spatial = cbam.spatial(torch.stack([refined.mean(0), refined.max(0).values])).sigmoid()
    assert torch.allclose(cbam(features)[0][0], refined * spatial, atol=1e-6)


def test_standardizing_follows_equation_1():
    image = IMAGES[0].astype(float)
    expected = np.sign(image - image.mean()) * np.sqrt((image - image.mean()) ** 2 / image.var())
    found = Standardize(per_image=True)(torch.from_numpy(IMAGES[:1]))[0].permute(1, 2, 0)
    assert found.numpy() == pytest.approx(expected, rel=0.01, abs=1e-4)


def test_frozen_layers_keep_their_weights_and_statistics():
    network = ResNet("test_resnet", False, False, 0, frozen=["conv1", "bn1"]).train()
    network(torch.from_numpy(IMAGES))[0].sum().backward()
    backbone = network.backbone
    assert all(parameter.grad is None for parameter in backbone.conv1.parameters())
    assert not backbone.bn1.running_mean.any() and backbone.layer1[0].bn1.running_mean.any()
