import pytest

pytest.importorskip("torch")

from examples.train_ensemble import train


def test_the_model_learns():
    losses = train(steps=150)
    assert losses[-1] < losses[0] / 10
