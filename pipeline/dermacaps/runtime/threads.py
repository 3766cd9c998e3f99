"""Work on a few pictures at once. OpenCV and ONNX Runtime release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


def together(work: Callable[[Item], Made], items: Sequence[Item], threads: int) -> list[Made]:
    """`work` of each item, in order. If several raise, the first item's error is raised."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
