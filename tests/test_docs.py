"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from opframe.registry import declaration

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.mark.filterwarnings("ignore:.*skipped")
@pytest.mark.parametrize("page", ["README.md", "docs/calling.md", "docs/writing-ops.md"])
def test_python_blocks_run_in_order(page, scratch_registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in blocks(page, "cuda"):
        Path(re.search(r"void (\w+)", source)[1] + ".cu").write_text(source)
    namespace = {"__name__": "notebook"}
    for source in blocks(page, "python"):
        exec(compile(source, f"<{page}>", "exec"), namespace)
    assert "opframe" in namespace


def test_the_transforms_page_runs(scratch_registry):
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    exec("".join(blocks("docs/transforms.md", "python")), {})


def test_the_page_on_accelerating_torch_runs(scratch_registry, capsys):
    pytest.importorskip("torch", minversion="2.10")
    exec("\n".join(blocks("docs/accelerate.md", "python")), {})
    assert f"```\n{capsys.readouterr().out}```" in (ROOT / "docs/accelerate.md").read_text()


def test_the_registry_page_has_a_valid_example_and_every_key():
    (example,) = blocks("docs/registry.md", "yaml")
    assert list(declaration.parse_registry(example.encode(), "example")) == ["scale"]
    text = (ROOT / "docs/registry.md").read_text()
    for model in (declaration.Entry, declaration.Input, declaration.Attribute):
        assert [key for key in model.model_fields if not re.search(f"`{key}[`:]", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
