import pytest

from scripts.check_folder_order import violations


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
    ],
)
def test_only_includes_from_earlier_folders_pass(tmp_path, file, included, is_allowed):
    (tmp_path / "src").mkdir()
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{included}"\n')
    assert len(list(violations(tmp_path))) == (0 if is_allowed else 1)
