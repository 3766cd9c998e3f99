import os
import shutil
from pathlib import Path

import pytest

from dermacaps.bundle import Bundle, write


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """The folder of a bundle that refuses no drawn image: the shipped one, with no scope model."""
    shipped, folder = Bundle.open(), tmp_path_factory.mktemp("bundle")
    shutil.copytree(shipped.folder, folder, dirs_exist_ok=True)
    return write(folder, shipped.manifest.model_copy(update={"scope": None})).folder


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds ham10000, isic2017 and isic2020."""
    if "DERMACAPS_DATA" not in os.environ:
        pytest.skip("DERMACAPS_DATA is not set")
    return Path(os.environ["DERMACAPS_DATA"])
