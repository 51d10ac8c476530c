"""Rewrites the manual's tables and its chart from the records in bench/records/.

A page asks for a table with two comments, and all that lies between them is replaced:

    <!-- figures: TABLE... from RECORD... -->
    <!-- end of figures -->

A TABLE is named in tables.py. The table `summary` has a row for each of several races.
"""

import argparse
import os
import re
import statistics
from pathlib import Path

from bench import chart, tables
from bench.catalog import ROOT
from bench.engines import PEERS
from bench.record import Record, Row
from bench.tables import Column

RECORDS = ROOT / "bench/records"
CHART, CHART_RECORD = ROOT / "docs/speed.svg", "zen3-ten-1-thread"
MARKERS = re.compile(
    r"^(?P<start><!-- figures: (?P<tables>.+) from (?P<records>.+) -->)$"
    r"(?s:.*?)^(?P<end><!-- end of figures -->)$",
    re.MULTILINE,
)
_SUMMARY = [
    Column("Processor", "processor"),
    Column("Threads", "threads"),
    Column("Compared with the fastest of", "peers"),
    Column("Mean speedup", "mean", "{:.2f}x"),
    Column("Lowest", "lowest", "{:.2f}x"),
]


def _load(name: str) -> Record:
    return Record.load(RECORDS / f"{name}.json")


def _summary_row(race: Record) -> Row:
    speedups = [tables.speedup_over_best_peer(row) or 0 for row in race.tables["latency"]]
    return {
        "processor": race.processor,
        "threads": race.options["threads"],
        "peers": ", ".join(tables.TITLES[name] for name in PEERS if name in race.versions),
        "mean": statistics.geometric_mean(speedups),
        "lowest": min(speedups),
    }


def _figures(table_names: list[str], record_names: list[str], page: Path) -> list[str]:
    """The paragraphs between a pair of markers."""
    if table_names == ["summary"]:
        return [tables.markdown(_SUMMARY, [_summary_row(_load(name)) for name in record_names])]
    paragraphs = []
    for name in record_names:
        record = _load(name)
        link = os.path.relpath(RECORDS / f"{name}.json", page.parent)
        paragraphs += [tables.markdown(tables.COLUMNS[t], record.tables[t]) for t in table_names]
        paragraphs.append(f"<sub>[Measured]({link}) by {tables.provenance(record)}</sub>")
    return paragraphs


def _updated(page: Path) -> str:
    def fill(found: re.Match[str]) -> str:
        figures = _figures(found["tables"].split(), found["records"].split(), page)
        return "\n\n".join([found["start"], *figures, found["end"]])

    return MARKERS.sub(fill, page.read_text())


def expected_files() -> dict[Path, str]:
    """Each page and the chart, as the records make them."""
    pages = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    return {page: _updated(page) for page in pages} | {CHART: chart.draw(_load(CHART_RECORD))}


def main() -> None:
    argparse.ArgumentParser(
        prog="python -m bench.update_docs",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    ).parse_args()
    for path, text in expected_files().items():
        if path.read_text() != text:
            path.write_text(text)
            print(f"Updated {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
