"""opframe in a new process that has little memory, no cache, or many threads starting at once."""

import os
import subprocess
import sys
import textwrap

import pytest

from opframe.backends.cuda import driver


def start(code, **environment):
    command = [sys.executable, "-c", "import numpy as np, opframe\n" + textwrap.dedent(code)]
    env = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


def output_of(process):
    output = process.communicate(timeout=200)[0]
    assert process.returncode == 0
    return output.strip()


def test_eight_threads_make_their_first_call_at_once(backend):
    code = f"""
        import contextlib, threading
        from concurrent.futures import ThreadPoolExecutor
        gate = threading.Barrier(8)

        def work(i):
            stream = contextlib.nullcontext()
            if {backend.name == "cuda"}:
                import cupy
                stream = cupy.cuda.Stream(non_blocking=True)
            gate.wait()
            with stream:
                x = opframe.to_tensor([i] * 50_000 + [i - 4], place={backend.name!r})
                answers = set()
                for _ in range(20):
                    try:
                        answers.add(opframe.run("bincount", x).tolist()[i])
                    except ValueError as error:
                        answers.add(int(str(error).split()[-1]))
                return answers.pop() if len(answers) == 1 else answers

        print(list(ThreadPoolExecutor(8).map(work, range(8))))
    """
    assert output_of(start(code)) == str([-4, -3, -2, -1] + [50_000] * 4)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_what_cannot_fit_is_a_memory_error_under_a_ulimit_too():
    code = """
        import resource
        opframe.run("bincount", [1]), opframe.run("number_count", [1], 2)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
        for call in [
            ("bincount", [1, 10**12]), ("bincount", [1, 10**8]), ("bincount", [1], None, 2**62),
            ("number_count", [1], 2**40), ("number_count", [1], 10**8),
        ]:
            try:
                opframe.run(*call)
            except MemoryError as error:
                print(isinstance(error, opframe.OpError), opframe.run("bincount", [1]).tolist())
    """
    assert output_of(start(code)).splitlines() == ["True [0, 1]"] * 5


def test_processes_share_a_cache_that_is_new_damaged_or_unwritable(backend, tmp_path):
    code = f"""
        x = opframe.to_tensor([3, 12], place={backend.name!r})
        print(opframe.run("shard_index", x, 20, 2, 1).tolist())
    """
    (tmp_path / "file").touch()
    folders = [tmp_path / "cache", tmp_path / "cache", tmp_path / "file" / "cache"]
    for process in [start(code, OPFRAME_CACHE_DIR=folder) for folder in folders]:
        assert output_of(process) == "[-1, 2]"
    entries = {file: file.read_bytes() for file in (tmp_path / "cache" / backend.name).iterdir()}
    assert entries
    for file, content in entries.items():
        file.write_bytes(content[: len(content) // 2])
    assert output_of(start(code, OPFRAME_CACHE_DIR=tmp_path / "cache")) == "[-1, 2]"
    assert all(file.stat().st_size > len(content) // 2 for file, content in entries.items())


@pytest.mark.parametrize("hidden", ["cupy", "gpu"])
def test_asking_for_cuda_says_what_is_missing(hidden):
    code = f"""
        import sys
        if {hidden == "cupy"}:
            sys.modules["cupy"] = None
        try:
            opframe.to_tensor([1], place="cuda:0")
        except opframe.OpError as error:
            print(error)
    """
    message = output_of(start(code, **({"CUDA_VISIBLE_DEVICES": ""} if hidden == "gpu" else {})))
    if hidden == "cupy":
        assert f"CuPy is not installed ({driver.INSTALL})" in message
    else:
        assert "no NVIDIA driver" in message or "no GPU can be used" in message


def test_eight_threads_make_their_first_calls_of_different_ops():
    code = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        ids, x, gate = np.array([1, 1, 3]), np.array([2.0, 2.0, 5.0]), threading.Barrier(8)
        calls = [
            ("bincount", ids), ("number_count", ids, 4), ("shard_index", ids, 4, 2, 0),
            ("add_n", [x, x]), ("mode", x), ("segment_pool", x, ids), ("repeat_interleave", x, 1),
            ("unique_consecutive", ids),
        ]

        def work(call):
            gate.wait()
            result = opframe.run(*call)
            return int(np.sum(result[0] if isinstance(result, tuple) else result))

        print(*ThreadPoolExecutor(8).map(work, calls))
    """
    assert output_of(start(code)) == "3 3 1 18 2 9 9 4"


@pytest.mark.parametrize("module", ["pydantic.main", "numba.core.types", "opframe.kernels.common"])
def test_ctrl_c_during_a_first_call_spoils_no_later_one(module):
    code = f"""
        import signal, sys

        class Interrupter:
            def find_spec(self, name, path, target=None):
                if name == {module!r}:
                    sys.meta_path.remove(self)
                    signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.meta_path.insert(0, Interrupter())
        try:
            opframe.run("bincount", [1, 1])
        except KeyboardInterrupt:
            print("interrupted", opframe.run("bincount", [1, 1]).tolist())
    """
    assert output_of(start(code)) == "interrupted [0, 2]"


def test_subnormals_are_kept_whatever_the_mode_of_the_thread_that_starts_the_pool():
    pytest.importorskip("torch")
    code = """
        import torch
        tiny = np.ones(2**22, np.uint32).view(np.float32)
        for flush in (True, False):
            assert torch.set_flush_denormal(flush)
            print(np.unique(opframe.run("add_n", [tiny, tiny]).view(np.uint32)), end=" ")
            print((tiny[:1] + tiny[:1]).view(np.uint32), end=" ")  # The caller's mode is as it was.
    """
    assert output_of(start(code, OPFRAME_NUM_THREADS=3)) == "[2] [0] [2] [2]"


def test_the_public_routes_serve_without_torchs_and_numbas_private_names(backend, tmp_path):
    torch = pytest.importorskip("torch")
    if backend.name == "cuda" and not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    code = f"""
        import torch, opframe.torch
        from opframe.backends.cpu import numba_internals
        from opframe.interop.torch.internals import TORCH
        print(type(TORCH).__name__, numba_internals.AVAILABLE)
        ids = torch.tensor([1, 1, 3], device={backend.name!r})
        for _ in range(3):
            x = torch.ones(2, device=ids.device, requires_grad=True)
            opframe.run("add_n", [x] * 5).sum().backward()
            counts = opframe.run("bincount", ids), torch.ops.opframe.number_count(ids, 2)
        traced = torch.compile(lambda i: opframe.run("number_count", i, 2), backend="aot_eager")
        print(*(y.tolist() for y in (x.grad, *counts, traced(ids))))
    """
    process = start(code, OPFRAME_PRIVATE_APIS=0, OPFRAME_REPLAY="always")
    assert output_of(process) == "Public False\n[5.0, 5.0] [0, 2, 0, 1] [0, 2] [0, 2]"
