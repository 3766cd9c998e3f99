"""The devices that a user may name. Imports nothing, so that `--help` can list them."""

from typing import Literal

Device = Literal["auto", "cpu", "cuda", "cpu-float"]
"""`cpu-float` runs the GPU's graphs and batches on the CPU, which rounds less than a GPU does."""
