"""From masked class capsules, flattened, back to a (batch, colours, size, size) image in 0 to 1."""

from itertools import pairwise

from torch import nn


class Dense(nn.Sequential):
    """Fully connected layers (Sabour et al., figure 2)."""

    def __init__(self, inputs: int, colours: int, size: int, widths: list[int]) -> None:
        super().__init__()
        for before, after in pairwise([inputs, *widths]):
            self.extend(nn.Sequential(nn.Linear(before, after), nn.ReLU()))
        self.append(nn.Linear(widths[-1], colours * size * size))
        self.extend(nn.Sequential(nn.Sigmoid(), nn.Unflatten(1, (colours, size, size))))


class Deconvolutional(nn.Sequential):
    """FSc-CapsNet's (section 3.3): transposed convolutions to a small map, then doubling it."""

    def __init__(self, inputs: int, colours: int, size: int, widths: list[int]) -> None:
        first, rest = divmod(size, 2 ** len(widths))
        if rest:
            raise ValueError(f"a size of {size} cannot be halved {len(widths)} times")
        super().__init__(
            nn.Unflatten(1, (inputs, 1, 1)), nn.ConvTranspose2d(inputs, widths[0], first)
        )
        for before, after in pairwise([*widths, colours]):
            self.extend(nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)))
        self.append(nn.Sigmoid())


DECODERS = {"dense": Dense, "deconvolutional": Deconvolutional}
