import base64
import json
import shutil
import subprocess

import pytest

import decoders
import sample_models as samples
from sample_models import node, value

AWKWARD_NAME = b"</script><b>\x1b[31m\xff\xfe\xc2\x9b<!--&amp;"
AS_TEXT = r"</script><b>\x1b[31m\xff\xfe\x9b<!--&amp;"


@pytest.fixture
def awkward_model(tmp_path):
    """Its first node has a name that is markup, a terminal escape and invalid UTF-8."""
    model = samples.convolutional()
    model.graph.node[0].name = placeholder = "@" * len(AWKWARD_NAME)
    content = model.SerializeToString().replace(placeholder.encode(), AWKWARD_NAME)
    (tmp_path / "awkward.onnx").write_bytes(content)
    return "awkward.onnx"


def read_trace(path):
    return [event for event in json.loads(path.read_bytes())["traceEvents"] if event["ph"] == "X"]


def test_lists_layers_under_the_names_of_their_nodes(command, save):
    report = command("profile", save(samples.convolutional())).stdout
    (stem,) = (line for line in report.splitlines() if " stem " in line)
    assert "Conv+Relu" in stem
    assert "-> [1,16,20,20]" in stem
    assert "Measured roofline" in report


def test_a_prompt_and_a_reply_are_profiled_apart(command, save, tmp_path):
    counts = "--prompt", 20, "--generate", 7
    report = command("profile", save(decoders.genai()), *counts, "--trace", "t.json").stdout
    reading, writing = report.split(": prompt 20 on ")
    assert "(planning)" in reading
    assert " query_node x7 " in writing
    assert ": generate 7 after 20 on " in writing
    calls = read_trace(tmp_path / "t.json")
    assert [call["name"] for call in calls].count("query_node") == 7
    assert calls[0]["ts"] >= 0


def test_rates_follow_from_the_work_and_the_time(command, save, tmp_path):
    command("profile", save(samples.convolutional()), "--trace", "t.json")
    (stem,) = (
        event["args"] for event in read_trace(tmp_path / "t.json") if event["name"] == "stem"
    )
    assert stem["gmac_per_s"] * stem["ms"] * 1e6 == pytest.approx(16 * 20 * 20 * 3 * 9)
    assert stem["percent_of_roofline"] > 0


def test_the_trace_has_every_call_in_order_and_the_table_adds_them_up(command, save, tmp_path):
    report = command("profile", save(samples.loop(5)), "--trace", "t.json").stdout
    starts = [event["ts"] for event in read_trace(tmp_path / "t.json") if event["name"] == "tick"]
    assert len(starts) == 5
    assert starts == sorted(starts)
    assert "tick x5" in report


def test_a_model_with_nothing_to_compute_has_a_profile_too(command, save):
    model = samples.model([node("Shape", ["x"], "y")], [value("x", [2])], [value("y", [1], 7)])
    assert "a run takes" in command("profile", save(model), "--html", "p.html").stdout


def test_an_awkward_name_stays_text_in_the_terminal_and_in_json(command, awkward_model, tmp_path):
    # The command's fixture checks that whatever is printed is printable UTF-8.
    assert AS_TEXT in command("profile", awkward_model, "--trace", "t.json").stdout
    assert AS_TEXT in [event["name"] for event in read_trace(tmp_path / "t.json")]
    assert AS_TEXT in command("verify", awkward_model, "--tolerance", 0, status=1).stdout

    command("bench", awkward_model, "--loops", 1, "--json", "r.json")
    text = (tmp_path / "r.json").read_text("ascii")
    assert text.strip().isprintable()
    names = [
        each["name"] for layer in json.loads(text)["models"][0]["layers"] for each in layer["nodes"]
    ]
    assert AWKWARD_NAME.decode(errors="replace") in names
    assert r"</script><b>\x1b[31m" in command("compare", "r.json", "r.json").stdout


# Uses the page as a reader would, and leaves what it saw in the document.
PROBE = """<script>
const column = (index) => [...document.querySelectorAll("tbody tr")].map(
  (row) => row.cells[index].textContent);
const seen = { times: column(6), bold: document.querySelectorAll("b").length };
document.querySelector("[data-key=order]").click();
seen.names = column(1);
seen.bars = document.querySelectorAll("#timeline rect").length;
seen.circles = document.querySelectorAll("#roofline circle").length;
document.querySelector("#timeline rect:last-of-type").dispatchEvent(new Event("click"));
seen.chosen = document.querySelector(".chosen").cells[1].textContent;
seen.requests = performance.getEntriesByType("resource").length;
document.body.textContent = "SEEN" + btoa(JSON.stringify(seen)) + "SEEN";
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_works_in_a_browser(command, awkward_model, tmp_path):
    command("profile", awkward_model, "--html", "p.html", "--trace", "t.json")
    page = tmp_path / "p.html"
    page.write_text(page.read_text() + PROBE)
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",  # Its sandbox cannot start as root, as tests in a container run.
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'browser'}",
    ]
    dump = [*browser, "--dump-dom", page.as_uri()]
    document = subprocess.run(dump, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(base64.b64decode(document.split("SEEN")[1]))

    names = [event["name"] for event in read_trace(tmp_path / "t.json")]
    assert AS_TEXT in names
    assert seen["names"] == names
    assert seen["times"] == sorted(seen["times"], key=float, reverse=True)
    assert (seen["bars"], seen["chosen"]) == (len(names), names[-1])
    assert seen["circles"] >= 1
    assert (seen["bold"], seen["requests"]) == (0, 0)
