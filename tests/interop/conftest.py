import pytest

from tests.interop import support


@pytest.fixture(
    params=support.kinds(
        "NumPy-cpu", "Torch-cpu", "Paddle-cpu", "Jax-cpu", "CuPy-cuda", "Torch-cuda", "Jax-cuda"
    )
)
def arrays(request):
    library, place = request.param.split("-")
    return getattr(support, library)(place)


@pytest.fixture
def user_ops(scratch_registry):
    """The ops `exp`, `scale` and `same`, with their backward ops."""
    support.define_differentiable_ops()
