"""Turns an ONNX node into foldsmith kernels, by the operators' definitions in ONNX's manual.

All arithmetic is left to the kernels. The host only reshapes, and reads the inputs that are
settings, such as `axes` and `k`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import ml_dtypes  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Table = dict[str, Any]

# A spec takes NumPy's names for these.
SPEC_TYPES = {
    "bool",
    *(f"{kind}int{bits}" for kind in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "bfloat16", "float32", "float64"),
    *(f"float8_{kind}" for kind in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz")),
    *("float4_e2m1fn", "int4", "uint4"),
}
# What holds the values of each type that lies two to a byte.
UNPACKED = {"float4_e2m1fn": "float32", "int4": "int8", "uint4": "uint8"}


class NotExpressibleError(Exception):
    """The spec language has no way to say this. The message is the reason."""


@dataclass(frozen=True)
class Node:
    operator: str
    attributes: Table
    inputs: list[Array]
    output_types: list[str]

    def optional(self, index: int) -> Array | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def axis(self, default: int) -> int:
        return int(self.attributes.get("axis", default)) % self.inputs[0].ndim


@dataclass
class Step:
    """One kernel and its arguments. An input with no argument is an earlier step's output."""

    shape: Sequence[int]
    axes: Iterable[int] | None
    inputs: Table = field(default_factory=dict)
    scalars: Table = field(default_factory=dict)
    outputs: Table = field(default_factory=dict)
    arguments: Table = field(default_factory=dict)

    def read(self, name: str, array: Array, along: Iterable[int] | None = None) -> "Step":
        axes = range(len(self.shape)) if along is None else list(along)
        self.inputs[name] = {"dtype": array.dtype.name}
        if len(axes) < len(self.shape):
            self.inputs[name]["along"] = axes
        self.arguments[name] = array.reshape([self.shape[axis] for axis in axes])
        return self

    def look_up(self, name: str, array: Array) -> "Step":
        """An input that only subscripts read."""
        self.inputs[name] = {"dtype": array.dtype.name, "shape": list(array.shape)}
        self.arguments[name] = array
        return self

    def take(self, name: str, dtype: str, value: float) -> None:
        self.scalars[name] = dtype
        self.arguments[name] = value

    def let(self, name: str, **keys: Any) -> None:
        self.outputs[name] = keys | {"stored": False}

    def give(self, name: str, **keys: Any) -> None:
        self.outputs[name] = keys

    def table(self) -> Table:
        table: Table = {"shape": list(self.shape)}
        if self.axes is not None:
            table["axes"] = sorted(axis % len(self.shape) for axis in self.axes)
        parts = {"inputs": self.inputs, "scalars": self.scalars, "outputs": self.outputs}
        return table | {key: part for key, part in parts.items() if part}


# The steps, and the names of the node's outputs in order.
Translation = tuple[list[Step], list[str]]


def over(x: Array, axes: Iterable[int] | None) -> Step:
    return Step(x.shape, None if axes is None else list(axes)).read("x", x)


def reduction(node: Node, **keys: str) -> Translation:
    x, given = node.inputs[0], node.optional(1)
    axes = node.attributes.get("axes", []) if given is None else given.tolist()
    step = over(x, axes if axes or node.attributes.get("noop_with_empty_axes") else range(x.ndim))
    if x.size == 0 and keys["op"] in ("min", "max"):
        # These ops refuse to reduce nothing, as NumPy's do, but ONNX wants the identity.
        identity = "inf" if keys["op"] == "min" else "-inf"
        best = {"identity": identity, "map": "x", "combine": f"{keys['op']}(a.best, b.best)"}
        step.give("y", op="custom", state={"best": best}, out_dtype=x.dtype.name)
    else:
        step.give("y", **keys, out_dtype=x.dtype.name)
    return [step], ["y"]


def arg_extreme(node: Node, op: str) -> Translation:
    step = over(node.inputs[0], [node.axis(0)])
    if not node.attributes.get("select_last_index"):
        step.give("y", op=f"arg{op}")
        return [step], ["y"]
    identity, beats = ("inf", "<") if op == "min" else ("-inf", ">")
    later = f"a.best {beats} b.best || (a.best == b.best && a.at > b.at) ? a.at : b.at"
    state = {
        "best": {"identity": identity, "map": "x", "combine": f"{op}(a.best, b.best)"},
        "at": {"dtype": "i64", "identity": "-1", "map": "index", "combine": later},
    }
    step.give("y", op="custom", state=state, finish="acc.at")
    return [step], ["y"]


def cumulative(node: Node, op: str) -> Translation:
    x, axis = node.inputs
    flags = {key: bool(node.attributes.get(key)) for key in ("exclusive", "reverse")}
    step = over(x, [axis.item()])
    step.give("y", scan=op, **flags, out_dtype=x.dtype.name)
    return [step], ["y"]


def global_pool(node: Node, op: str) -> Translation:
    step = over(node.inputs[0], range(2, node.inputs[0].ndim))
    step.give("y", op=op)
    return [step], ["y"]


def softmax_step(x: Array, axis: int, each: str) -> Step:
    step = over(x, [axis])
    step.let("top", op="max", map="x")
    step.let("total", op="sum", map="exp(x - top)")
    step.give("y", each=each)
    return step


LOG_SOFTMAX = "x - top - log(total)"


def softmax(node: Node, each: str) -> Translation:
    return [softmax_step(node.inputs[0], node.axis(-1), each)], ["y"]


def hardmax(node: Node) -> Translation:
    step = over(node.inputs[0], [node.axis(-1)])
    step.let("first", op="argmax", map="x")
    step.give("y", each="f32(index == first)", out_dtype=node.output_types[0])
    return [step], ["y"]


def standardize(step: Step, node: Node, along: Iterable[int]) -> None:
    """y = (x - mean) / deviation * scale + bias, with the last two along those axes."""
    step.take("eps", "f32", node.attributes.get("epsilon", 1e-5))
    step.read("scale", node.inputs[1], along)
    if (bias := node.optional(2)) is not None:
        step.read("bias", bias, along)
    step.give("y", each="(x - centre) * rstd * scale" + ("" if bias is None else " + bias"))


def let_moments(step: Step) -> None:
    step.let("centre", op="mean", map="x")
    step.let("rstd", op="var", map="x", finish="rsqrt(acc + eps)")


def layer_normalization(node: Node) -> Translation:
    axes = range(node.axis(-1), node.inputs[0].ndim)
    step = over(node.inputs[0], axes)
    step.give("centre", op="mean", map="x")
    step.give("rstd", op="var", map="x", finish="rsqrt(acc + eps)")
    standardize(step, node, axes)
    return [step], ["y", "centre", "rstd"]


def rms_normalization(node: Node) -> Translation:
    axes = range(node.axis(-1), node.inputs[0].ndim)
    step = over(node.inputs[0], axes).read("scale", node.inputs[1], axes)
    step.take("eps", "f32", node.attributes.get("epsilon", 1e-5))
    step.let("rstd", op="mean", map="x * x", finish="rsqrt(acc + eps)")
    step.give("y", each="x * rstd * scale")
    return [step], ["y"]


def group_normalization(node: Node) -> Translation:
    """An instance is a group of one channel."""
    batch, channels = node.inputs[0].shape[:2]
    groups = int(node.attributes.get("num_groups") or channels)
    step = over(node.inputs[0].reshape(batch, groups, channels // groups, -1), [2, 3])
    let_moments(step)
    standardize(step, node, [1, 2])
    return [step], ["y"]


def batch_normalization(node: Node) -> Translation:
    x, _, _, mean, variance = node.inputs
    is_training = node.attributes.get("training_mode")
    step = over(x, [0, *range(2, x.ndim)] if is_training else None)
    step.read("old_mean", mean, [1]).read("old_var", variance, [1])
    if is_training:
        let_moments(step)
        step.take("kept", "f32", node.attributes.get("momentum", 0.9))
        for op in ("mean", "var"):
            step.give(f"new_{op}", op=op, map="x", finish=f"old_{op} * kept + acc * (1 - kept)")
    else:
        step.let("centre", each="old_mean")
        step.let("rstd", each="rsqrt(old_var + eps)")
    standardize(step, node, [1])
    return [step], ["y", "new_mean", "new_var"]


def mean_variance_normalization(node: Node) -> Translation:
    step = over(node.inputs[0], node.attributes.get("axes", [0, 2, 3]))
    step.let("centre", op="mean", map="x")
    step.let("deviation", op="std", map="x")
    step.give("y", each="(x - centre) / (deviation + 1e-9)")
    return [step], ["y"]


def lp_normalization(node: Node) -> Translation:
    step = over(node.inputs[0], [node.axis(-1)])
    step.let("length", op=f"norm{node.attributes.get('p', 2)}", map="x")
    step.give("y", each="length == 0 ? 0 : x / length")
    return [step], ["y"]


def top_k(node: Node) -> Translation:
    x = node.inputs[0]
    step = over(x, [node.axis(-1)])
    keys: Table = {"k": node.inputs[1].item(), "map": "x"}
    if not node.attributes.get("largest", 1):
        keys["largest"] = False
    step.give("values", op="topk", **keys, out_dtype=x.dtype.name)
    step.give("indices", op="argtopk", **keys)
    return [step], ["values", "indices"]


def likelihood_step(node: Node, name: str) -> Step:
    """The loss from the log-probabilities in the input `name`, which is left without a value."""
    x, kind = node.inputs[0], node.attributes.get("reduction", b"mean")
    step = Step(x.shape, [1] if kind == b"none" else list(range(x.ndim)))
    step.inputs[name] = {"dtype": x.dtype.name}
    step.read("label", node.inputs[1], [0, *range(2, x.ndim)])
    weight = "f32(1)"
    if (weights := node.optional(2)) is not None:
        step.read("weight", weights, [1])
        weight = "weight"
    chosen = "coord(1) == label"
    if "ignore_index" in node.attributes:
        step.take("ignored", "i64", node.attributes["ignore_index"])
        chosen += " && label != ignored"
    keys = {"op": "sum", "map": f"-{name} * {weight}", "where": chosen}
    if kind == b"mean":
        step.let("weights", op="sum", map=weight, where=chosen)
        keys["finish"] = "acc / weights"
    step.give("loss", **keys)
    return step


def negative_log_likelihood(node: Node) -> Translation:
    return [likelihood_step(node, "x").read("x", node.inputs[0])], ["loss"]


def softmax_cross_entropy(node: Node) -> Translation:
    """The softmax and the mean of the losses reduce different axes, so they are two kernels."""
    return [softmax_step(node.inputs[0], 1, LOG_SOFTMAX), likelihood_step(node, "y")], ["loss", "y"]


def quantization_step(node: Node) -> tuple[Step, str]:
    """Reads x and the scale, and gives the expression for the zero point."""
    x, scale = node.inputs[:2]
    along = []
    if block := node.attributes.get("block_size"):
        axis = node.axis(1)
        x = x.reshape(*x.shape[:axis], -1, block, *x.shape[axis + 1 :])
        along = [other for other in range(x.ndim) if other != axis + 1]
    elif scale.size > 1:
        along = [node.axis(1)]
    if x.dtype.name in UNPACKED and x.ndim == 1 and x.size % 2 == 1:
        x = np.concatenate([x, x[:1]])  # ONNX pads the last byte too.
    step = over(x, None).read("scale", scale, along)
    if (zero := node.optional(2)) is None:
        return step, "0"
    zero = zero.astype(UNPACKED.get(zero.dtype.name, zero.dtype))  # It may fill no byte.
    return step.read("zero", zero, along), "f32(zero)"


def quantize(node: Node) -> Translation:
    step, zero = quantization_step(node)
    (dtype,) = node.output_types
    if dtype.startswith("float"):
        step.give("y", each=f"x / scale + {zero}", out_dtype=dtype)
    else:
        bounds = ml_dtypes.iinfo(dtype)
        each = f"i32(clamp(round(x / scale) + {zero}, {bounds.min}, {bounds.max}))"
        step.give("y", each=each, out_dtype=dtype)
    return [step], ["y"]


def dequantize(node: Node) -> Translation:
    step, zero = quantization_step(node)
    step.give("y", each=f"(f32(x) - {zero}) * scale", out_dtype=node.output_types[0])
    return [step], ["y"]


def dynamic_quantize(node: Node) -> Translation:
    step = over(node.inputs[0], range(node.inputs[0].ndim))
    step.let("low", op="min", map="x", finish="min(acc, 0)")
    step.give("scale", op="max", map="x", finish="(max(acc, 0) - low) / 255")
    step.give("zero", finish="u8(round(-low / scale))", out_dtype="u8")
    step.give("y", each="u8(round(x / scale) + f32(zero))", out_dtype="u8")
    return [step], ["y", "scale", "zero"]


def from_either_end(index: str, extent: int) -> str:
    """In ONNX, a negative index counts from the end."""
    return f"{index} < 0 ? {index} + {extent} : {index}"


def gather(node: Node) -> Translation:
    (data, indices), axis = node.inputs, node.axis(0)
    shape = [*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]]
    step = (
        Step(shape, []).look_up("data", data).read("i", indices, range(axis, axis + indices.ndim))
    )
    subscripts = [*(f"coord({own})" for own in range(axis)), from_either_end("i", data.shape[axis])]
    step.give("y", each=f"data[{', '.join(subscripts)}]", out_dtype=data.dtype.name)
    return [step], ["y"]


def scatter_nd(node: Node) -> Translation:
    data, indices, updates = node.inputs
    depth = indices.shape[-1]
    indices = indices.reshape(-1, depth)
    reduction = node.attributes.get("reduction", b"none").decode()

    def place(axis: int, update: int) -> str:
        return from_either_end(f"i[coord({update}), {axis}]", data.shape[axis])

    if reduction == "none":
        step = (
            Step([len(indices), *data.shape[depth:]], []).read("x", updates).look_up("i", indices)
        )
        step.give(
            "y", each="x", shape=list(data.shape), at=[place(axis, 0) for axis in range(depth)]
        )
        step.arguments["y"] = data
        return [step], ["y"]
    # `at` has no atomics, so each element of the result looks for its own updates.
    step = Step([len(indices), *data.shape], [0]).look_up("i", indices)
    step.read("data", data, range(1, data.ndim + 1))
    step.read("x", updates, [0, *range(depth + 1, data.ndim + 1)])
    lands = " && ".join(f"({place(axis, 0)}) == coord({axis + 1})" for axis in range(depth))
    op, finish = {"add": ("sum", "acc + data"), "mul": ("prod", "acc * data")}.get(
        reduction, (reduction, f"{reduction}(acc, data)")
    )
    step.give("y", op=op, map="x", where=lands, finish=finish)
    return [step], ["y"]


def rotary_embedding(node: Node) -> Translation:
    x, cosine, sine, *positions = node.inputs
    token_axis = 2 if x.ndim == 4 else 1
    if x.ndim == 3:
        x = x.reshape(*x.shape[:2], node.attributes["num_heads"], -1)
    step = over(x, []).look_up("cosine", cosine).look_up("sine", sine)
    token = f"coord(0), coord({token_axis})"
    if positions:
        step.read("position", positions[0], [0, token_axis])
        token = "position"
    half = cosine.shape[-1]
    if node.attributes.get("interleaved"):
        angle, partner, is_second = "coord(3) // 2", "coord(3) ^ 1", "coord(3) % 2 == 1"
    else:
        angle, partner = f"coord(3) % {half}", f"(coord(3) + {half}) % {2 * half}"
        is_second = f"coord(3) >= {half}"
    step.let("other", each=f"x[:, :, :, {partner}] * ({is_second} ? 1 : -1)")
    turned = f"x * cosine[{token}, {angle}] + other * sine[{token}, {angle}]"
    step.give("y", each=f"coord(3) < {2 * half} ? {turned} : x")
    return [step], ["y"]


TRANSLATORS: dict[str, Callable[[Node], Translation]] = {
    "ArgMax": partial(arg_extreme, op="max"),
    "ArgMin": partial(arg_extreme, op="min"),
    "BatchNormalization": batch_normalization,
    "CumSum": partial(cumulative, op="sum"),
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": dynamic_quantize,
    "Gather": gather,
    "GlobalAveragePool": partial(global_pool, op="mean"),
    "GlobalMaxPool": partial(global_pool, op="max"),
    "GroupNormalization": group_normalization,
    "Hardmax": hardmax,
    "InstanceNormalization": group_normalization,
    "LayerNormalization": layer_normalization,
    "LogSoftmax": partial(softmax, each=LOG_SOFTMAX),
    "LpNormalization": lp_normalization,
    "MeanVarianceNormalization": mean_variance_normalization,
    "NegativeLogLikelihoodLoss": negative_log_likelihood,
    "QuantizeLinear": quantize,
    "ReduceL1": partial(reduction, op="norm1"),
    "ReduceL2": partial(reduction, op="norm2"),
    "ReduceLogSum": partial(reduction, op="sum", finish="log(acc)"),
    "ReduceLogSumExp": partial(reduction, op="logsumexp"),
    "ReduceMax": partial(reduction, op="max"),
    "ReduceMean": partial(reduction, op="mean"),
    "ReduceMin": partial(reduction, op="min"),
    "ReduceProd": partial(reduction, op="prod"),
    "ReduceSum": partial(reduction, op="sum"),
    "ReduceSumSquare": partial(reduction, op="sum", map="x * x"),
    "RMSNormalization": rms_normalization,
    "RotaryEmbedding": rotary_embedding,
    "ScatterND": scatter_nd,
    "Softmax": partial(softmax, each="exp(x - top) / total"),
    "SoftmaxCrossEntropyLoss": softmax_cross_entropy,
    "TopK": top_k,
}


def translate(node: Node) -> Translation:
    for dtype in [*(array.dtype.name for array in node.inputs), *node.output_types]:
        if dtype not in SPEC_TYPES:
            raise NotExpressibleError(f"a spec has no type {dtype}")
    steps, outputs = TRANSLATORS[node.operator](node)
    return steps, outputs[: len(node.output_types)]
