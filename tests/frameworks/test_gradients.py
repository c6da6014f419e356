"""Derived kernels against PyTorch's own autograd, on formulas that are not taken from the specs."""

import re
from itertools import pairwise

import foldsmith
import pytest
import torch
from harness import SOURCE
from torch.nn import functional
from torch.testing import assert_close

NAN, INF = float("nan"), float("inf")
OFFSETS = torch.tensor([0, 3, 3, 4, 9], dtype=torch.int32)
LABELS = torch.tensor([3, -100, 0, 11, 7])


def is_real(value):
    return torch.is_tensor(value) and value.is_floating_point()


def compare(kernel, formula, arguments, wanted, **tolerances):
    """`formula` takes the same arguments, and gives the kernel's float outputs."""
    weights = []
    found = []
    for function in (kernel, formula):
        given = arguments | {name: arguments[name].clone().requires_grad_() for name in wanted}
        if function is formula:
            given = {k: v.double() if is_real(v) else v for k, v in given.items()}
        outputs = function(**given)
        outputs = [outputs] if torch.is_tensor(outputs) else outputs
        outputs = [output for output in outputs if output.is_floating_point()]
        weights = weights or [torch.randn_like(output) for output in outputs]
        fitted = [weight.to(output) for weight, output in zip(weights, outputs, strict=True)]
        found.append(torch.autograd.grad(outputs, [given[name] for name in wanted], fitted))
    for name, ours, theirs in zip(wanted, *found, strict=True):
        assert ours.dtype == arguments[name].dtype
        assert_close(ours, theirs.to(ours.dtype), equal_nan=True, **tolerances)
    return found[0]


def segments(x):
    return [x[start:end] for start, end in pairwise(OFFSETS)]


def routed(scores, by):
    weights = scores.gather(-1, by.topk(8).indices)
    return weights / weights.sum(-1, keepdim=True)


def causal_softmax(x, lengths, scale):
    seen = torch.ones(3, 6).tril(3).bool() & (torch.arange(6) < lengths[:, None, None, None])
    return (x * scale).masked_fill(~seen, -INF).softmax(-1)


def rope(x, pos, table):
    cosine, sine = table[pos, None].unbind(2)
    first, second = x.unbind(2)
    return torch.stack([first * cosine - second * sine, second * cosine + first * sine], 2)


def layer_norm(x, gamma, beta, eps):
    variance, mean = torch.var_mean(x, -1, correction=0)
    return functional.layer_norm(x, gamma.shape, gamma, beta, eps), mean, (variance + eps).rsqrt()


def cross_entropy_mean(logits, label, ignored):
    losses = functional.cross_entropy(logits, label, reduction="none", ignore_index=ignored)
    return losses, functional.cross_entropy(logits, label, ignore_index=ignored)


# For a recipe's first kernel: its shape, the shapes of the inputs to differentiate by, the other
# arguments, and its formula.
RECIPES = {
    "add_rms_norm": (
        [5, 12],
        {"x": [5, 12], "residual": [5, 12], "w": [12]},
        {"eps": 1e-3},
        lambda x, residual, w, eps: (x + residual, functional.rms_norm(x + residual, [12], w, eps)),
    ),
    "layer_norm": ([5, 12], {"x": [5, 12], "gamma": [12], "beta": [12]}, {"eps": 1e-3}, layer_norm),
    "group_norm": (
        [2, 3, 2, 5],
        {"x": [2, 3, 2, 5], "gamma": [3, 2], "beta": [3, 2]},
        {"eps": 1e-3},
        lambda x, gamma, beta, eps: functional.group_norm(
            x.flatten(1, 2), 3, gamma.flatten(), beta.flatten(), eps
        ).view_as(x),
    ),
    "log_softmax": ([5, 12], {"x": [5, 12]}, {}, lambda x: x.log_softmax(-1)),
    "causal_softmax": (
        [2, 2, 3, 6],
        {"x": [2, 2, 3, 6]},
        {"lengths": torch.tensor([6, 2], dtype=torch.int32), "scale": 0.5},
        causal_softmax,
    ),
    "cross_entropy_mean": (
        [5, 12],
        {"logits": [5, 12]},
        {"label": LABELS, "ignored": -100},
        cross_entropy_mean,
    ),
    "silu_and_mul": ([5, 2, 8], {"x": [5, 2, 8]}, {}, lambda x: functional.silu(x[:, 0]) * x[:, 1]),
    "rope": (
        [3, 2, 2, 64],
        {"x": [3, 2, 2, 64]},
        {"pos": torch.tensor([2, 0, 1]), "table": torch.rand(3, 2, 64)},
        rope,
    ),
    "edge_softmax": (
        [9, 3],
        {"x": [9, 3]},
        {"offsets": OFFSETS},
        lambda x, **_: torch.cat([part.softmax(0) for part in segments(x)]),
    ),
    "tensor_norms": (
        [9],
        {"x": [9]},
        {"offsets": OFFSETS.long()},
        lambda x, **_: [
            torch.stack([functional.pad(part, (0, 1)).norm(order) for part in segments(x)])
            for order in (2, INF)
        ],
    ),
    "route_softmax": ([5, 12], {"x": [5, 12]}, {}, lambda x: routed(x.softmax(-1), x)),
    "route_sigmoid": (
        [5, 12],
        {"x": [5, 12]},
        {"bias": torch.linspace(-1, 1, 12), "scale": 2.5},
        lambda x, bias, scale: routed(x.sigmoid(), x.sigmoid() + bias) * scale,
    ),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_with_gradient_added(recipe):
    shape, wanted, others, formula = RECIPES[recipe]
    text = (SOURCE / f"recipes/{recipe}.toml").read_text()
    name = re.search(r"(?m)^\[kernel\.(\w+)\]", text)[1]
    text = re.split(rf"(?m)^\[kernel\.(?!{name}\b)", text)[0]
    text = re.sub(r"(?m)^dims\..*\n", "", text.replace('"pitch"', "256"))
    text = re.sub(r'(?m)^dtype = "\w+"', 'dtype = "f32"', text)
    text = re.sub(r"(?m)^shape = .*", f"shape = {shape}\ngradient = {list(wanted)}", text, count=1)
    text = text.replace("+ k - q", "+ 3")
    torch.manual_seed(0)
    arguments = {name: torch.randn(extents) for name, extents in wanted.items()} | others
    compare(foldsmith.build(text=text)[name], formula, arguments, wanted)


TRAINING = {
    "rms_norm": (
        {"x": [5, 4096], "w": [4096]},
        {"eps": 0},
        lambda x, w, eps: functional.rms_norm(x, w.shape, w, eps),
    ),
    "layer_norm": (
        {"x": [5, 4096], "gamma": [4096], "beta": [4096]},
        {"eps": 0},
        lambda **given: layer_norm(**given)[0],
    ),
    "softmax": ({"x": [5, 4096]}, {}, lambda x: x.softmax(-1)),
    "cross_entropy": (
        {"logits": [5, 32000]},
        {"label": LABELS, "ignored": -100},
        lambda **given: cross_entropy_mean(**given)[0],
    ),
}


@pytest.mark.parametrize("name", TRAINING)
def test_a_recipe_for_training(name):
    wanted, others, formula = TRAINING[name]
    kernel = foldsmith.build(SOURCE / f"recipes/train_{name}.toml")[f"train_{name}"]
    torch.manual_seed(0)
    arguments = {name: torch.randn(extents).bfloat16() for name, extents in wanted.items()}
    compare(kernel, formula, arguments | others, wanted)
    if name.endswith("norm"):  # No sum on the way overflows or underflows.
        for scale in (1e-30, 1e36):
            given = arguments | others | {"x": arguments["x"] * scale}
            compare(kernel, formula, given, ["x"], atol=1e-5 / scale, rtol=1e-2)
    if name == "cross_entropy":  # The label's gradient does not cancel.
        arguments["logits"][0, LABELS[0]] = 30
        arguments["logits"][1] = NAN
        given = arguments | others
        (gradient,) = compare(
            kernel,
            lambda logits, **rest: formula(logits=logits.nan_to_num(), **rest),
            given,
            wanted,
            atol=0,
            rtol=1e-2,
        )
        assert gradient[0, LABELS[0]] != 0


def build(shape, keys, inputs="xz"):
    return foldsmith.build(
        text=f'[kernel.k]\ndtype = "f32"\nshape = {shape}\ninputs = {list(inputs)}\n'
        f"gradient = {list(inputs)}\n{keys}"
    ).k


FUNCTIONS = {
    "max(x, z)": torch.maximum,
    "min(x, z)": torch.minimum,
    "clamp(x, z, 1)": lambda x, z: x.clamp(z, torch.ones_like(z)),
    "clamp(0, x, z)": lambda x, z: torch.zeros_like(x).clamp(x, z),
    "abs(x) * floor(z) + sign(z)": lambda x, z: x.abs() * z.floor() + z.sign(),
    "pow(abs(x), abs(z) * 2)": lambda x, z: x.abs().pow(z.abs() * 2),
    "bf16(x) * i32(z * 2) + f16(z)": lambda x, z: x * (z * 2).int() + z,
    "gelu(x) * softplus(z)": lambda x, z: functional.gelu(x) * functional.softplus(z),
}


def test_ties_kinks_and_casts():
    x, z = torch.cartesian_prod(*[torch.tensor([-1, 0, 0.5, 1, 2])] * 2).T.contiguous()
    keys = "".join(f'outputs.y{i} = {{ each = "{text}" }}\n' for i, text in enumerate(FUNCTIONS))
    kernel = build([25], keys + 'out_dtype = "f32"')
    for i, formula in enumerate(FUNCTIONS.values()):
        compare(
            lambda i=i, **given: kernel(**given)[i],
            lambda x, z, formula=formula: formula(x, z),
            {"x": x, "z": z},
            "xz",
        )


OPS = {
    "max": lambda x: x.amax(1),
    "min": lambda x: x.amin(1),
    "absmax": lambda x: x.abs().amax(1),
    "prod": lambda x: x.prod(1),
    "norm1": lambda x: x.norm(1, 1),
    "norm2": lambda x: x.norm(2, 1),
    "std": lambda x: x.std(1, correction=0),
    "var": lambda x: x.var(1, correction=0),
}


def test_ops_at_ties_and_zeros():
    x = torch.tensor([[2, -2, 2, 1], [0, 0, 0, 0], [3, 0, 1, 2], [0, 5, 0, 1], [1.5] * 4])
    keys = "".join(f'outputs.{op}_ = {{ op = "{op}" }}\n'.replace("_ ", "_of ") for op in OPS)
    kernel = build([5, 4], "axes = [1]\n" + keys, "x")
    for i, formula in enumerate(OPS.values()):
        compare(lambda x, i=i: kernel(x)[i], formula, {"x": x}, "x")


def test_what_is_left_out_gets_exactly_zero():
    kernel = build(
        [3, 4],
        'axes = [1]\nwhere = "x > 0"\noutputs.mean = { op = "mean", map = "log(x) * z" }\n'
        'outputs.y = { each = "x > 0 ? sqrt(x) * z / mean : 0" }',
    )
    x = torch.tensor([[4, NAN, -1, 2], [0, -INF, NAN, -3], [1, 2, 3, 0]], requires_grad=True)
    z = torch.where(x > 0, 2.0, NAN).requires_grad_()
    outputs = kernel(x, z)
    weights = [torch.ones(3), torch.where(x > 0, 1.0, NAN)]
    for gradient in torch.autograd.grad(outputs, [x, z], weights):
        assert gradient[~(x > 0)].eq(0).all() and gradient.isfinite().all() and gradient.any()


def test_a_running_sum():
    kernel = build([3, 70], 'axes = [1]\nscan = "sum"\nmap = "x * z"\nfinish = "sin(acc) * z"')
    arguments = {"x": torch.randn(3, 70), "z": torch.randn(3, 70)}
    compare(kernel, lambda x, z: (x * z).cumsum(1).sin() * z, arguments, "xz", atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("k", [3, 100])
def test_the_values_of_a_top_k_with_ties(k):
    kernel = build([3, 150], f'axes = [1]\nop = "topk"\nk = {k}\nmap = "x * x"\nby = "z"')
    z = torch.randint(5, (3, 150)).float()
    z[0, ::40] = NAN

    def formula(x, z):
        return (x * x).gather(1, z.argsort(dim=1, descending=True, stable=True)[:, :k])

    compare(kernel, formula, {"x": torch.randn(3, 150), "z": z}, "x")
