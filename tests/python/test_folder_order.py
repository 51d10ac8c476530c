"""The check of the layering, on source trees of one line."""

import pytest

from scripts.check_folder_order import violations


def count_violations(root, file, line):
    (root / file).parent.mkdir(parents=True, exist_ok=True)
    (root / file).write_text(f"{line}\n")
    return len(list(violations(root)))


@pytest.mark.parametrize(
    ("file", "included", "is_allowed"),
    [
        ("src/passes/a.cpp", "ir/program.h", True),
        ("src/passes/a.cpp", "backends/backend.h", True),
        ("src/passes/a.cpp", "backends/cpu/backend.h", False),
        ("src/core/platform/a.h", "graph/graph.h", False),
        ("src/core/a.h", "../graph/graph.h", False),
        ("include/falconet/a.h", "core/fail.h", False),
        ("src/unplaced/a.h", "core/fail.h", False),
        ("src/tools/commands/a.cpp", "tools/measure/record.h", True),
        ("src/tools/remote/a.cpp", "tools/commands/commands.h", False),
        ("src/tools/runner/a.cpp", "tools/measure/record.h", False),
        ("src/runtime/a.cpp", "tools/console/text.h", False),
        ("src/tools/loose.cpp", "core/fail.h", False),
        ("src/tools/unplaced/a.cpp", "core/fail.h", False),
    ],
)
def test_only_includes_from_earlier_folders_pass(tmp_path, file, included, is_allowed):
    assert count_violations(tmp_path, file, f'#include "{included}"') == (0 if is_allowed else 1)


@pytest.mark.parametrize(
    "line",
    [
        "#include <unistd.h>",
        "#include <sys/mman.h>",
        "#include <windows.h>",
        "#include <csignal>",
        "#include <never_heard_of.h>",
        '#include "unistd.h"',
        '#include "core/platform/calls_posix.h"',
        'const char* home = std::getenv("HOME");',
        "return ::getpid();",
        "pthread_setname_np(thread, name);",
    ],
)
@pytest.mark.parametrize(
    ("file", "is_allowed"),
    [
        ("src/core/platform/a_linux.cpp", True),
        ("src/tools/platform/a_windows.cpp", True),
        ("python/native/platform/a_posix.cpp", True),
        ("src/core/platform/a.h", False),
        ("src/core/a_linux.cpp", False),
        ("src/tools/measure/a.cpp", False),
        ("cli/a.cpp", False),
        ("java/native/a.cpp", False),
    ],
)
def test_only_a_systems_own_file_may_call_it(tmp_path, line, file, is_allowed):
    assert count_violations(tmp_path, file, line) == (0 if is_allowed else 1)


@pytest.mark.parametrize("path", ["/proc/self/exe", "/sys/class/thermal", "libvulkan.so.1"])
@pytest.mark.parametrize(
    ("file", "is_allowed"), [("src/tools/platform/a.h", True), ("src/tools/remote/a.h", False)]
)
def test_a_systems_paths_stay_in_platform_folders(tmp_path, path, file, is_allowed):
    assert count_violations(tmp_path, file, f'open("{path}");') == (0 if is_allowed else 1)


@pytest.mark.parametrize("file", ["src/core/a.cpp", "src/core/platform/a_posix.cpp"])
@pytest.mark.parametrize("line", ["#ifdef __linux__", "#if defined(_WIN32)"])
def test_no_file_asks_which_system_it_is_on(tmp_path, file, line):
    assert count_violations(tmp_path, file, line) == 1


@pytest.mark.parametrize(
    "line",
    [
        "#include <vector>",
        "#include <cstdlib>",
        "#include <fmt/format.h>",
        "#include <arm_neon.h>",
        "#if defined(__aarch64__)",
        "// Unlike getenv(), this never reads /proc.",
        "return machine.system();",
        "platform::after_fork(child);",
        'fail("/system_prompt is no input");',
    ],
)
def test_portable_code_passes_anywhere(tmp_path, line):
    assert count_violations(tmp_path, "src/runtime/a.cpp", line) == 0
