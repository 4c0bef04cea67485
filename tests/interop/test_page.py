import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "frameworks.md"


def run_blocks(language, **names):
    blocks = re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("".join(blocks), names)
    return names


def test_the_pages_code_runs():
    pytest.importorskip("torch")
    run_blocks("python")


def test_the_pages_graph_code_runs(cuda):
    import cupy

    import opframe
    from tests.interop.support import torch_with_gpu

    torch = torch_with_gpu()
    ids, x = torch.zeros(3, dtype=torch.int64, device="cuda"), cupy.array([4, 4, 1])
    names = run_blocks("py", torch=torch, cupy=cupy, opframe=opframe, ids=ids, new_ids=ids + 2, x=x)
    names["graph"].launch()
    assert (names["counts"][2].item(), names["values"].item()) == (3, 4)
