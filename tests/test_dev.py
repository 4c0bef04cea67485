"""What dev.py installs."""

import ctypes
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import dev

V100, T4, H100 = (7, 0), (7, 5), (9, 0)


class Driver:
    """Stands in for libcuda. Like it, it knows of no GPU until it is initialised."""

    def __init__(self, version, gpus):
        self.version, self.gpus, self.known = version, gpus, []

    def cuInit(self, flags):
        self.known = self.gpus

    def cuDriverGetVersion(self, answer):
        answer[0] = self.version

    def cuDeviceGetCount(self, answer):
        answer[0] = len(self.known)

    def cuDeviceGet(self, answer, index):
        answer[0] = index

    def cuDeviceGetAttribute(self, answer, attribute, gpu):
        answer[0] = self.known[gpu][[75, 76].index(attribute)]


@pytest.mark.parametrize(
    ("version", "gpus", "extra"),
    [
        (13_000, [V100], "cuda12"),
        (13_000, [H100, V100], "cuda12"),
        (13_000, [T4], "cuda13"),
        (13_020, [H100], "cuda13"),
        (12_080, [H100], "cuda12"),
        (13_000, [], "cuda13"),
    ],
)
def test_cuda_13_is_chosen_only_if_the_driver_and_every_gpu_have_it(
    monkeypatch, version, gpus, extra
):
    monkeypatch.setattr(ctypes, "CDLL", lambda name: Driver(version, gpus))
    assert dev.choose_extras("example", frameworks=False) == [extra]


def test_the_example_needs_no_extra_without_a_driver(monkeypatch):
    def absent(name):
        raise OSError(f"{name}: cannot open shared object file")

    monkeypatch.setattr(ctypes, "CDLL", absent)
    assert dev.choose_extras("example", frameworks=False) == []


def test_the_frameworks_admit_a_torch_for_each_cuda():
    wanted = map(Requirement, dev.requirements(["frameworks"]))
    torch = SpecifierSet(",".join(str(each.specifier) for each in wanted if each.name == "torch"))
    with_cuda_12, with_cuda_13 = "2.10.0", "2.13.0"  # by the default wheels' cuda-bindings
    assert with_cuda_12 in torch
    assert with_cuda_13 in torch


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_floors_pins_each_dependency_once_to_a_version_that_it_may_have(monkeypatch, extra):
    monkeypatch.setattr(dev, "cuda_extra", lambda: extra)
    extras = dev.choose_extras("floors", frameworks=True)
    pins = [pin.split("==") for pin in dev.floors(extras)]
    versions = {Requirement(name).name: version for name, version in pins}
    assert len(versions) == len(pins)

    project = tomllib.loads((dev.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for requirement in map(Requirement, [*project["dependencies"], *dev.requirements(extras)]):
        assert versions[requirement.name] in requirement.specifier
    assert {"torch", "scipy", "cuda-bindings"} <= set(versions)
