"""Opening TFLite files: signatures, open sizes, sparse weights, and what is refused."""

import itertools
import pickle

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import falconet
import sample_models as samples
from single_node import assert_same, random
from tflite_files import (
    SAME,
    Graph,
    Tensor,
    assert_matches_litert,
    i32,
    model_of,
    options,
    pack,
    quantized,
    run_falconet,
    run_litert,
    single,
    table,
    two_signatures,
    write,
)

CONV = options("Conv2D", padding=SAME, strideH=1, strideW=1)


def refusal(content, code):
    with pytest.raises(falconet.Error) as caught:
        falconet.Model(content)
    assert caught.value.code == code
    return str(caught.value)


def convolution(channels=8):
    return single(
        "CONV_2D", random(1, 5, 5, 8), random(channels, 3, 3, 8), random(channels), options=CONV
    )


def test_the_format_is_told_by_content_and_large_weights_come_from_the_file(tmp_path):
    graph = convolution(1024)
    (tmp_path / "misnamed.onnx").write_bytes(write(graph))
    (expected,), _ = run_litert(write(graph), graph.feeds)
    assert_same(run_falconet(tmp_path / "misnamed.onnx", graph.feeds)[0], expected)


def test_weights_may_follow_the_flatbuffer_as_in_a_file_of_over_2_gb(tmp_path):
    graph = convolution(1024)
    model, tail, start = model_of(graph), b"", 4096
    for buffer in model.buffers[1:]:
        buffer.offset, buffer.size = start + len(tail), len(buffer.data)
        tail, buffer.data = tail + buffer.data.tobytes(), None
    content = pack(model).ljust(start, b"\0") + tail
    (tmp_path / "model.tflite").write_bytes(content)
    (expected,), _ = run_litert(write(graph), graph.feeds)
    for source in (content, tmp_path / "model.tflite"):
        assert_same(run_falconet(source, graph.feeds)[0], expected)
    assert "truncated" in refusal(content[:-1], "invalid_model")


def test_a_buffer_may_be_longer_than_its_tensor():
    padded = Tensor(random(4), fields={"shape": [3]})
    assert_matches_litert(single("ADD", random(3), padded, options=options("Add")))


def test_a_signature_names_the_inputs_and_outputs_and_chooses_the_graph():
    x = random(3)
    main = falconet.Model(two_signatures())
    assert (main.metadata.graph_name, main.metadata.properties) == (
        "serve",
        {"signatures": "negate, serve"},
    )
    assert_same(falconet.Session(main).run({"x": x})["y"], np.exp(x))
    other = pickle.loads(pickle.dumps(falconet.Model(two_signatures(), signature="negate")))
    assert_same(falconet.Session(other).run({"x": x})["x"], -x)


def test_an_unknown_signature_is_refused_with_those_that_exist():
    with pytest.raises(falconet.Error, match='no signature "train"; the file has negate, serve'):
        falconet.Model(two_signatures(), signature="train")
    with pytest.raises(falconet.Error, match="only TFLite files"):
        falconet.Model(samples.convolutional().SerializeToString(), signature="train")


def test_the_quantization_of_an_input_is_among_the_properties():
    x = Tensor(np.zeros(3, np.int8), scale=0.25, zero_point=-7, name="pixels")
    properties = falconet.Model(write(single("RELU", x))).metadata.properties
    assert (properties["pixels.scale"], properties["pixels.zero_point"]) == ("0.25", "-7")


def test_tensors_may_share_a_name_and_an_output_may_be_anything():
    graph = Graph(Tensor(random(3), name="same"), Tensor(-random(3), name="same"))
    total = graph.add("MAXIMUM", *graph.inputs, outputs=[Tensor(name="same")])
    assert_matches_litert(graph.giving(total, total, graph.inputs[1], Tensor(i32(1, 2))))


def test_the_batch_may_change_from_run_to_run():
    graph = Graph(Tensor(random(1, 5, 5, 8), fields={"shapeSignature": [-1, 5, 5, 8]}))
    image = graph.add("CONV_2D", *graph.inputs, random(4, 3, 3, 8), random(4), options=CONV)
    shape = graph.add("SHAPE", image, options=options("Shape", outType=2), outputs=[np.int32])
    first = options("StridedSlice", shrinkAxisMask=1)
    batch = graph.add("STRIDED_SLICE", shape, i32([0]), i32([1]), i32([1]), options=first)
    target = graph.add("PACK", batch, i32(100), options=options("Pack", valuesCount=2))
    graph.add("RESHAPE", image, target)
    session = falconet.Session(write(graph))
    assert session.inputs[0].shape == (None, 5, 5, 8)
    for x in (random(3, 5, 5, 8), random(1, 5, 5, 8)):
        (expected,), _ = run_litert(write(graph), [x])
        assert_same(*session.run({"t0": x}).values(), expected)


def sparse(dense, block):
    """Rows of blocks in compressed form, as TensorFlow's converter writes them."""
    rows, columns = np.array(dense.shape) // block
    blocks = dense.reshape(rows, block[0], columns, block[1]).transpose(0, 2, 1, 3)
    kept = blocks.any((2, 3))
    compressed = table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Uint16Vector,
        arraySegments=table("Uint16Vector", values=[0, *kept.sum(1).cumsum()]),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=table("Uint8Vector", values=list(np.nonzero(kept)[1])),
    )
    blocked = [axis for axis in (0, 1) if block[axis] > 1]
    sizes = [rows, *(block[axis] for axis in blocked)]
    first, *inner = (table("DimensionMetadata", denseSize=size) for size in sizes)
    sparsity = table(
        "SparsityParameters",
        traversalOrder=list(range(2 + len(blocked))),
        blockMap=blocked,
        dimMetadata=[first, compressed, *inner],
    )
    return Tensor(blocks[kept].ravel(), fields={"shape": dense.shape, "sparsity": sparsity})


def densified(block=(1, 1), dtype=np.float32):
    dense = (random(6, 16) * (random(6, 16) > 1)).astype(dtype)
    return single("DENSIFY", sparse(dense, block), fed=()), dense


@pytest.mark.parametrize("block", [(1, 1), (1, 4), (3, 2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_sparse_weights_become_dense(block, dtype):
    graph, dense = densified(block, dtype)
    assert_matches_litert(graph)
    assert_same(run_falconet(write(graph), [])[0], dense)


def test_every_missing_operator_is_listed_when_the_file_is_opened():
    graph = Graph(Tensor(random(3)))
    y = graph.inputs[0]
    for kind in ("FlexErf", "edgetpu-custom-op", "RELU"):
        y = graph.add(kind, y, options=b"\1")
    for kind in ("SVDF", "TANH", 4000):
        y = graph.add(kind, y)
    graph.add("HASHTABLE_FIND", y, outputs=[Tensor(name="words", fields={"type": 5})])
    text = refusal(write(graph), "unsupported")
    for name in (
        "FlexErf",
        "edgetpu-custom-op",
        "custom.RELU",
        "SVDF",
        "BUILTIN_4000",
        "HASHTABLE_FIND",
    ):
        assert f"{name} is not supported" in text
    assert 'tensor "words": the element type string' in text
    assert "TANH" not in text


def test_arithmetic_on_complex_numbers_is_refused():
    graph = Graph(Tensor(random(4, 8)))
    spectrum = graph.add("RFFT2D", *graph.inputs, i32(4, 8), outputs=[np.complex64])
    assert "complex64" in refusal(write(graph), "unsupported")
    graph.add("REAL", graph.add("MUL", spectrum, spectrum), outputs=[np.float32])
    assert "complex64" in refusal(write(graph), "unsupported")


def test_results_in_four_bits_and_sums_in_int32_are_refused():
    nibbles = Tensor(None, np.int8, 1.0, fields={"type": schema.TensorType.INT4})
    rounding = single("QUANTIZE", random(4), outputs=[nibbles])
    assert "four bits" in refusal(write(rounding), "unsupported")
    sides = quantized(random(2, 3)), quantized(random(3, 2))
    matmul = single("BATCH_MATMUL", *sides, options=options("BatchMatMul"), outputs=[np.int32])
    assert "sums in int32" in refusal(write(matmul), "unsupported")


def test_an_option_from_a_newer_schema_is_not_ignored():
    dense = options("FullyConnected", quantSpec=[1])
    graph = single("FULLY_CONNECTED", random(1, 4), random(3, 4), None, options=dense)
    with pytest.raises(falconet.Error, match="option 5"):
        run_falconet(write(graph), graph.feeds)


@pytest.mark.parametrize(
    ("place", "fields", "cause"),
    [
        (
            lambda model: model.subgraphs[0].operators[0],
            {"inputs": [0, 1, 9]},
            "no tensor number 9",
        ),
        (lambda model: model.subgraphs[0].operators[0], {"inputs": [3, 1, 2]}, "nothing computes"),
        (lambda model: model.subgraphs[0].operators[0], {"outputs": [0]}, "defined twice"),
        (lambda model: model.subgraphs[0].operators[0], {"opcodeIndex": 1}, "no operator number"),
        (lambda model: model.subgraphs[0].tensors[2], {"shape": [9]}, "holds 32 bytes"),
        (lambda model: model.subgraphs[0].tensors[2], {"shape": [-8]}, "negative"),
        (lambda model: model.subgraphs[0].tensors[2], {"buffer": 7}, "no buffer number 7"),
        (lambda model: model, {"subgraphs": []}, "no subgraph"),
    ],
)
def test_an_inconsistent_file_is_refused_with_its_cause(place, fields, cause):
    model = model_of(convolution())
    vars(place(model)).update(fields)
    assert cause in refusal(pack(model), "invalid_model")


def test_subgraphs_that_call_each_other_meet_the_limits():
    def calling(subgraph, times):
        graph = Graph(Tensor(random(1)))
        call = options("StableHLOComposite", decompositionSubgraphIndex=subgraph)
        y = graph.inputs[0]
        for _ in range(times):
            y = graph.add("STABLEHLO_COMPOSITE", y, options=call)
        return graph

    assert "nesting" in refusal(write(calling(0, 1)), "past_limit")
    levels = [calling(level + 1, 8) for level in range(20)]
    assert "nodes" in refusal(write(*levels, single("NEG", random(1))), "past_limit")


def test_lists_that_are_used_many_times_meet_the_limits():
    rows = 50_000
    embeddings = Tensor(np.ones((rows, 1), np.int8), scale=np.ones(rows))
    graph = Graph(Tensor(i32([0])))
    for _ in range(500):
        graph.add("EMBEDDING_LOOKUP", *graph.inputs, embeddings, outputs=[np.float32])
    assert "nodes" in refusal(write(graph), "past_limit")

    graph = Graph(Tensor(random(1), fields={"shape": [1] * 1000}))
    assert "nodes" in refusal(write(graph.giving(*graph.inputs * 5000)), "past_limit")


def test_a_small_sparse_tensor_cannot_ask_for_any_amount_of_memory():
    graph, _ = densified()
    model = model_of(graph)
    model.subgraphs[0].tensors[0].shape = [2**20, 2**20]
    assert "tensor_bytes" in refusal(pack(model), "past_limit")


@pytest.mark.parametrize(
    "graph",
    [densified((3, 2))[0], single("RELU", quantized(random(4))), convolution(1)],
    ids=["sparse", "quantized", "convolution"],
)
def test_no_cut_and_no_changed_byte_does_harm(graph):
    content = write(graph)
    cuts = (content[:length] for length in range(len(content)))
    changes = (
        content[:place] + bytes([content[place] ^ bits]) + content[place + 1 :]
        for place, bits in itertools.product(range(len(content)), (0x01, 0x84))
    )
    codes = set()
    for damaged in itertools.chain(cuts, changes):
        try:
            session = falconet.Session(damaged, threads=1)
            session.run(
                {each.name: x for each, x in zip(session.inputs, graph.feeds, strict=False)}
            )
        except falconet.Error as error:
            codes.add(error.code)
    assert "invalid_model" in codes
    assert "internal" not in codes
