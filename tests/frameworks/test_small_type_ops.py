"""Ops whose arrays have 4 bits or a default."""

import foldsmith
import foldsmith.torch
import torch
from torch.testing import assert_close

SPEC = """
[kernel.rescale]
shape = ["rows", "n"]
axes = [1]
dims.n.multiple_of = 2
inputs.x = "u4"
inputs.by = { dtype = "f8e8m0", along = [0], default = 1 }
scalars.plus = { dtype = "f32", default = 1 }
outputs.y = { each = "x * by + plus", out_dtype = "u4" }
"""


def test_packed_and_optional_arguments(gpu: object) -> None:
    op = foldsmith.torch.register(foldsmith.build(text=SPEC), "packed").rescale.default
    assert "(Tensor x, Tensor? by=None, float? plus=None)" in str(op._schema)
    compiled = torch.compile(
        lambda *given: op(*given), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    x = torch.tensor([[0x21, 0x43, 0x65]] * 2, dtype=torch.uint8).repeat(2, 1, 1)
    by = torch.full((2, 2), 128, dtype=torch.uint8).view(torch.float8_e8m0fnu)
    for function in (op, compiled):
        assert_close(function(x), x + 0x11)
        assert_close(function(x, None, 2.0), x + 0x22)
        assert_close(function(x, by, 0.0), x * 2)
