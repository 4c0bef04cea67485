"""What users stored with an earlier release opens whole. The files were written by that release."""

import importlib
import pickle
import re
from pathlib import Path

import pytest

import opframe

RELEASE_0_1 = Path(__file__).parent / "data" / "release_0_1"


def test_a_pickle_opens_and_new_ones_name_no_inner_module():
    old = pickle.loads((RELEASE_0_1 / "objects.pickle").read_bytes())
    again = pickle.dumps(old, protocol=2)
    named = set(re.findall(rb"c(opframe[\w.]*)\n", again))
    assert named == {b"opframe", *(b"opframe." + m for m in b"convert errors ops place".split())}
    for stored in (old, pickle.loads(again)):
        assert (stored["tensor"].tolist(), stored["tensor"].dtype) == ([[1, 2], [3, 4]], "int32")
        assert (stored["bfloat16"].tolist(), stored["bfloat16"].dtype) == ([1.5], "bfloat16")
        assert stored["places"] == [opframe.CPUPlace(), opframe.CUDAPlace(1)]
        assert (stored["meta"].shape, stored["meta"].dtype) == ((2, None), "float32")
        assert stored["functions"] == [opframe.run, opframe.ops.bincount, opframe.to_tensor]
        kinds = opframe.DataError, LookupError, TypeError, ValueError, opframe.BackendError
        for error, kind in zip(stored["errors"], (*kinds, opframe.CompileError), strict=True):
            assert isinstance(error, kind) and isinstance(error, opframe.OpError)
        assert str(stored["errors"][0]).endswith("got 30")


def test_an_exported_program_runs():
    torch = pytest.importorskip("torch", minversion="2.13", reason="an older torch cannot read it")
    importlib.import_module("opframe.torch")
    program = torch.export.load(RELEASE_0_1 / "program.pt2").module()
    results = program(torch.tensor([2, 1, 1]), torch.tensor([0.0, 3.0, 0.0]))
    assert [y.tolist() for y in results] == [[0, 2, 1, 0], [0, 2, 1, 0], [2, 1], 0, [1, 2, 0]]
