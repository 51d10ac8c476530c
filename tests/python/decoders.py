"""Small random language models in the forms that exporters write, and ONNX Runtime's results."""

import json

import numpy as np
import onnxruntime
import tokenizers
from onnx import TensorProto, helper

import sample_models as samples
from sample_models import node, value

VOCABULARY = 50
WIDTH = 32
HEADS = 2
HEAD_SIZE = WIDTH // HEADS
POSITIONS = 600
WINDOW = 6
TAPS = 3
SHORT_LENGTH = 15
PARTS = "key", "value"
PASTS = [f"past_key_values.0.{part}" for part in PARTS]
PRESENTS = [f"present.0.{part}" for part in PARTS]
INT64 = TensorProto.INT64


def _weights():
    random = np.random.default_rng(0)
    shapes = {"embedding": (VOCABULARY, WIDTH), "places": (POSITIONS, WIDTH)}
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    shapes = {f"w_{name}": (WIDTH, WIDTH) for name in ("query", *PARTS)}
    shapes |= {"head": (WIDTH, VOCABULARY), "bias": (VOCABULARY,), "taps": (WIDTH, 1, TAPS)}
    weights |= {name: random.standard_normal(s, np.float32) / 3 for name, s in shapes.items()}
    angles = np.arange(POSITIONS)[:, None] * 0.5 ** np.arange(HEAD_SIZE // 2)
    return weights | {
        "cosines": np.float32(np.cos(angles)),
        "sines": np.float32(np.sin(angles)),
        "causal": np.triu(np.full((POSITIONS, POSITIONS), -1e9, np.float32), 1),
        "split": np.int64([0, 0, HEADS, HEAD_SIZE]),
        "join": np.int64([0, 0, WIDTH]),
        "zero": np.int64([0]),
        "one": np.int64([1]),
        "two": np.int64([2]),
        "minus_one": np.int64([-1]),
        "minus_two": np.int64([-2]),
        "hidden_key": np.float32(-np.inf),
        "end": np.int64([2**62]),
        "token_axis": np.int64(1),
        "short_length": np.int64(SHORT_LENGTH),
    }


def _projections(source):
    return [node("MatMul", [source, f"w_{name}"], name) for name in ("query", *PARTS)]


def _head(source="hidden"):
    return [
        node("MatMul", [source, "head"], "unbiased"),
        node("Add", ["unbiased", "bias"], "logits"),
    ]


def _assemble(nodes, inputs, head_size=HEAD_SIZE, more_outputs=(), logit_rows="sequence"):
    inputs = [
        value("input_ids", ["batch_size", "sequence"], INT64),
        value("attention_mask", ["batch_size", "total"], INT64),
        *(value(name, ["batch_size", HEADS, "past", head_size]) for name in PASTS),
        *inputs,
    ]
    outputs = [value("logits", ["batch_size", logit_rows, VOCABULARY])]
    outputs += [value(name, None) for name in (*PRESENTS, *more_outputs)]
    model = samples.model(nodes, inputs, outputs, _weights())
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def _mask_by_positions():
    """A key's index is taken for its position, so the model cannot be padded."""
    return [
        node("Shape", ["attention_mask"], "length", start=1),
        node("Slice", ["causal", "zero", "length", "one"], "edge"),
        node("Gather", ["edge", "position_ids"], "mask"),
    ]


def _mask_of_transformers():
    """The tokens follow the past's rows, and the mask hides any of those."""
    return [
        node("Shape", ["attention_mask"], "length", start=1),
        node("Shape", [PASTS[0]], "past_length", start=2, end=3),
        node("Slice", ["causal", "past_length", "length", "zero"], "rows"),
        node("Slice", ["rows", "zero", "length", "one"], "edge"),
        node("Cast", ["attention_mask"], "is_seen", to=TensorProto.BOOL),
        node("Where", ["is_seen", "edge", "hidden_key"], "mask"),
    ]


def _spelled_out_layer(*, has_past=True, is_causal=True, mask=_mask_by_positions):
    nodes = [
        node("Gather", ["embedding", "input_ids"], "words"),
        node("Gather", ["places", "position_ids"], "where"),
        node("Add", ["words", "where"], "x"),
        *_projections("x"),
    ]
    for name in "query", *PARTS:
        nodes.append(node("Reshape", [name, "split"], f"{name}_split"))
        nodes.append(node("Transpose", [f"{name}_split"], f"{name}_heads", perm=[0, 2, 1, 3]))
    for part, past, present in zip(PARTS, PASTS, PRESENTS, strict=True):
        nodes.append(node("Concat", [past] * has_past + [f"{part}_heads"], present, axis=2))
    return [
        *nodes,
        node("Transpose", [PRESENTS[0]], "columns", perm=[0, 1, 3, 2]),
        node("MatMul", ["query_heads", "columns"], "scores"),
        *mask(),
        node("Add", ["scores", "mask"], "masked"),
        node("Softmax", ["masked" if is_causal else "scores"], "shares"),
        node("MatMul", ["shares", PRESENTS[1]], "mixed"),
        node("Transpose", ["mixed"], "by_token", perm=[0, 2, 1, 3]),
        node("Reshape", ["by_token", "join"], "attended"),
        node("Add", ["x", "attended"], "hidden"),
    ]


def _fused_layer(sines="sines", **attributes):
    attention = helper.make_node(
        "GroupQueryAttention",
        ["query", *PARTS, *PASTS, "last", "total", "cosines", sines],
        ["attended", *PRESENTS],
        domain="com.microsoft",
        num_heads=HEADS,
        kv_num_heads=HEADS,
        do_rotary=1,
        scale=0.1,
        **attributes,
    )
    return [
        node("Gather", ["embedding", "input_ids"], "x"),
        *_projections("x"),
        node("ReduceSum", ["attention_mask", "one"], "count", keepdims=0),
        node("Sub", ["count", "one"], "wide_last"),
        node("Cast", ["wide_last"], "last", to=TensorProto.INT32),
        node("Shape", ["attention_mask"], "length", start=1),
        node("Cast", ["length"], "total", to=TensorProto.INT32),
        attention,
        node("Sin", ["attended"], "ripples"),  # Keeps greedy decoding from repeating one token.
        node("Add", ["x", "ripples"], "hidden"),
    ]


_POSITION_IDS = value("position_ids", ["batch_size", "sequence"], INT64)


def optimum():
    """Attention spelled out, with a cache that is concatenated."""
    return _assemble(_spelled_out_layer() + _head(), [_POSITION_IDS])


def masked():
    """The same, with a mask that allows padding."""
    return _assemble(_spelled_out_layer(mask=_mask_of_transformers) + _head(), [_POSITION_IDS])


def merged():
    """Optimum's two decoders under an If. That with a past was traced with one token."""

    def branch(prefix, **options):
        nodes = _spelled_out_layer(**options) + _head()
        own = {each.output[0] for each in nodes}
        for each in nodes:
            each.input[:] = [prefix + name if name in own else name for name in each.input]
            each.output[0] = each.name = prefix + each.output[0]
        outputs = [value(prefix + name, None) for name in ("logits", *PRESENTS)]
        return helper.make_graph(nodes, prefix, [], outputs)

    choice = helper.make_node(
        "If",
        ["use_cache_branch"],
        ["logits", *PRESENTS],
        then_branch=branch("later/", is_causal=False),
        else_branch=branch("first/", has_past=False),
    )
    return _assemble([choice], [_POSITION_IDS, value("use_cache_branch", [1], TensorProto.BOOL)])


def genai(**attributes):
    """GroupQueryAttention, with the head size left open as GenAI's builder leaves it."""
    return _assemble(_fused_layer(**attributes) + _head(), [], "kv_cache_dim")


def sliding():
    """GenAI's cache of a fixed capacity, which drops what has left the window."""
    return genai(local_window_size=WINDOW, sliding_window_cache=1)


def long_rope():
    """Takes other rotary tables for a long text, as GenAI's builder writes Phi's."""

    def branch(op_type):
        return helper.make_graph(
            [node(op_type, ["sines"], op_type)], op_type, [], [value(op_type, None)]
        )

    nodes = [
        node("Shape", ["attention_mask"], "mask_shape"),
        node("Gather", ["mask_shape", "token_axis"], "text_size"),
        node("Greater", ["text_size", "short_length"], "is_long"),
        node(
            "If", ["is_long"], "chosen", then_branch=branch("Neg"), else_branch=branch("Identity")
        ),
    ]
    return _assemble(nodes + _fused_layer("chosen") + _head(), [], "kv_cache_dim")


def pruned():
    """Gives logits for the last token alone, as GenAI's builder does with prune_lm_head."""
    last = node("Slice", ["hidden", "minus_one", "end", "one"], "last_hidden")
    return _assemble([*_fused_layer(), last, *_head("last_hidden")], [], logit_rows=1)


def hybrid():
    """Attention and then a causal convolution, whose state has a fixed size."""
    convolution = [
        node("Transpose", ["hidden"], "channels", perm=[0, 2, 1]),
        node("Concat", ["past.1.conv", "channels"], "padded", axis=2),
        node("Slice", ["padded", "minus_two", "end", "two"], "present.1.conv"),
        node("Conv", ["padded", "taps"], "filtered", group=WIDTH),
        node("Transpose", ["filtered"], "smooth", perm=[0, 2, 1]),
    ]
    state = value("past.1.conv", ["batch_size", WIDTH, TAPS - 1])
    nodes = _fused_layer() + convolution + _head("smooth")
    return _assemble(nodes, [state], "kv_cache_dim", ["present.1.conv"])


def save_folder(folder):
    """As an export leaves it. The word for token 7 is "w7", and 0 stands for any other word."""
    samples.save(optimum(), folder / "model.onnx")
    words = {f"w{token}": token for token in range(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(folder / "tokenizer.json")
    template = "{% for message in messages %}w1 {{ message.content }} {% endfor %}w2"
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    return folder


class Oracle:
    """ONNX Runtime, which reads the whole text each time and so needs no cache."""

    def __init__(self, model):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def logits(self, text):
        feeds = {
            "input_ids": np.int64([text]),
            "attention_mask": np.ones((1, len(text)), np.int64),
            "position_ids": np.arange(len(text))[None],
            "use_cache_branch": np.array([False]),
            "past.1.conv": np.zeros((1, WIDTH, TAPS - 1), np.float32),
        } | {name: np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32) for name in PASTS}
        wanted = {each.name: feeds[each.name] for each in self.session.get_inputs()}
        return self.session.run(["logits"], wanted)[0][0, -1]

    def reply(self, text, count):
        text = list(text)
        for _ in range(count):
            text.append(int(self.logits(text).argmax()))
        return text[-count:]
