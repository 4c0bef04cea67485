from pathlib import Path

import pytest

import opframe
from opframe.backends.cuda import device
from opframe.paddle_ops import toolchain
from opframe.registry import table

SOURCES = Path(__file__).with_name("sources")


@pytest.fixture(autouse=True)
def compiler():
    if not toolchain.find_compiler():
        pytest.skip(toolchain.NO_COMPILER)


@pytest.fixture
def load(scratch_registry):
    """Load some of `sources/`. Where there is a GPU they get CUDA too, and so run on it."""

    def load(*names):
        cuda = [] if device.missing() else ["streams.cu"]
        if "streams.cu" in (*names, *cuda) and not toolchain.find_nvcc():
            pytest.skip(toolchain.NO_NVCC)
        found = opframe.load_paddle_ops(SOURCES / name for name in (*names, *cuda))
        assert set(found) <= set(table.OPS)
        return found

    return load
