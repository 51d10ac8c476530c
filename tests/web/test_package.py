"""The npm package, as a user installs it, in node."""

import gzip
import json
import shutil
import subprocess

import pytest

import decoders
import sample_models as samples
from bench.browser import APP
from bench.catalog import ROOT
from editing import parse
from web_package import MODULES

MOST_GZIPPED_BYTES = 1_200_000


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project")
    version = json.loads((APP / "package.json").read_bytes())["version"]
    (folder / "package.json").write_text('{"type": "module"}')
    install = ["npm", "install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier"]
    subprocess.run([*install, ROOT / f"dist/falconet-{version}.tgz"], cwd=folder, check=True)
    return folder


def run_in_node(script, project):
    shutil.copy(ROOT / "tests/web" / script, project)
    subprocess.run(["node", script], cwd=project, check=True, timeout=120)


def test_the_interface(project):
    decoder, prompt = decoders.genai(), [3, 14, 15, 9, 26]
    adder = "g (float[2] x, float[2] past) => (float[2] y, float[2] present)"
    models = {
        "adder": parse(adder + "{ present = Add (x, past) y = Neg (present) }"),
        "decoder": decoder,
        "loop": samples.loop(samples.ENDLESS),
    }
    for name, model in models.items():
        samples.save(model, project / f"{name}.onnx")
    chat = {"prompt": prompt, "reply": decoders.Oracle(decoder).reply(prompt, 5)}
    (project / "chat.json").write_text(json.dumps(chat))
    run_in_node("interface.test.js", project)


def test_it_makes_do_with_the_memory_that_a_phone_grants(project):
    samples.save(samples.unary("Neg", [2]), project / "negate.onnx")
    run_in_node("small_memory.test.js", project)


def test_the_manuals_program_has_the_right_types(project):
    page = (ROOT / "docs/web.md").read_text()
    blocks = [block.split("```")[0] for block in page.split("```ts\n")[1:]]
    assert blocks
    (project / "manual.ts").write_text("".join(blocks))
    options = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022"]
    subprocess.run(["tsc", *options, "manual.ts"], cwd=project, check=True)


@pytest.mark.parametrize("module", MODULES)
def test_a_module_is_small(module):
    files = list(APP.glob(f"src/falconet-{module.removeprefix('wasm_')}.*"))
    assert {file.suffix for file in files} == {".js", ".wasm"}
    assert sum(len(gzip.compress(file.read_bytes())) for file in files) <= MOST_GZIPPED_BYTES
