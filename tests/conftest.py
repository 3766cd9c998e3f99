import os
from pathlib import Path

import pytest

from dermacaps.bundle import Bundle


@pytest.fixture(scope="session")
def bundle():
    """The folder of a bundle that refuses no drawn image."""
    return Bundle.open().folder


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds ham10000, isic2017 and isic2020."""
    if "DERMACAPS_DATA" not in os.environ:
        pytest.skip("DERMACAPS_DATA is not set")
    return Path(os.environ["DERMACAPS_DATA"])
