"""The Python package's promises about memory, shapes and streams, for arrays of any library."""

import copy
import ctypes
import gc
import pickle
import shutil
import subprocess
import sys
import types
from ctypes import byref, c_void_p

import ml_dtypes
import numpy as np
import pytest
from device_arrays import (
    DeviceArray,
    ExchangedArray,
    Marker,
    capsule_pointer,
    captured,
    consume,
    hip,
    new_stream,
    use_simulator,
)
from harness import BUILD, SOURCE, TOOL
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

use_simulator("gfx942@4,gfx1100@4")

import foldsmith  # noqa: E402

SPEC = """
name = "arrays"
targets = ["gfx942", "gfx1100"]

[kernel.shift]
dtype = "i32"
shape = [8]
segments = { offsets = "i32", count = 1 }
outputs.y = { each = "x + 100", out_dtype = "i32" }

[kernel.pair]
shape = [3, 4]
axes = []
inputs.x = { dtype = "i32", strides = ["x0", "x1"] }
outputs.a = { each = "x + 1", out_dtype = "i32", strides = ["a0", "a1"] }
outputs.b = { each = "x + 2", out_dtype = "i32", strides = ["b0", "b1"] }

[kernel.scale]
dtype = "i32"
shape = ["rows", 4]
axes = [1]
inputs = { x = { strides = ["pitch", 1] }, by = { along = [0] }, turned = { layout = [0, 1] } }
outputs.total = { op = "sum", map = "x * by", out_dtype = "i32" }
outputs.y = { each = "x * by + turned", out_dtype = "i32", layout = [0, 1] }

[kernel.total]
op = "sum"
dtype = "i32"
shape = ["rows", 4]
axes = [1]

[kernel.fill]
shape = ["rows", 4096]
axes = []
inputs.x = { dtype = "f32", along = [1] }
each = "x"
"""


@pytest.fixture(scope="module")
def fatbin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrays")
    (folder / "arrays.toml").write_text(SPEC)
    subprocess.run([TOOL, "build", "arrays.toml", "-o", "."], cwd=folder, check=True)
    return folder / "arrays.fatbin"


@pytest.fixture(scope="module")
def lib(fatbin):
    return foldsmith.load(fatbin)


def ramp(*shape):
    return np.arange(1, np.prod(shape, dtype=int) + 1, dtype=np.int32).reshape(shape).copy()


def output_over_idle_hip(script, *arguments):
    variables = {"PYTHONPATH": BUILD / "python"}
    variables["FOLDSMITH_HIP_LIBRARY"] = BUILD / "tests/lib/libstub_hip.so"
    command = [sys.executable, "-B", "-c", script, *arguments]
    return subprocess.check_output(command, env=variables, text=True)


@pytest.mark.parametrize("device", [None, 0, 1])
def test_elements_outside_every_segment_are_zeros_or_what_the_caller_had(lib, device):
    def shifted(offsets, **outputs):
        x = ramp(8) if device is None else DeviceArray(ramp(8), device)
        return np.asarray(lib.shift(x, np.int32(offsets), **outputs)).tolist()

    assert shifted([0, 8]) == list(range(101, 109))
    assert shifted([2, 4]) == [0, 0, 103, 104, 0, 0, 0, 0]
    assert shifted([2, 4], y=-ramp(8)) == [-1, -2, 103, 104, -5, -6, -7, -8]


def test_places_that_no_subscript_names_are_zeros_or_what_the_caller_had():
    spec = """
[kernel.put]
dtype = "i32"
shape = ["n"]
axes = []
inputs = ["x", "slot"]
outputs.y = { each = "x", out_dtype = "i32", shape = [4], at = ["slot"] }
"""
    put = foldsmith.build(text=spec, targets="gfx942").put
    assert put(ramp(4), ramp(4) - 1).tolist() == [1, 2, 3, 4]
    assert put(ramp(2), np.int32([2, -1])).tolist() == [0, 0, 1, 0]
    assert put(ramp(2), np.int32([2, -1]), y=-ramp(4)).tolist() == [-1, -2, 1, -4]


def test_the_gaps_of_a_new_output_are_zeros(lib):
    foldsmith.to_device(ramp(128))  # Leaves its values in a block that will be used again.
    a, _ = lib.pair(DeviceArray(ramp(3, 4)), a0=8, a1=2)
    memory, capsule = np.empty(23, np.int32), a.__dlpack__()
    tensor = capsule_pointer(capsule, b"dltensor")
    hip("hipMemcpy", c_void_p(memory.ctypes.data), c_void_p.from_address(tensor), 92, 2)
    assert_array_equal(memory[::2], ramp(12) + 1)
    assert not memory[1::2].any()
    assert not lib.pair(ramp(3, 4), a0=8, a1=2).a.base.view(np.int32)[1::2].any()


def test_numpy_outputs_may_not_overlap(lib):
    x, out = ramp(3, 4), np.zeros((3, 4), np.int32)
    with pytest.raises(ValueError, match="pair: b overlaps a"):
        lib.pair(x, a=out, b=out)
    for strides in ((0, 4), (4, 4), (16, 2)):
        with pytest.raises(ValueError, match="pair: a has elements that overlap"):
            lib.pair(x, a=as_strided(out, strides=strides))
    assert not out.any()
    assert_array_equal(lib.pair(x, a=x).b, ramp(3, 4) + 2)  # The input was copied first.


@pytest.mark.parametrize("on_device", [False, True])
def test_outputs_are_refused_exactly_if_numpy_finds_that_they_share_memory(lib, on_device):
    random = np.random.default_rng(0)
    whole, verdicts = np.zeros((9, 12), np.int32), []
    twin = DeviceArray(whole)

    def part():
        down, across = random.choice([-2, -1, 1, 2, 3], 2)
        view = whole[::down, ::across]
        top, left = random.integers(0, np.subtract(view.shape, (2, 3)))
        return view[top : top + 3, left : left + 4]

    for _ in range(300):
        a, b = part(), part()
        outputs = {"a": twin.view(a), "b": twin.view(b)} if on_device else {"a": a, "b": b}
        verdicts.append(np.shares_memory(a, b))
        if verdicts[-1]:
            with pytest.raises(ValueError, match="b overlaps a"):
                lib.pair(ramp(3, 4), **outputs)
        else:
            lib.pair(ramp(3, 4), **outputs)
            if on_device:
                twin.read()
            assert_array_equal([a, b], [ramp(3, 4) + 1, ramp(3, 4) + 2])
    assert 50 < sum(verdicts) < 250


def test_a_numpy_output_may_be_unaligned_and_in_the_other_byte_order(lib):
    records = np.zeros((3, 4), [("flag", "u1"), ("value", ">i4")])
    lib.pair(ramp(3, 4), a=records["value"])
    assert_array_equal(lib.pair(records["value"]).a, ramp(3, 4) + 2)
    assert not records["flag"].any()


def test_numpy_sees_the_values_of_an_array():
    array = foldsmith.to_device(ramp(2, 3), 1)
    assert_array_equal(np.asarray(array), ramp(2, 3), strict=True)
    assert np.array(array, np.float64).dtype == np.float64
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(array, copy=False)


def test_results_can_be_pickled_and_copied(lib):
    x = ramp(3, 4)
    for source in (x, DeviceArray(x, 1)):
        result = lib.pair(source, a0=-8, a1=1)
        for again in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
            assert type(again) is type(result)
            assert_array_equal([again.a, again.b], [x + 1, x + 2])
    assert (again.a.strides, again.a.device) == ((-8, 1), 1)
    for values in (np.zeros((0, 3), bool), np.array(1.5, ml_dtypes.bfloat16)):
        assert_array_equal(copy.copy(foldsmith.to_device(values)).to_numpy(), values, strict=True)
    assert copy.deepcopy([lib]) == [lib]
    reader = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1])).b[0])"
    assert output_over_idle_hip(reader, pickle.dumps(lib.pair(x)).hex()) == "[3 4 5 6]\n"


@pytest.mark.parametrize("leading", [(), (5,), (2, 3), (2, 1, 3, 1), (2, 0)])
@pytest.mark.parametrize("wrap", [np.asarray, DeviceArray])
def test_any_number_of_axes_may_stand_for_the_first(lib, leading, wrap):
    x, by, turned = ramp(*leading, 6)[..., 1:5], ramp(*leading), ramp(4, *leading)
    turned = np.moveaxis(turned, 0, -1)
    total, y = lib.scale(wrap(x), wrap(by), wrap(turned))
    assert_array_equal(total, (x * by[..., None]).sum(-1, np.int32), strict=True)
    assert_array_equal(y, x * by[..., None] + turned, strict=True)


def test_leading_axes_must_agree_and_step_as_one(lib):
    x, by, turned = ramp(2, 3, 4), ramp(2, 3), ramp(2, 3, 4)
    with pytest.raises(ValueError, match=r"by has the shape \(3, 2\).*rows is \(2, 3\) as in x"):
        lib.scale(x, by.T, turned)
    with pytest.raises(ValueError, match=r"x has the strides \(20, 4, 1\)"):
        lib.scale(DeviceArray(ramp(2, 5, 4)[:, :3]), by, turned)


@pytest.mark.parametrize(
    ("keys", "folds"),
    [
        ('map = "x * index + coord(1) + count"', True),
        ('map = "x * rows", scalars.rows = "i32"', True),
        ('map = "x * coord(0)"', False),
        ('where = "coord(-2) > 0"', False),
        ('finish = "acc * rows"', False),
        ('strides = [1, "rows"]', False),
        ("axes = [0]", False),
        ('shape = ["rows", "rows"]', False),
        ("shape = [4, 4]", False),
        ('segments = { offsets = "i32", count = "m" }', True),
    ],
)
def test_axes_fold_only_where_no_result_could_tell(keys, folds):
    defaults = {"op": '"sum"', "dtype": '"i32"', "shape": '["rows", 4]', "axes": "[1]"}
    rest = ", ".join(f"{key} = {text}" for key, text in defaults.items() if f"{key} =" not in keys)
    kernel = foldsmith.build(text=f"kernel.k = {{ {rest}, {keys} }}", targets="gfx942").k
    more = {"offsets": np.int32([0, 4])} if "segments" in keys else {}
    more |= {"rows": 2} if "scalars" in keys else {}
    if folds:
        flat = kernel(ramp(4, 4), **more)
        assert_array_equal(kernel(ramp(2, 2, 4), **more), flat.reshape(2, 2, *flat.shape[1:]))
    else:
        with pytest.raises(ValueError, match=r"x has the shape \(2, 2, 4\)"):
            kernel(ramp(2, 2, 4))


def test_released_files_fold_and_clear_by_the_same_rules():
    first, second = (foldsmith.load(SOURCE / f"tests/fixtures/format{n}.fatbin") for n in (1, 2))
    assert_array_equal(first.top(ramp(2, 2, 3), bias=0).value, [[3, 6], [9, 12]])
    with pytest.raises(ValueError, match="x has the shape"):  # It reads coord(0).
        second.center(np.zeros((2, 2, 8), np.float32), np.zeros(8, np.float32))


def test_loading_a_file_again_takes_no_more_memory_but_sees_a_change(fatbin, tmp_path):
    script = """
import foldsmith, numpy, resource, sys
for turn in range(1000):
    foldsmith.load(sys.argv[1]).pair(numpy.zeros((3, 4), "i4"))
    if turn in (499, 999):
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""
    early, late = map(int, output_over_idle_hip(script, fatbin).split())
    assert late - early < 25 * fatbin.stat().st_size
    path = shutil.copy(fatbin, tmp_path)
    foldsmith.load(path).total(ramp(1, 4))
    (tmp_path / "arrays.toml").write_text(SPEC.replace('x + 1"', 'x + 7"'))
    subprocess.run([TOOL, "build", "arrays.toml", "-o", "."], cwd=tmp_path, check=True)
    assert_array_equal(foldsmith.load(path).pair(ramp(3, 4)).a, ramp(3, 4) + 7)


def test_outputs_of_changing_sizes_seldom_need_new_memory(fatbin):
    script = """
import ctypes, foldsmith, numpy, os, random, sys
fill, x = foldsmith.load(sys.argv[1]).fill, foldsmith.to_device(numpy.zeros(4096, "f4"))
random.seed(0)
for _ in range(2000):
    fill(x, rows=random.randint(1, 8192))
print(ctypes.c_int.in_dll(ctypes.CDLL(os.environ["FOLDSMITH_HIP_LIBRARY"]), "stub_frees").value)
foldsmith.empty_cache()
print(ctypes.c_int.in_dll(ctypes.CDLL(os.environ["FOLDSMITH_HIP_LIBRARY"]), "stub_frees").value)
"""
    frees, blocks = map(int, output_over_idle_hip(script, fatbin).split())
    assert frees == 0
    assert 0 < blocks < 50


def test_a_call_waits_only_for_a_library_that_names_no_stream(lib):
    for producer, waits in ((ExchangedArray, False), (DeviceArray, True)):
        x = producer(ramp(2, 4))
        before_the_kernel = Marker(0)
        lib.total(x)
        assert before_the_kernel.has_been_awaited() == waits


def test_the_current_stream_and_a_named_one_wait_for_each_other(lib, monkeypatch):
    for first in (0, 1):
        streams = new_stream(), new_stream()
        monkeypatch.setattr(ExchangedArray, "current_stream", streams[0])
        x = ExchangedArray(ramp(2, 4))
        earlier = Marker(streams[first])
        lib.total(x, stream=streams[1])
        assert not earlier.has_been_awaited()
        hip("hipStreamSynchronize", c_void_p(streams[1 - first]))
        assert earlier.has_been_awaited()


def test_a_result_keeps_cupys_stream_alive(lib, monkeypatch):
    class Stream:
        def __init__(self):
            self.ptr = new_stream()
            alive.add(self.ptr)

        def __del__(self):
            hip("hipStreamDestroy", c_void_p(self.ptr))
            alive.remove(self.ptr)

    alive, space = set(), types.SimpleNamespace
    ndarray = type("ndarray", (DeviceArray,), {})
    cupy = space(ndarray=ndarray, cuda=space(get_current_stream=lambda _: Stream()))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    y = lib.total(ndarray(ramp(2, 4)))
    gc.collect()
    assert_array_equal(consume(y, np.int64, new_stream()), [10, 26])
    del y
    assert not alive


def test_a_result_of_a_graph_waits_for_the_stream_that_replays_it(lib):
    x, capturing, replaying = foldsmith.to_device(ramp(2, 4)), new_stream(), new_stream()
    with captured(capturing) as replay:
        y = lib.total(x, stream=capturing)
    for read in (y.to_numpy, lambda: y.__dlpack__(stream=capturing)):
        replay(replaying)
        after_the_graph = Marker(replaying)
        read()
        assert after_the_graph.has_been_awaited()
    assert_array_equal(y, [10, 26])


def test_reusing_exported_memory_spoils_no_capture(lib):
    x, consumer, capturing = foldsmith.to_device(ramp(2, 4)), new_stream(), new_stream()
    stream, y = new_stream(), foldsmith.to_device(np.zeros(2, np.int64))
    foldsmith.empty_cache()
    earlier = Marker(consumer)
    with captured(capturing) as replay:
        for _ in range(300):  # As JAX imports results.
            lib.total(x, stream=stream).__dlpack__(stream=consumer)
        lib.total(x, out=y, stream=capturing)
    assert earlier.has_been_awaited()
    replay(capturing)
    assert_array_equal(y, [10, 26])


def test_hips_last_error_stays_with_whoever_caused_it(lib):
    simulator = ctypes.CDLL(str(BUILD / "lib/libfoldsmith_sim.so"))
    x = DeviceArray(ramp(2, 4))
    theirs = simulator.hipSetDevice(99)
    lib.total(x)
    assert simulator.hipGetLastError() == theirs != 0
    stream = c_void_p()
    hip("hipStreamCreate", byref(stream))
    hip("hipStreamDestroy", stream)
    with pytest.raises(foldsmith.Error):
        lib.total(foldsmith.to_device(ramp(2, 4)), stream=stream.value)
    assert simulator.hipGetLastError() == 0
