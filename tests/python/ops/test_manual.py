"""The manual says what the operator table says."""

import pytest

from bench.catalog import ROOT
from scripts import document_operators


@pytest.mark.skipif(not document_operators.LISTER.exists(), reason="the C++ tests are not built")
def test_the_page_on_operators_is_current():
    hint = "run `python scripts/document_operators.py > docs/operators.md`"
    assert (ROOT / "docs/operators.md").read_text() == document_operators.page(), hint
