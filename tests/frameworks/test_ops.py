"""Kernels as `torch.library` ops: eager, compiled and exported."""

import os
import re
import subprocess
import sys

import foldsmith
import foldsmith.torch
import pytest
import torch
from harness import BUILD, SOURCE
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

NO_GRADIENT = "the foldsmith kernel \\w+ has no gradient"


@pytest.fixture
def ops(lib):
    torch.compiler.reset()
    torch.manual_seed(0)
    return foldsmith.torch.register(lib)


def compiled(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


def test_schemas_follow_the_spec(ops):
    assert ops is torch.ops.small
    names = ["scale", "scale_bf16_", "moments", "moments_", "shift", "class_"]
    assert [str(getattr(ops, name).default._schema) for name in names] == [
        "small::scale(Tensor x, Tensor w, float by) -> Tensor",
        "small::scale_bf16_(Tensor(a0!) x, Tensor w, float by) -> ()",
        "small::moments(Tensor x) -> (Tensor centred, Tensor mean, Tensor top)",
        "small::moments_(Tensor(a0!) x) -> (Tensor mean, Tensor top)",
        "small::shift(Tensor x, Tensor offsets) -> Tensor",
        "small::class_(Tensor in_, SymInt step, bool lambda_, Scalar big, SymInt columns)"
        " -> Tensor",
    ]
    assert not hasattr(ops, "total_")


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_an_op_computes_and_its_other_form_works_in_place(ops, either_device, mode):
    with mode():
        x, w = torch.randn(2, 3, 8), torch.randn(8)
        expected = x * w * 2
        assert_close(ops.scale(x, w, by=2), expected)
        assert ops.scale_(x, w, 2) is None
        assert_close(x, expected)
        assert_close(ops.moments_(x), (expected.mean(-1), expected.argmax(-1)))
        assert_close(x, expected - expected.mean(-1, keepdim=True))
        assert_close(ops.scale(torch._neg_view(w), w, 1), -w * w)
        start = torch.tensor([1, 10])
        assert ops.class_(start, -2, True, 0, 3).tolist() == [[1, -1, -3], [10, 8, 6]]
        assert ops.class_(start, 0, False, 2**64 - 1, columns=1).tolist() == [[5], [5]]


def test_fakes_have_the_real_strides(ops, either_device):
    for leading in ((), (4,), (2, 3), (1, 2), (2, 0)):
        a, c = torch.randn(*leading, 5)[..., :3], torch.randn(3).expand(*leading, 3)
        for op, arguments in ((ops.placed, (a, a, c)), (ops.pitched, (a,))):
            torch.library.opcheck(op.default, arguments, test_utils="test_faketensor")
    torch.library.opcheck(ops.class_.default, (torch.arange(6).view(2, 3), 1, True, 7, 4))


def test_a_fake_refuses_what_a_launch_would(ops):
    x, w = torch.empty(2, 8, device="meta"), torch.empty(8, device="meta")
    assert ops.scale(x.bfloat16(), w.bfloat16(), 1).dtype == torch.bfloat16
    with pytest.raises(TypeError, match=r"scale: w has the type torch\.bfloat16"):
        ops.scale(x, w.bfloat16(), 1)
    with pytest.raises(ValueError, match=r"scale: w has the shape \[7\]"):
        ops.scale(x, w[1:], 1)
    with pytest.raises(ValueError, match=r"placed: b has the shape \[1, 2, 3\]"):
        ops.placed(x[:, :3], x[None, :, :3], x[:, :3])


def test_one_compilation_serves_every_shape_and_integer(ops, either_device):
    def function(x, w, start, step):
        centred, mean, _ = ops.moments(ops.scale(x.transpose(0, 1), w, 2.0))
        ops.scale_(centred, w, 1.0)
        return centred + mean[..., None], ops.class_(start, step, True, 0, x.shape[0])

    counter = CompileCounterWithBackend("aot_eager")
    fast = compiled(function, counter)
    for batch, length in ((2, 3), (5, 4), (3, 7)):
        arguments = torch.randn(batch, length, 8), torch.randn(8), torch.arange(length), batch + 9
        assert_close(fast(*arguments), function(*arguments))
    assert counter.frame_count == 1


@pytest.mark.parametrize("wrap", [lambda function: function, compiled], ids=["eager", "compiled"])
def test_only_the_backward_pass_raises(ops, wrap):
    def in_place(x, w, by):
        y = x + 1
        ops.scale_(y, w, by)
        return y

    x, w = torch.randn(3, 8), torch.nn.Parameter(torch.randn(8))
    for function, expected in ((ops.scale, x * w), (in_place, (x + 1) * w)):
        y = wrap(lambda x, w, function=function: function(x, w, 1.0) + w)(x, w)
        assert_close(y, expected + w)
        with pytest.raises(RuntimeError, match=NO_GRADIENT):
            y.sum().backward()
        with torch.no_grad():
            assert not wrap(lambda x, w, function=function: function(x, w, 1.0))(x, w).requires_grad


def test_an_op_in_place_is_guarded_as_pytorchs_own_are(ops):
    x, w = torch.randn(8), torch.nn.Parameter(torch.ones(8))
    loss = (x * w).sum()
    ops.scale_(x, torch.ones(8), 2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(RuntimeError, match="a leaf Variable that requires grad"):
        ops.scale_(w, x, 2)
    assert w.tolist() == [1] * 8


def test_no_transform_gives_a_gradient_of_zero(ops):
    def function(x):
        return ops.scale(x, torch.ones(8), 2).sum()

    x = torch.randn(8)
    for transform in (torch.func.grad(function), torch.func.jacfwd(function)):
        with pytest.raises(RuntimeError, match=NO_GRADIENT):
            transform(x)


def test_registering_again_replaces_kernels_also_in_compiled_code():
    spec = 'name = "edited"\nkernel.k = {{ op = "sum", dtype = "i32", shape = [4], {} }}'
    x = torch.arange(4, dtype=torch.int32)
    function = compiled(lambda x: torch.ops.edited.k(x) + 1, "inductor")
    for keys, expected in (('out_dtype = "i32"', 7), ('out_dtype = "f32", map = "x / 4"', 2.5)):
        foldsmith.torch.register(foldsmith.build(text=spec.format(keys)))
        assert function(x).item() == expected
    other = foldsmith.build(text=spec.format('scalars.by = "i32", map = "x * by"'))
    with pytest.raises(ValueError, match=r"torch.ops.edited.k is registered already"):
        foldsmith.torch.register(other)
    assert foldsmith.torch.register(other, "edited2").k(x, 2) == 12


def test_registering_again_leaves_no_op_with_the_old_kernel():
    spec = 'name = "fewer"\nkernel.k = {{ dtype = "f32", shape = [4], axes = [], {} }}'
    foldsmith.torch.register(foldsmith.build(text=spec.format('each = "x + 1", may_alias = "x"')))
    with pytest.raises(ValueError, match=r"torch.ops.fewer.k_ would keep a kernel"):
        foldsmith.torch.register(foldsmith.build(text=spec.format('each = "x + 2"')))
    assert torch.ops.fewer.k(torch.zeros(4)).tolist() == [1] * 4


@pytest.mark.filterwarnings("ignore:Dynamo does not know how to trace")
def test_a_direct_call_breaks_the_graph_but_is_right(ops, lib):
    x, w = torch.randn(2, 8), torch.randn(8)
    function = torch.compile(lambda x, w: lib.moments(x * w).mean + 1, backend="aot_eager")
    assert_close(function(x, w), (x * w).mean(-1) + 1)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, x: make_fx(function)(x)])
def test_a_trace_holds_an_op_and_refuses_a_direct_call(ops, lib, trace):
    x = torch.randn(8)
    assert_close(trace(lambda x: ops.scale(x, x, 1), x)(x + 1), (x + 1) ** 2)
    with pytest.raises(RuntimeError, match="a direct call of scale cannot be traced"):
        trace(lambda x: lib.scale(x, x, by=1), x)


def examples_of(page):
    """Its first spec, and its Python as one program."""
    specs, programs = (
        re.findall(f"```{language}\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)
        for language in ("toml", "python")
    )
    return specs[0], "".join(programs)


def output_of(spec, program, folder):
    (folder / "llm.toml").write_text(spec)
    variables = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-B", "-c", program]
    return subprocess.check_output(command, cwd=folder, env=variables, text=True)


def test_the_readmes_lines_run(tmp_path):
    spec, program = examples_of("README.md")
    assert len(program.splitlines()) < 10  # The install is one more.
    error = "print((y - x - torch.rms_norm(x, [4096], w, 1e-6)).abs().max().item())"
    assert float(output_of(spec, program + error, tmp_path)) < 0.1  # A few ulp of bf16.


def test_the_manuals_examples_print_what_it_says(tmp_path):
    spec, program = examples_of("docs/python.md")
    promised = re.findall(r"^print\(.*  # (.*)$", program, re.MULTILINE)
    assert output_of(spec, program, tmp_path).splitlines() == promised != []


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_an_op_updates_a_cache_in_place(ops, backend):
    assert str(ops.remember.default._schema) == (
        "small::remember(Tensor x, Tensor slot, Tensor(a2!) cache, float by) -> Tensor"
    )

    def step(x, slot, caches):
        before = caches[1].clone()
        y = ops.remember(x, slot, caches[1], 2)
        ops.remember_(y, slot - 1, caches[0], 1)
        return y, caches[1] - before

    run = compiled(step, backend) if backend else step
    x, slot = torch.randn(2, 2, 8), torch.tensor([[4, -1], [1, 99]])
    caches = torch.randn(2, 5, 8)
    old, expected = caches.clone(), caches.clone()
    expected[1, [4, 1]] = 2 * x[:, 0]
    expected[0, [3, 0]] = x[:, 0] + 1
    assert_close(run(x, slot, caches), (x + 2, expected[1] - old[1]))
    assert_close(caches, expected)


def test_a_cache_is_guarded_like_any_tensor_that_is_overwritten(ops, either_device):
    x, slot = torch.ones(1, 8), torch.tensor([0])
    torch.library.opcheck(ops.remember.default, (x, slot, torch.zeros(3, 8), 2.0))
    with pytest.raises(RuntimeError, match="leaf"):
        ops.remember(x, slot, torch.zeros(3, 8, requires_grad=True), 2)
    with pytest.raises(ValueError, match="cache has the shape"):
        ops.remember(x, slot, torch.zeros(3, 7), 2)


@pytest.mark.parametrize("kernel", ["rope_halves_", "rope_pairs_"])
def test_rope_turns_a_slice_of_qkv_in_place(gpu, kernel):
    rope = foldsmith.torch.register(foldsmith.build(SOURCE / "recipes/rope.toml"), "rope")
    pair_axis, head = (2, (2, 64)) if kernel == "rope_halves_" else (3, (64, 2))
    qkv = torch.randn(3, 5, *head).bfloat16()
    quarter_turn = torch.tensor([0.0, 1.0])[None, :, None].repeat(1, 1, 64)
    expected = qkv.clone()
    real, imaginary = qkv[:, :4].unbind(pair_axis)
    expected[:, :4] = torch.stack([-imaginary, real], pair_axis)
    getattr(rope, kernel)(qkv[:, :4], torch.zeros(3, dtype=torch.int64), quarter_turn)
    assert_close(qkv, expected, rtol=0, atol=0)
