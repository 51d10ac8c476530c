"""The benchmark of single operators keeps up with the operator table."""

import re

from onnxruntime.capi._pybind_state import get_all_opkernel_def

from bench.catalog import ROOT
from bench.operator_sweep import cases

CASES = [case for kind in cases.KINDS for case in kind()]


def test_each_case_has_its_own_name():
    assert len({str(case) for case in CASES}) == len(CASES)


def test_every_standard_operator_that_both_engines_run_has_a_case():
    page = (ROOT / "docs/operators.md").read_text()
    supported = set(re.findall(r"^\| (\w+) \| \d", page.split("## ONNX Runtime's own")[0], re.M))
    swept = {each.kind for case in CASES for each in case.operators() if not each.domain}
    theirs = {kernel.op_name for kernel in get_all_opkernel_def() if not kernel.domain}
    assert len(supported) > 200
    assert (supported & theirs) - swept == set()
