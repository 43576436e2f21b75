"""Writes a Llama as an ONNX file, in the nodes that ONNX Runtime's model builder uses for int4."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from llama import BLOCK, Int4Matrix, Llama
from networks import EPSILON, Array
from onnx import TensorProto, helper
from onnx_network import OnnxBuilder

MICROSOFT = "com.microsoft"


def write_onnx(llama: Llama, file: Path) -> None:
    sizes = llama.sizes
    net = OnnxBuilder()
    port = helper.make_tensor_value_info

    def several(kind: str, inputs: list[str], outputs: list[str], **attributes: Any) -> None:
        net.nodes.append(helper.make_node(kind, inputs, outputs, domain=MICROSOFT, **attributes))

    def product(x: str, weight: Int4Matrix) -> str:
        rows, blocks = weight.scales.shape
        form = {"K": blocks * BLOCK, "N": rows, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
        return net.node("MatMulNBits", x, weight.packed, weight.scales, domain=MICROSOFT, **form)

    def add_and_norm(x: str, y: str, gains: Array) -> tuple[str, str]:
        total, normed = f"{y}_added", f"{y}_normed"
        inputs, outputs = [x, y, net.constant(gains)], [normed, "", "", total]
        several("SkipSimplifiedLayerNormalization", inputs, outputs, epsilon=EPSILON)
        return total, normed

    one = np.array([1])
    last = net.node("Sub", net.node("ReduceSum", "attention_mask", one, keepdims=0), one)
    length = net.node("Gather", net.node("Shape", "attention_mask"), np.array(1))
    shared = [net.node("Cast", count, to=TensorProto.INT32) for count in (last, length)]
    shared += [net.constant(llama.cosines), net.constant(llama.sines)]
    inputs = [
        port("input_ids", TensorProto.INT64, ["batch", "length"]),
        port("attention_mask", TensorProto.INT64, ["batch", "total"]),
    ]
    outputs = [port("logits", TensorProto.FLOAT, ["batch", "length", sizes.vocabulary])]

    table = llama.table.packed.reshape(sizes.vocabulary, -1), "input_ids", llama.table.scales
    x = net.node("GatherBlockQuantized", *table, domain=MICROSOFT, bits=4, block_size=BLOCK)
    gains = [*(layer.attention_gains for layer in llama.layers), llama.last_gains]
    normed = net.node("SimplifiedLayerNormalization", x, gains[0], epsilon=EPSILON)
    for index, layer in enumerate(llama.layers):
        past, present = (
            [f"{prefix}.{index}.{kind}" for kind in ("key", "value")]
            for prefix in ("past_key_values", "present")
        )
        for ports, names, positions in ((inputs, past, "past"), (outputs, present, "total")):
            shape: list[str | int] = ["batch", sizes.groups, positions, sizes.head_size]
            ports += [port(name, TensorProto.FLOAT, shape) for name in names]
        attended = f"attended_{index}"
        several(
            "GroupQueryAttention",
            [product(normed, layer.qkv), "", "", *past, *shared],
            [attended, *present],
            num_heads=sizes.heads,
            kv_num_heads=sizes.groups,
            do_rotary=1,
        )
        x, normed = add_and_norm(x, product(attended, layer.out), layer.mlp_gains)
        gate = product(normed, layer.gate)
        gate = net.node("Mul", gate, net.node("Sigmoid", gate))
        gated = net.node("Mul", gate, product(normed, layer.up))
        x, normed = add_and_norm(x, product(gated, layer.down), gains[index + 1])
    product(normed, llama.table)
    net.nodes[-1].output[0] = "logits"
    graph = helper.make_graph(net.nodes, file.stem, inputs, outputs, net.weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), file)
