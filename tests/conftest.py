import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from opframe.backends.cuda import device
from opframe.registry import lookup, table
from opframe.testing import guarded
from tests.support import GUARDED, Backend, require_cuda

# JAX would otherwise take most of the GPU for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "opframe",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("opframe")


def pytest_addoption(parser):
    text = "also port every op of this folder, paddle/phi/ops/yaml of Paddle's source"
    parser.addoption("--paddle-yaml", metavar="DIR", help=text)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.fixturenames:
            item.add_marker(pytest.mark.cuda)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        require_cuda()


@pytest.fixture(autouse=GUARDED)
def guard():
    """Poison every output and scratch buffer, and fail a test that writes outside one."""
    with guarded():
        yield


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def backend(request):
    return Backend(request.param)


@pytest.fixture(autouse=True)
def free_large_arrays(request):
    yield
    if request.node.get_closest_marker("large") and "cupy" in sys.modules:
        gc.collect()
        sys.modules["cupy"].get_default_memory_pool().free_all_blocks()


@pytest.fixture
def cuda():
    return Backend("cuda")


@pytest.fixture
def low_shared_memory(monkeypatch):
    """Give blocks only the 48 KiB that every GPU has. A launch that asks for more fails."""
    if not device.missing():
        monkeypatch.setattr(device.DEVICES[0], "shared_memory", device.LEAST_SHARED_MEMORY)
    table.forget_plans()
    yield
    table.forget_plans()


@pytest.fixture
def scratch_registry():
    """Forget the ops that the test adds, and bring back those that it replaces."""
    before = dict(lookup.all_ops())
    yield
    replaced = [op for name, op in before.items() if lookup.OPS.get(name) is not op]
    lookup.OPS.clear()
    lookup.OPS.update(before)
    table.add(replaced, override=True)  # torch's operators follow the registry.


@pytest.fixture(autouse=True)
def fresh_plans():
    """A test that changes a threshold or a device must not meet another test's replay."""
    table.forget_plans()
