"""A kernel with `gradient` under autograd, as a direct call and as an op."""

import weakref

import foldsmith
import foldsmith.torch
import pytest
import torch
from torch.autograd import forward_ad, grad, gradcheck
from torch.testing import assert_close

SPEC = """
name = "learning"

[kernel.norm]
dtype = ["f64", "f32", "bf16"]
shape = ["rows", 6]
axes = [1]
dims.rows = { max = 64 }
inputs = { x = {}, w = { along = [1], default = 1 }, shift = { along = [0], default = 0 } }
scalars = { eps = { dtype = "f32", default = 0.25 } }
gradient = ["x", "w"]
outputs.rstd = { op = "rms", map = "x", eps = "eps", finish = "1 / acc" }
outputs.place = { op = "argmax", map = "x" }
outputs.y = { each = "x * rstd * w + shift", may_alias = "x" }
"""


@pytest.fixture(scope="module")
def library():
    return foldsmith.build(text=SPEC)


@pytest.fixture(scope="module")
def ops(library):
    return foldsmith.torch.register(library)


@pytest.fixture(params=["direct", "op"])
def norm(request, library, ops):
    return library.norm if request.param == "direct" else ops.norm


def formula(x, w):
    return x * (x.square().mean(-1, keepdim=True) + 0.25).rsqrt() * w


def leaves(*leading, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((*leading, 6), (6,))]


@pytest.mark.parametrize("leading", [(), (2,), (2, 1, 2)], ids=str)
@pytest.mark.usefixtures("either_device")
def test_gradcheck(norm, leading):
    assert gradcheck(lambda x, w: norm(x, w)[::2], leaves(*leading))


def test_an_input_that_is_left_out_or_frozen_and_no_rows(norm):
    x, w = leaves(3)
    assert gradcheck(lambda x: norm(x)[2], [x])
    assert gradcheck(lambda w: norm(x.detach(), w)[2], [w])
    assert not norm(x, w)[1].requires_grad
    x, w = leaves(0)
    assert_close(grad(norm(x, w)[2].sum(), [x, w]), (x.detach(), torch.zeros_like(w)))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_gradcheck_when_compiled(ops, backend):
    torch.compiler.reset()

    def block(x, w):
        h = x * 2
        rstd, _ = ops.norm_(h, w)
        return ops.norm(h, w)[2] + x, rstd

    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend=backend)
    with torch._functorch.config.patch(donated_buffer=False):  # gradcheck keeps the graph.
        assert gradcheck(compiled, leaves(2, 3), check_undefined_grad=False)


def test_a_direct_call_trains_inside_compiled_code(library):
    x, w = leaves(3)
    compiled = torch.compile(lambda x, w: library.norm(x * 2, w).y.sum(), backend="aot_eager")
    assert_close(grad(compiled(x, w), [x, w]), grad(formula(x * 2, w).sum(), [x, w]))


def test_opcheck(ops):
    torch.library.opcheck(ops.norm.default, leaves(3))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_autocast(library, ops, is_compiled):
    torch.compiler.reset()
    x, w = leaves(3, dtype=torch.float32)
    matrix = torch.randn(6, 6, requires_grad=True)
    expected = grad(formula((x.bfloat16() @ matrix.bfloat16()).float(), w).sum(), [x, w, matrix])
    for norm in [ops.norm] if is_compiled else [library.norm, ops.norm]:

        def block(x, w, norm=norm):
            with torch.autocast("cpu", torch.bfloat16):
                return norm(x @ matrix, w)[2]

        if is_compiled:
            block = torch.compile(block, fullgraph=True, backend="aot_eager")
        y = block(x, w)
        assert y.dtype == torch.float32  # Nothing is rounded if a kernel can take it as it is.
        assert_close(grad(y.sum(), [x, w, matrix]), expected, atol=2e-2, rtol=2e-2)
        with torch.autocast("cpu", torch.bfloat16):
            assert norm(x.bfloat16(), w.bfloat16())[2].dtype == torch.bfloat16
            assert gradcheck(lambda x, w, norm=norm: norm(x, w)[2], leaves(1))
        with pytest.raises(TypeError, match="w has the type"):
            norm(x.bfloat16(), w)


def test_in_place(library, ops):
    def directly(x, w):
        h = x * 2
        assert library.norm(h, w, y=h).y is h
        return h

    def as_an_op(x, w):
        h = x.repeat(2, 1) * 2
        ops.norm_(h[:2], w)
        return h[:2]

    x, w = leaves(2)
    for function in (directly, as_an_op):
        assert_close(function(x, w), formula(x * 2, w))
        assert gradcheck(function, [x, w])
    with pytest.raises(RuntimeError, match="a leaf Variable that requires grad"):
        ops.norm_(x, w)
    with pytest.raises(ValueError, match="y has the shape"):
        library.norm(x, w, y=torch.empty(3, 6, dtype=x.dtype))


def test_only_the_inputs_are_saved(norm):
    x, w = leaves(3)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        y = norm(x, w)[2]
    assert [tensor.data_ptr() for tensor in saved] == [x.data_ptr(), w.data_ptr()]
    h = x * 2
    alive, y = weakref.ref(h), norm(h, w)[2]
    del h
    y.sum().backward()
    assert alive() is None
    y = norm(x, w)[2]
    with torch.no_grad():
        x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_what_has_no_gradient_is_an_error(norm):
    x, w = leaves(3)
    first, _ = grad(norm(x, w)[2].square().sum(), [x, w], create_graph=True)
    with pytest.raises(RuntimeError, match="kernel norm has no second derivative"):
        (first.sum() + x.sum()).backward()
    with pytest.raises(RuntimeError, match="kernel norm has no gradient for shift"):
        norm(x, w, x[:, 0])[2].sum().backward()
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="no gradient in forward mode"):
        norm(forward_ad.make_dual(x, x), w)
    with pytest.raises(RuntimeError, match=r"no gradient under torch\.func"):
        torch.func.grad(lambda x: norm(x)[2].sum())(x)
