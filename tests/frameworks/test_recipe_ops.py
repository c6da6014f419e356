"""Each op of each recipe passes PyTorch's checks, compiles with symbolic shapes, and exports."""

import re

import foldsmith
import foldsmith.torch
import pytest
import torch
from harness import SOURCE
from torch.testing import assert_close

RECIPES = sorted((SOURCE / "recipes").glob("*.toml"))
# Those whose first axis is reduced, or is read by an expression.
NOT_FOLDED = {
    *("batch_norm_stats", "csr_row_sums", "edge_softmax", "fp8_per_tensor"),
    *("graph_pool", "layer_norm_dparams", "rms_norm_dw", "tensor_norms"),
    *("cross_entropy_mean", "csr_times_vector", "embedding_bag_mean", "embedding_bag_sum"),
    *("layer_norm_gradients", "rms_norm_gradients"),
    *("compact", "discounted_returns", "dropout_add_rms_norm", "moe_sort"),
    *("train_layer_norm_backward", "train_rms_norm_backward"),
}
CHECKS = (
    "test_schema",
    "test_autograd_registration",
    "test_faketensor",
    "test_aot_dispatch_dynamic",
)
LEAST = {"vocabulary": 16384, "positions": 64, "slots": 32, "keys": 2048}


def arguments_for(family, turn):
    """Extents differ from each other and from turn to turn, lest the compiler take any as equal."""
    kernel = family.kernels[0]
    step = 8 if re.search(r"multiple_of = [48]", kernel.definition) else 1
    dims = enumerate(kernel.dims)
    axes = {dim.name: [(LEAST.get(dim.name, 3) + i + turn) * (step if i else 1)] for i, dim in dims}
    if family.name not in NOT_FOLDED:
        axes[kernel.dims[0].name].insert(
            0, (9 if (None, 2) in kernel.inputs[0].shape else 2) + turn
        )
    tensors = []
    for operand in kernel.inputs + [kernel.outputs[i] for i in family.updated]:
        shape = [n + size.constant for size in operand.shape for n in axes.get(size.dim, [0])]
        dtype = getattr(torch, operand.long_dtype)
        if dtype.is_floating_point:
            tensors.append(torch.rand(shape).add(0.5).to(dtype))
        elif dtype == torch.bool:
            tensors.append(torch.rand(shape) < 0.5)
        elif family.updated:  # Of two values for one place, either may be stored.
            tensors.append(torch.arange(torch.Size(shape).numel(), dtype=dtype).view(shape).clone())
        else:  # Good as offsets, lengths and labels.
            tensors.append(torch.randint(0, 3, shape, dtype=dtype).sort().values)
    return tensors, [0.5 if scalar.dtype[0] == "f" else 1 for scalar in kernel.scalars]


class Model(torch.nn.Module):
    def __init__(self, op, scalars):
        super().__init__()
        self.op, self.scalars = op, scalars

    def forward(self, tensors):
        tensors = [tensor.clone() for tensor in tensors]
        results = self.op(*tensors, *self.scalars)
        return [*tensors, *([results] if torch.is_tensor(results) else results or [])]


def assert_same(actual, expected):
    assert [tensor.dtype for tensor in actual] == [tensor.dtype for tensor in expected]
    as_floats = ([tensor.double() for tensor in each] for each in (actual, expected))
    assert_close(*as_floats, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_recipe(recipe, gpu):
    torch.manual_seed(0)
    lib = foldsmith.build(recipe)
    ops = foldsmith.torch.register(lib, f"recipe_{recipe.stem}")
    for name, family in lib._families.items():
        if name.endswith("_fnuz") and name != "fp8_per_token_fnuz":
            continue  # Its twin differs only in one type.
        outputs = family.kernels[0].outputs
        for form in [name, f"{name}_"][: 1 + any(output.may_alias for output in outputs)]:
            op = getattr(ops, form).default
            (first, scalars), (second, _) = (arguments_for(family, turn) for turn in (0, 1))
            # The check of the schema compares arguments with allclose, which PyTorch lacks for fp8.
            has_fp8 = any(t.is_floating_point() and t.itemsize == 1 for t in first)
            checks = CHECKS[1:] if has_fp8 else CHECKS
            torch.library.opcheck(op, (*first, *scalars), test_utils=checks)

            torch.compiler.reset()
            model = Model(op, scalars)
            compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
            any_extent = [[dict.fromkeys(range(t.ndim), torch.export.Dim.AUTO) for t in first]]
            exported = torch.export.export(model, (first,), dynamic_shapes=any_extent).module()
            for tensors, stance in ((first, "default"), (second, "fail_on_recompile")):
                expected = model(tensors)
                with torch.compiler.set_stance(stance):
                    assert_same(compiled(tensors), expected)
                assert_same(exported(tensors), expected)
