"""Downloads a trained ResNet-18, and writes it as ONNX with its class names."""

import json
import sys
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

WEIGHTS_REPOSITORY = "timm/resnet18.a1_in1k"
LABELS_REPOSITORY = "microsoft/resnet-50"


class ResNet18:
    """Builds the graph. Each node and its output are named after the checkpoint's layer."""

    def __init__(self, weights: dict[str, NDArray[Any]]) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []

    def build(self) -> onnx.ModelProto:
        x = self._add("Relu", "act1", [self._convolve("image", "conv1", "bn1", stride=2)])
        x = self._add("MaxPool", "maxpool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in range(1, 5):
            x = self._block(x, f"layer{stage}.0", stride=1 if stage == 1 else 2)
            x = self._block(x, f"layer{stage}.1", stride=1)
        x = self._add("Flatten", "flatten", [self._add("GlobalAveragePool", "global_pool", [x])])
        self._add("Gemm", "logits", [x, "fc.weight", "fc.bias"], transB=1)

        used = {name for node in self._nodes for name in node.input}
        graph = helper.make_graph(
            self._nodes,
            "resnet18",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(w, name) for name, w in self._weights.items() if name in used],
        )
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])

    def _add(self, op_type: str, name: str, inputs: list[str], **attributes: Any) -> str:
        self._nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def _convolve(self, x: str, layer: str, norm: str, stride: int) -> str:
        weight = f"{layer}.weight"
        pads = [self._weights[weight].shape[-1] // 2] * 4
        x = self._add("Conv", layer, [x, weight], strides=[stride] * 2, pads=pads)
        statistics = [
            f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var")
        ]
        return self._add("BatchNormalization", norm, [x, *statistics])

    def _block(self, x: str, block: str, stride: int) -> str:
        y = self._convolve(x, f"{block}.conv1", f"{block}.bn1", stride)
        y = self._add("Relu", f"{block}.act1", [y])
        y = self._convolve(y, f"{block}.conv2", f"{block}.bn2", stride=1)
        if stride > 1:
            x = self._convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        return self._add("Relu", f"{block}.act2", [self._add("Add", f"{block}.add", [x, y])])


def main(model_path: Path, labels_path: Path) -> None:
    weights = load_file(hf_hub_download(WEIGHTS_REPOSITORY, "model.safetensors"))
    configuration = json.loads(Path(hf_hub_download(LABELS_REPOSITORY, "config.json")).read_bytes())
    names = configuration["id2label"]
    labels_path.write_text(
        "".join(f"{names[str(index)]}\n" for index in range(len(names))), "utf-8"
    )
    unfinished = model_path.with_suffix(".part")
    unfinished.write_bytes(ResNet18(weights).build().SerializeToString())
    unfinished.replace(model_path)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
