"""Kernels called directly on PyTorch's tensors."""

import ctypes
import os
import pickle
import subprocess
import sys
import types
from ctypes import byref, c_void_p

import foldsmith
import numpy as np
import pytest
import torch
from device_arrays import Marker, captured, hip, new_stream
from harness import BUILD, SOURCE
from torch.autograd import forward_ad
from torch.testing import assert_close

NO_GRADIENT = "the foldsmith kernel \\w+ has no gradient"


def ramp(*shape, dtype=torch.float32):
    return (torch.arange(np.prod(shape, dtype=int)) * 7 % 5 - 2).to(dtype).reshape(shape).clone()


def free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    hip("hipMemGetInfo", byref(free), byref(total))
    return free.value


@pytest.mark.usefixtures("either_device")
class TestOnEitherDevice:
    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
    @pytest.mark.parametrize("leading", [(), (3,), (2, 3), (2, 0)])
    def test_tensors_go_in_and_come_out(self, lib, dtype, leading):
        x, w = ramp(*leading, 8, dtype=dtype), ramp(8, dtype=dtype)
        assert_close(lib.scale(x, w, by=2), x * w * 2, check_stride=0 not in leading)

    def test_an_input_may_have_any_strides(self, lib):
        w = ramp(16)[::2]
        for x in (ramp(8, 3).T, ramp(2, 5, 8)[:, 1:4], ramp(3, 2, 8).transpose(0, 1)):
            assert_close(lib.scale(x, w, by=1), x * w)
        for x in (ramp(8).expand(4, 8), ramp(11).unfold(0, 8, 1)):
            assert_close(lib.scale(x, w, by=1), x * w)
        x = ramp(3).expand(4, 3)  # Its stride of 0 would be the output's too.
        assert_close(lib.pitched(x), x + 1)

    def test_the_kernel_may_have_any_strides(self, lib):
        a, b, c = ramp(2, 2, 3), ramp(2, 2, 3) + 1, ramp(3).expand(2, 2, 3)
        turned, padded, free = lib.placed(a, b, c)
        assert_close([turned, padded], [a * b + c] * 2)
        assert_close(free.float(), (a * b + c).to(torch.float8_e5m2).float())
        assert (turned.stride(), padded.stride()) == ((2, 1, 4), (16, 8, 2))
        assert not padded.as_strided((14,), (2,), 1).any()  # The gaps.
        assert_close(lib.placed(a, b, c.contiguous()).turned, turned)
        with pytest.raises(ValueError, match="placed: c has elements that differ"):
            lib.placed(a, b, a)

    def test_a_new_output_shows_no_old_memory(self, lib, monkeypatch):
        monkeypatch.setattr(torch.utils.deterministic, "fill_uninitialized_memory", True)
        torch.use_deterministic_algorithms(True)  # So new tensors are full of NaN.
        try:
            y = lib.shift(torch.ones(8), torch.tensor([2, 4], dtype=torch.int32))
        finally:
            torch.use_deterministic_algorithms(False)
        assert y.tolist() == [0, 0, 101, 101, 0, 0, 0, 0]

    def test_the_negative_bit_counts(self, lib):
        x, w = torch.complex(ramp(2, 8), ramp(2, 8) + 1).conj().imag, ramp(8)
        assert x.is_neg()
        assert_close(lib.scale(x, w, by=1), x * w)
        assert_close(lib.scale(torch._neg_view(w), w, by=1), -w * w)
        with pytest.raises(ValueError, match="y is a negated view"):
            lib.scale(w, w, by=1, y=torch._neg_view(ramp(8)))

    def test_outputs_may_not_overlap(self, lib):
        with pytest.raises(ValueError, match="scale: y has"):
            lib.scale(ramp(2, 8), ramp(8), by=1, y=ramp(8).expand(2, 8))
        both = ramp(2, 8)
        with pytest.raises(ValueError, match="mean overlaps centred"):
            lib.moments(ramp(2, 8), centred=both, mean=both[0, :2])

    @pytest.mark.filterwarnings("ignore:Converting a tensor", "ignore:.*torch.jit.script")
    def test_a_gradient_never_stops_in_silence(self, lib):
        x, w = ramp(2, 8), torch.nn.Parameter(ramp(8))
        for y in (lib.scale(x, w, by=2), lib.scale(x, w, by=2, y=ramp(3, 8)[1:])):
            assert_close(y, x * w * 2)
            with pytest.raises(RuntimeError, match=NO_GRADIENT):
                (y + w).sum().backward()
        with pytest.raises(RuntimeError, match=NO_GRADIENT):
            lib.scale(x, x[0], by=w[0]).sum().backward()
        with forward_ad.dual_level(), pytest.raises(RuntimeError, match=NO_GRADIENT):
            lib.scale(forward_ad.make_dual(x, x), x[0], by=1)
        assert [y.requires_grad for y in lib.moments(w)] == [True, True, False]

    def test_a_parameter_works_without_gradients(self, lib):
        w = torch.nn.Parameter(ramp(8))
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                y = lib.scale(w, w, by=1)
                assert lib.scale(y, w, by=1, y=y) is y
            assert type(y) is torch.Tensor and not y.requires_grad
            assert_close(y, w.detach() ** 3)

    def test_autograd_knows_that_an_output_was_overwritten(self, lib):
        x, w = ramp(8), torch.nn.Parameter(ramp(8))
        loss = (x * w).sum()  # It saves x.
        lib.scale(x, ramp(8), by=2, y=x)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
        with pytest.raises(RuntimeError, match="a leaf Variable that requires grad"):
            lib.scale(x, x, by=2, y=w)
        assert_close(w.detach(), ramp(8))
        overwritten = lib.scale(x, x, by=2, y=w * 2)
        with pytest.raises(RuntimeError, match=NO_GRADIENT):
            overwritten.sum().backward()

    def test_results_can_be_pickled(self, lib):
        result = lib.moments(ramp(2, 8))
        again = pickle.loads(pickle.dumps(result))
        assert again._fields == ("centred", "mean", "top")
        assert_close(again, result)


def test_the_stand_in_takes_tensors_in_place(lib, gpu):
    x, w = ramp(2, 8), ramp(8)
    with pytest.raises(ValueError, match=r"y has the strides \(1, 2\)"):
        lib.scale(x, w, by=1, y=ramp(8, 2).T)
    pitched = ramp(4, 5)[:, 1:4]
    gpu.lent.clear()
    assert lib.pitched(pitched).stride() == (5, 1)
    assert len(gpu.lent) == 2  # So nothing was copied.


def test_outputs_and_workspace_come_from_pytorch(lib, gpu):
    x = ramp(100_000)
    foldsmith.empty_cache()
    before = free_bytes()
    y = lib.total(x)
    assert_close(y, x.sum())
    assert len(gpu.lent) == 3 and free_bytes() == before
    assert y.untyped_storage().resizable()  # Memory that came through DLPack is not.


def test_a_call_goes_into_a_graph_on_the_current_stream(lib, gpu, monkeypatch):
    # A graph's pool, as PyTorch has on a GPU.
    pool, allocate = [], torch.Tensor.new_empty_strided
    monkeypatch.setattr(
        torch.Tensor,
        "new_empty_strided",
        lambda *words, **keywords: pool.append(allocate(*words, **keywords)) or pool[-1],
    )
    x, gpu.stream, before = ramp(100_000), new_stream(), free_bytes()
    with captured(gpu.stream) as replay:
        y = lib.total(x)
    x += 1
    replay(new_stream())
    assert_close(y, x.sum())
    assert len(pool) == 2 and free_bytes() == before


def test_a_graph_that_pytorch_knows_nothing_of_gets_none_of_its_memory(lib, gpu):
    x, stream = ramp(100_000), new_stream()
    with captured(stream) as replay:
        y = lib.total(x, stream=stream)
    replay(stream)
    assert y.to_numpy() == x.sum().item()


def test_pytorchs_stream_waits_for_one_that_is_named(lib, gpu):
    gpu.stream, other = new_stream(), new_stream()
    on_other = Marker(other)
    y = lib.scale(ramp(8), ramp(8), by=1, stream=types.SimpleNamespace(native_handle=other))
    assert not on_other.has_been_awaited()
    hip("hipStreamSynchronize", c_void_p(gpu.stream))
    assert on_other.has_been_awaited()
    assert_close(y, ramp(8) ** 2)


def test_numpy_and_tensors_mix(lib, either_device):
    assert_close(lib.scale(ramp(8).numpy(), ramp(8), by=1), ramp(8) ** 2)


def test_a_tensor_with_no_memory_is_refused(lib):
    with torch._subclasses.FakeTensorMode():
        fake = torch.empty(8)
    for x in (torch.empty(8, device="meta"), ramp(8).to_sparse(), fake):
        with pytest.raises(ValueError, match="scale: x "):
            lib.scale(x, ramp(8), by=1)
    x = ramp(8)
    with (
        torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True),
        pytest.raises((ValueError, RuntimeError), match=r"memory|data pointer"),
    ):
        lib.scale(x, x, by=1)


def test_importing_foldsmith_leaves_pytorch_out_and_an_older_one_works():
    script = """
import sys, foldsmith
assert "torch" not in sys.modules
import torch
del torch.Tensor.__dlpack_c_exchange_api__
foldsmith.simulate("gfx942@4")
x = torch.nn.Parameter(torch.ones(3))
print(foldsmith.build(sys.argv[1]).placed(x, x, x).free)
"""
    variables = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-B", "-c", script, SOURCE / "tests/frameworks/kernels.toml"]
    output = subprocess.check_output(command, env=variables, text=True)
    assert output.startswith("tensor([2., 2., 2.], dtype=torch.float8_e5m2,")
