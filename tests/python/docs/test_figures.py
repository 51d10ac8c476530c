"""The manual's figures are those of the records in bench/records/."""

import json

from bench import tables, update_docs
from bench.record import Record, argument_parser

RECORDS = sorted(update_docs.RECORDS.glob("*.json"))


def test_the_pages_and_the_chart_match_their_records():
    expected = update_docs.expected_files()
    stale = [path.name for path, text in expected.items() if path.read_text() != text]
    assert stale == [], "run `python -m bench.update_docs`"


def test_every_record_is_shown_and_no_table_twice():
    pages = "".join(path.read_text() for path in update_docs.expected_files())
    markers = list(update_docs.MARKERS.finditer(pages))
    assert len(markers) == pages.count("<!-- figures") == pages.count("<!-- end of figures")
    shown = [
        (record, table)
        for marker in markers
        for record in marker["records"].split()
        for table in marker["tables"].split()
    ]
    assert len(shown) == len(set(shown))
    assert {record for record, _ in shown} == {path.stem for path in RECORDS}


def test_a_record_has_its_command_but_no_path(tmp_path):
    parser = argument_parser("bench/race", None)
    parser.add_argument("--models", nargs="+", default=["ten"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cold", action="store_true")
    path = tmp_path / "record.json"
    arguments = parser.parse_args(["--json", str(path), "--models", "a", "b", "--cold"])
    record = Record.start(parser, arguments, ["numpy"])
    record.add("latency", {"model": "a", "falconet": [1.23456, 20.0]})
    record.save(path)

    assert record.command.endswith("bench/race --models a b --cold")
    assert list(record.versions) == ["falconet", "numpy"]
    assert str(tmp_path) not in path.read_text()
    assert json.loads(path.read_text())["tables"]["latency"][0]["falconet"] == [1.235, 20.0]
    assert Record.load(path) == record


def test_a_race_is_judged_round_by_round_against_the_fastest_peer_that_ran():
    rows = [
        {"model": "a", "onnxruntime": [9, 9, 9], "mnn": [2, 4, 12], "falconet": [1, 4, 6]},
        {"model": "b", "onnxruntime": [8, 8, 8], "mnn": "cannot run", "falconet": [1, 1, 1]},
    ]
    assert tables.markdown(tables.COLUMNS["first_result"], rows).splitlines()[2:] == [
        "| a | 9 | 4 | 4 | 2.00x |",
        "| b | 8 | cannot run | 1 | 8.00x |",
        "| Geometric mean |  |  |  | 4.00x |",
    ]
