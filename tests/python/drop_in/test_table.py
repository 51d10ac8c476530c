"""The drop-in library's exports, and its table of functions as a whole."""

import re
import shutil
import subprocess
from ctypes import c_char_p

import onnxruntime
import pytest

import falconet.ort
from c_interface import FUNCTIONS, SERVED, WITHOUT_STATUS, Failure, Interface

NOT_IMPLEMENTED = 9
LIBRARY = falconet.ort.library_path()


def test_each_function_that_is_not_served_says_so_with_its_name(ours):
    assert set(FUNCTIONS) > SERVED
    for name in set(FUNCTIONS) - SERVED - set(WITHOUT_STATUS):
        with pytest.raises(Failure, match=f"^Falconet: {name}: not implemented$") as failure:
            ours.call(name)
        assert failure.value.code == NOT_IMPLEMENTED


def test_those_without_a_status_give_null_and_log_their_name(python, capfd):
    program = (
        "from c_interface import *; import falconet.ort\n"
        "api = Interface(falconet.ort.library_path())\n"
        "assert not any(api.plain(name) for name in WITHOUT_STATUS)"
    )
    python("-c", program)
    assert re.findall(r"Falconet: (\w+): not implemented", capfd.readouterr().err) == WITHOUT_STATUS


def test_the_table_is_as_long_as_that_of_the_release_that_it_stands_for(ours):
    assert ours.release == falconet.ort.__version__ == onnxruntime.__version__
    assert len(FUNCTIONS) == 424  # Version 28.
    for index in range(len(FUNCTIONS), 429):
        with pytest.raises(Failure, match=f"index {index}: not implemented"):
            ours.call(index)


def test_a_later_version_is_refused(capfd):
    assert all(Interface(LIBRARY, version).table for version in (1, 26, 28, 32))
    assert not Interface(LIBRARY, 33).table
    assert "Falconet: the program asks for version 33" in capfd.readouterr().err


def test_no_function_crashes_on_null_arguments(ours):
    for name in sorted(SERVED - {"CreateStatus", "GetErrorMessage", "GetBuildInfoString"}):
        status = ours.plain(name, *[None] * 10)
        if name.startswith("SessionGet"):
            with pytest.raises(Failure, match=f"Falconet: {name}: argument . is null"):
                ours.check(status)


def test_the_build_says_that_it_is_falconet(ours):
    assert ours.plain("GetBuildInfoString", result=c_char_p).decode() == (
        falconet.ort.get_build_info()
    )


def test_it_exports_only_onnxruntimes_two_functions():
    listed = subprocess.check_output(["nm", "--dynamic", "--defined-only", LIBRARY], text=True)
    names = [name for _, kind, name in map(str.split, listed.splitlines()) if kind != "A"]
    assert names == ["OrtGetApiBase", "OrtSessionOptionsAppendExecutionProvider_CPU"]


CLIENT = """
#include <stdio.h>
struct Base { const char* (*const* (*table)(unsigned))(void); };
const struct Base* OrtGetApiBase(void);
int main(void) { puts(OrtGetApiBase()->table(17)[INDEX]()); }
"""


@pytest.mark.parametrize(
    ("release", "name"), [("1.28.2", "libonnxruntime.so"), ("1.17.1", "libonnxruntime.so.1")]
)
def test_a_program_that_was_linked_with_any_release_loads_it(tmp_path, release, name):
    def compile_c(source, *flags):
        subprocess.run(
            ["gcc", "-xc", "-", "-xnone", *flags], input=source.encode(), cwd=tmp_path, check=True
        )

    (tmp_path / "versions").write_text(f"VERS_{release} {{ global: OrtGetApiBase; }};")
    linking = f"-Wl,--version-script=versions,-soname,{name}"
    compile_c("void OrtGetApiBase(void) {}", "-shared", "-fPIC", linking, "-o", name)
    index = f"-DINDEX={FUNCTIONS.index('GetBuildInfoString')}"
    compile_c(CLIENT, index, name, "-Wl,-rpath,$ORIGIN", "-o", "client")

    def printed(**variables):
        return subprocess.check_output(tmp_path / "client", stderr=subprocess.STDOUT, env=variables)

    assert printed(LD_PRELOAD=LIBRARY).startswith(b"Falconet")
    shutil.copy(LIBRARY, tmp_path / name)
    assert printed().startswith(b"Falconet")
