"""Merge saved runs and draw their tables and charts again."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from .charts import save_chart
from .results import Run, merge
from .tables import details, headline

DOCS = Path(__file__).parents[1] / "docs"
DEFAULT_OUT = Path("benchmark-results")

# The README's chart: few enough to take in at a glance, and not only those that flatter us.
HEADLINE = [
    *(f"topk/{case}" for case in ("vocab", "one-vocab", "experts", "large-k")),
    *("kthvalue/one-row", "kthvalue/rows-1k", "median/rows-16", "quantile/one-row"),
    *(f"unique/{case}" for case in ("1k-values", "zipf-inverse", "distinct")),
    *("index_add/graph-zipf", "index_add/embedding-zipf", "masked_select/half", "nonzero/sparse"),
    *("bincount/uint8", "bincount/zipf-50k", "bincount/small", "mode/rows-1k"),
    *("moe_gate/prefill", "moe_route/32768x8-of-256", "add_n/8-f32"),
]


def write_report(run: Run, folder: Path) -> None:
    parts = [headline(run)] * (run.suite == "table") + [details(run)]
    (folder / f"{run.name}.md").write_text("\n".join(parts), encoding="utf-8")
    save_chart(run, folder / f"{run.name}.png")


def replace_section(page: Path, run: Run, body: str) -> None:
    """Replace the text between the run's two markers."""
    text, found = re.subn(
        f"(<!-- {run.name} -->\n).*?(<!-- end -->)",
        lambda section: section[1] + body + "\n" + section[2],
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    if not found:
        raise ValueError(f"{page} has no section marked <!-- {run.name} -->")
    page.write_text(text, encoding="utf-8")


def update_docs(run: Run, docs: Path) -> None:
    """Replace the sections and charts of the run's backend and suite, and no others."""
    replace_section(docs / "benchmark-tables.md", run, details(run))
    if run.suite == "table":
        replace_section(docs / "benchmark.md", run, headline(run))
    save_chart(run, docs / "charts" / f"{run.name}.png")
    if run.name == "cuda-table":
        rows = [row for name in HEADLINE for row in run.rows if row.name == name]
        save_chart(run.model_copy(update={"rows": rows}), docs / "charts" / "headline.png")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="saved JSON files, oldest first")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--out", type=Path, default=DEFAULT_OUT, metavar="DIR")
    where.add_argument("--docs", action="store_true", help="refresh their parts of docs/ instead")
    options = parser.parse_args(argv)
    try:
        for run in merge([Run.model_validate_json(file.read_bytes()) for file in options.files]):
            if options.docs:
                update_docs(run, DOCS)
            else:
                options.out.mkdir(parents=True, exist_ok=True)
                run.save(options.out)
                write_report(run, options.out)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
