"""A policy as an ONNX graph, from the network's inputs to its Q-values."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dqn import _core
from dqn._files import staged
from dqn._spaces import Field, holds_bytes, split_shape
from dqn.errors import InputError
from dqn.policy import Policy

_OPSET, _IR_VERSION = 17, 8  # Old enough for any run time in use.


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node, and returns its output. Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"dqn.{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"dqn.constant{len(self.constants)}"))
        return self.constants[-1].name


def _get_input_type(field: Field) -> int:
    if field["kind"] == "discrete":
        return TensorProto.INT64
    return TensorProto.UINT8 if holds_bytes(field) else TensorProto.FLOAT


def _convert_image(graph: _Graph, name: str, field: Field, frames: int) -> str:
    """[N, frame, plane, y, x], as floats from 0 to 255."""
    before, height, width, after = split_shape(field)
    shape = [0, frames, before * after, height, width]
    if holds_bytes(field):  # TensorRT takes uint8 only as the input of a Cast.
        return graph("Reshape", graph("Cast", name, to=TensorProto.FLOAT), shape)
    values = graph("Reshape", name, [0, frames, before, height * width, after])
    values = graph("Reshape", graph("Transpose", values, perm=[0, 1, 2, 4, 3]), shape)
    low, high = (np.array(field[key], np.float32).reshape(-1, 1, 1) for key in ("low", "high"))
    levels = graph("Mul", graph("Sub", values, low), 255 / (high - low))
    return graph("Clip", graph("Floor", graph("Add", levels, 0.5)), 0.0, 255.0)


def _scaled_inputs(graph: _Graph, policy: Policy) -> tuple[str | None, str | None]:
    """The pixels, [N, frame and plane, y, x], and the features, [N, frame and feature]."""
    core = policy.core
    frames, side = core.stack_frames, [core.frame.height, core.frame.width]
    images, vectors = [], []
    for field, name in zip(policy.input_fields, policy.input_shapes, strict=True):
        if field["kind"] == "image":
            images.append(_convert_image(graph, name, field, frames))
            continue
        items = field["items"]
        values = graph("Reshape", name, [0, frames, math.prod(items["shape"])])
        if field["kind"] == "discrete":
            # Each item is repeated once for each of its values, and compared with them.
            repeats = np.repeat(np.arange(len(items["sizes"])), items["sizes"])
            spans = zip(items["starts"], items["sizes"], strict=True)
            each = np.concatenate([np.arange(start, start + size) for start, size in spans])
            one_hot = graph("Equal", graph("Gather", values, repeats, axis=2), each)
            values = graph("Cast", one_hot, to=TensorProto.FLOAT)
        vectors.append(values)

    pixels = features = None
    if images:
        pixels = graph("Concat", *images, axis=2)
        if (background := core.background()).size:
            pixels = graph("Sub", pixels, background.reshape(-1, *side).astype(np.float32))
        pixels = graph("Mul", pixels, core.pixel_scale())
        pixels = graph("Reshape", pixels, [0, frames * core.frame.planes, *side])
    if vectors:
        features = graph("Sub", graph("Concat", *vectors, axis=2), core.feature_mean())
        features = graph("Flatten", graph("Mul", features, core.feature_scale()))
    return pixels, features


def _outputs(graph: _Graph, policy: Policy, x: str | None, features: str | None) -> str:
    """A noisy layer has its mean weights."""
    tensors, layers = policy.tensors(), policy.core.layers()
    for layer in (layer for layer in layers if not layer.dense):
        before = [total // 2 for total in layer.padding]
        after = [total - total // 2 for total in layer.padding]
        weights = tensors[f"{layer.name}.weight"], tensors[f"{layer.name}.bias"]
        x = graph(
            "Relu", graph("Conv", x, *weights, strides=[layer.stride] * 2, pads=before + after)
        )
    flat = graph("Concat", *(graph("Flatten", part) for part in (x, features) if part), axis=1)
    for layer in (layer for layer in layers if layer.dense):
        flat = graph(
            "Gemm", flat, tensors[f"{layer.name}.weight"], tensors[f"{layer.name}.bias"], transB=1
        )
        if layer.name != "head":
            flat = graph("Relu", flat)
    return flat


def _q_values(graph: _Graph, policy: Policy, outputs: str) -> str:
    settings, actions = policy.settings, len(policy.actions)
    count = settings["readout_atoms"]
    atoms = graph("Reshape", outputs, [0, actions + settings["dueling"], count])
    if settings["dueling"]:
        advantages = graph("Slice", atoms, [0], [actions], [1])
        value = graph("Slice", atoms, [actions], [actions + 1], [1])
        atoms = graph(
            "Add", advantages, graph("Sub", value, graph("ReduceMean", advantages, axes=[1]))
        )
    if settings["readout"] == "mean":
        return graph("ReduceMean", atoms, axes=[2], keepdims=0)
    returns = np.linspace(settings["readout_min"], settings["readout_max"], count)
    return graph("MatMul", graph("Softmax", atoms, axis=2), returns)


def export(policy: Policy, out: Path) -> None:
    if policy.core.linear:
        raise InputError("a sarsa policy has no network to export")
    graph = _Graph()
    q_values = _q_values(graph, policy, _outputs(graph, policy, *_scaled_inputs(graph, policy)))
    graph.nodes.append(helper.make_node("Identity", [q_values], ["q_values"]))

    fields = zip(policy.input_fields, policy.input_shapes.items(), strict=True)
    inputs = [
        helper.make_tensor_value_info(name, _get_input_type(field), ["N", *shape])
        for field, (name, shape) in fields
    ]
    output = helper.make_tensor_value_info(
        "q_values", TensorProto.FLOAT, ["N", len(policy.actions)]
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dqn", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="dqn",
        producer_version=_core.__version__,
    )
    about = {"actions": json.dumps(policy.actions), "settings": policy.core.settings_toml()}
    helper.set_model_props(model, about)
    onnx.checker.check_model(model)
    with staged(out, ".onnx") as path:
        path.write_bytes(model.SerializeToString())
