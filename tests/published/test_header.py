"""The drop-in library's table, against ONNX Runtime's own header."""

import subprocess
from pathlib import Path

from c_interface import FUNCTIONS, SERVED, WITHOUT_STATUS

PROLOGUE = """
#include <cstddef>
#include <type_traits>
#include <onnxruntime_c_api.h>

template <typename Result, typename... Arguments>
Result result_of(Result (*)(Arguments...));
#define GIVES_STATUS(name) std::is_same_v<decltype(result_of(OrtApi::name)), OrtStatus*>
"""


def test_every_function_is_at_the_headers_offset_and_gives_its_kind_of_result(run, tmp_path):
    run("python", Path(__file__).with_name("fetch_header.py"), tmp_path)
    (header,) = tmp_path.glob("include/**/onnxruntime_c_api.h")
    # The table goes on to later versions than this header has, but none of those is served.
    names = FUNCTIONS[: FUNCTIONS.index("GetTensorElementTypeAndShapeDataReference") + 1]
    assert set(names) >= SERVED
    checks = [f"sizeof(OrtApi) == {len(names)} * sizeof(void*)"]
    checks += [f"offsetof(OrtApi, {name}) == {i} * sizeof(void*)" for i, name in enumerate(names)]
    checks += [
        f"GIVES_STATUS({name}) == {int(name not in WITHOUT_STATUS)}"
        for name in names
        if name not in SERVED
    ]
    source = PROLOGUE + "".join(f"static_assert({check});\n" for check in checks)
    compiler = ["g++", "-std=c++20", "-fsyntax-only", f"-I{header.parent}", "-xc++", "-"]
    subprocess.run(compiler, input=source, text=True, check=True)
