"""Sizes that a model computes from an input with one integer, such as a decoder's offset."""

import numpy as np
import onnx
import pytest

import falconet
from single_node import assert_same, random

CACHE = random(8, 4)


def session_of(body):
    text = f"""
        <ir_version: 8, opset_import: ["" : 17]>
        windows (float[8, 4] cache, int64[1] offset) => (float[?, ?] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] four = {{4}}>
        {{ {body} }}
    """
    return falconet.Session(onnx.parser.parse_model(text).SerializeToString())


def plans_after(session, offsets, expected):
    for offset in offsets:
        result = session.run({"cache": CACHE, "offset": np.array([offset])})["y"]
        assert_same(result, expected(offset))
    return session.report().plans_made


@pytest.mark.parametrize("prepares", [False, True])
def test_each_offset_takes_one_plan_however_many_slices_follow_from_it(prepares):
    session = session_of("""
        end = Add(offset, one)
        row = Slice(cache, offset, end)
        last = Add(one, offset)
        seen = Slice(cache, zero, last)
        y = Add(seen, row)
    """)
    if prepares:
        session.prepare()
    assert plans_after(session, [0, 3, 5, 3], lambda at: CACHE[: at + 1] + CACHE[at]) == 3


def test_offsets_that_give_the_same_size_share_their_plans():
    session = session_of("""
        end = Div(offset, four)
        y = Slice(cache, zero, end)
    """)
    assert plans_after(session, [4, 5, 6, 7], lambda _: CACHE[:1]) == 2


def test_layers_before_the_size_are_planned_once():
    session = session_of("""
        columns = Transpose(cache)
        products = MatMul(cache, columns)
        end = Add(offset, one)
        y = Slice(products, zero, end)
    """)
    assert plans_after(session, [0, 1, 2], lambda at: (CACHE @ CACHE.T)[: at + 1]) == 1 + 3


def test_a_graph_that_needs_stages_anyway_keeps_the_offset_as_data():
    session = session_of("""
        end = Add(offset, one)
        row = Slice(cache, offset, end)
        places = NonZero(row)
        shifted = Add(places, offset)
        y = Cast<to = 1>(shifted)
    """)
    places = np.float32(np.nonzero(CACHE[:1]))
    assert plans_after(session, [0, 1, 2], lambda at: places + at) == 1 + 3 + 1
