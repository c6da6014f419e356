"""The Python package, on the simulator."""

import ctypes
import inspect
import pydoc
import sys
import types
import unittest
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p
from unittest import mock

import numpy as np
from device_arrays import (
    DeviceArray,
    ExchangedArray,
    OldDeviceArray,
    consume,
    hip,
    loans,
    new_stream,
    use_simulator,
)
from harness import BUILD, SOURCE, Sandbox
from numpy.testing import assert_allclose, assert_array_equal

if not any((BUILD / "python/foldsmith").glob("_native*.so")):
    raise unittest.SkipTest("the Python package is not built")
use_simulator()

import foldsmith  # noqa: E402
import ml_dtypes  # noqa: E402

SPEC = """
name = "demo"
targets = ["gfx942", "gfx1100"]

[kernel.rstd]
op = "mean"
dtype = ["f32", "bf16"]
shape = ["rows", 64]
axes = [1]
dims.rows = { max = 100 }
scalars = { eps = "f32" }
map = "x * x"
finish = "rsqrt(acc + eps)"

[kernel.total]
op = "sum"
dtype = "i32"
shape = ["n"]

[kernel.dot]
op = "sum"
shape = ["rows", 3]
axes = [1]
inputs.a = { dtype = "i32", strides = ["pitch", -1] }
inputs.b = { dtype = "i32", layout = [0, 1] }
inputs.c = { dtype = "i32", strides = [0, 1] }
dims.pitch = { multiple_of = 2 }
map = "a * b + c"

[kernel.class]
op = "max"
shape = [2]
inputs = { in = "i8" }
scalars = { stream = "i8", lambda = "bool", big = "u64" }
finish = "lambda ? acc + stream : i64(big % 10)"
"""

STAGES = """
name = "stages"
targets = ["gfx942"]

[kernel.add_rms_norm]
dtype = ["f32", "f16"]
shape = ["rows", 64]
axes = [1]
inputs = { x = {}, residual = {}, w = { along = [1] } }
scalars = { eps = "f32" }
outputs.h = { each = "dtype(x + residual)", may_alias = "residual" }
outputs.rstd = { op = "mean", map = "h * h", finish = "rsqrt(acc + eps)", stored = false }
outputs.y = { each = "h * rstd * w", may_alias = "x" }

[kernel.grid]
shape = ["rows", "columns"]
inputs = { start = { dtype = "i32", along = [] }, step = { dtype = "i32", along = [0] } }
dims.pitch = { multiple_of = 4 }
outputs.padded = { each = "start + step * coord(1)", out_dtype = "i32", strides = ["pitch", 1] }
outputs.turned = { each = "padded", out_dtype = "i32", layout = [0, 1] }
"""

SEGMENTS = """
name = "ragged"
targets = ["gfx942"]

[kernel.sums]
op = "sum"
dtype = "i32"
shape = ["n"]
segments = { offsets = "i32", count = "count_of_sums" }
"""


def ramp(*shape, dtype=np.int32):
    return (np.arange(np.prod(shape)) * 7 % 23 - 11).astype(dtype).reshape(shape).copy()


def rstd(x):
    return 1 / np.sqrt(np.mean(np.float64(x) ** 2, axis=1) + 0.5)


def setUpModule():
    global lib
    lib = foldsmith.build(text=SPEC, targets=["gfx942", "gfx1100"])


class Calls(unittest.TestCase):
    def refused(self, kind, words, function, *arguments, **keywords):
        with self.assertRaises(kind) as caught:
            function(*arguments, **keywords)
        self.assertIn(words, str(caught.exception))

    def tearDown(self):
        self.assertEqual(loans, {})


class NumPyArrays(Calls):
    def test_the_type_of_an_array_chooses_among_a_list_of_kernels(self):
        for dtype, tolerance in ((np.float32, 1e-6), (ml_dtypes.bfloat16, 2**-8), (">f4", 1e-6)):
            x = ramp(5, 64, dtype=dtype)
            y = lib.rstd(x=x, eps=0.5)
            self.assertEqual((type(y), y.dtype.name), (np.ndarray, x.dtype.name))
            assert_allclose(np.float64(y), rstd(x), rtol=tolerance)
        self.refused(TypeError, "rstd_bf16: x has the type f32", lib.rstd_bf16, x, eps=1)

    def test_any_order_in_memory_will_do(self):
        a, b, c = ramp(3, 5).T, ramp(10, 6)[::-2, ::2], np.tile(ramp(3), (5, 1))
        assert_array_equal(lib.dot(a, b, c), (a * b + c).sum(axis=1))
        self.refused(ValueError, "dot: c has elements that differ", lib.dot, a, b, a)

    def test_an_output_that_is_given_is_filled_and_returned(self):
        x, whole = ramp(5, 64, dtype=np.float32), np.zeros(10, np.float32)
        out = whole[::2]
        self.assertIs(lib.rstd(x, eps=0.5, out=out), out)
        assert_allclose(out, rstd(x), rtol=1e-6)
        self.assertFalse(whole[1::2].any())
        out.flags.writeable = False
        self.refused(ValueError, "rstd: out is read-only", lib.rstd, x, eps=1, out=out)

    def test_no_elements_one_result_and_a_workspace(self):
        self.assertEqual(lib.rstd(np.zeros((0, 64), np.float32), eps=1).shape, (0,))
        for n in (0, 5, 100_000):
            total = lib.total(ramp(n))
            self.assertEqual((total.shape, total), ((), ramp(n).sum()))

    def test_a_released_file_gives_a_named_tuple(self):
        x = ramp(4, 3)
        result = foldsmith.load(SOURCE / "tests/fixtures/format1.fatbin").top(x, bias=2)
        self.assertEqual(result._fields, ("value", "where"))
        assert_array_equal(result.value, x.max(axis=1) + 2)
        assert_array_equal(result.where, x.argmax(axis=1))

    def test_scalars_are_checked_and_any_name_can_be_used(self):
        x, scalars = np.int8([3, 4]), {"stream": -128, "lambda_": np.True_, "big": 2**64 - 1}
        self.assertEqual(lib.class_(in_=x, **scalars, stream_=new_stream()), -124)
        self.assertEqual(lib["class"](x, **scalars | {"lambda_": False}), 5)
        for name, value, kind in (
            ("stream", 128, ValueError),
            ("stream", 1.0, TypeError),
            ("lambda_", 2, ValueError),
            ("big", -1, ValueError),
            ("big", 2**64, ValueError),
        ):
            self.refused(kind, f"class: {name} is", lib.class_, x, **scalars | {name: value})
        x = ramp(1, 64, dtype=np.float32)
        self.refused(TypeError, "rstd: eps is of type str", lib.rstd, x, eps="1")
        self.refused(ValueError, "eps is 1e+39, which f32 cannot hold", lib.rstd, x, eps=1e39)
        self.refused(TypeError, "'eps'", lib.rstd, x)

    def test_threads_share_a_library(self):
        sizes = range(30_000, 30_008)
        with ThreadPoolExecutor(4) as pool:
            totals = list(pool.map(lambda n: lib.total(ramp(n)), sizes))
        self.assertEqual(totals, [ramp(n).sum() for n in sizes])


class DeviceArrays(Calls):
    def test_every_kind_of_producer_on_each_device(self):
        x = ramp(5, 64, dtype=np.float32)
        for producer in (DeviceArray, OldDeviceArray, ExchangedArray, foldsmith.to_device):
            for device in (0, 1):
                y = lib.rstd(producer(x, device), eps=0.5)
                self.assertEqual((y.shape, y.dtype, y.device), ((5,), "f32", device))
                assert_allclose(consume(y, np.float32), rstd(x), rtol=1e-6)
                assert_array_equal(
                    y.to_numpy(), consume(y, np.float32, new_stream() * (1 - device))
                )
        current = ctypes.c_int(-1)
        hip("hipGetDevice", byref(current))
        self.assertEqual(current.value, 0)

    def test_named_strides_are_read_from_the_arrays(self):
        b, c = np.asfortranarray(ramp(5, 3)), np.broadcast_to(ramp(3), (5, 3))
        for a in (ramp(5, 8)[:, 4:1:-1], ramp(10, 4)[::-2, 2::-1]):
            out = DeviceArray(np.zeros(5, np.int64))
            self.assertIs(lib.dot(DeviceArray(a), DeviceArray(b), DeviceArray(c), out=out), out)
            assert_array_equal(out.read(), (a * b + c).sum(axis=1))
        # The stride of an axis of one element means nothing.
        a = ramp(5, 7)[:1, 2::-1]
        assert_array_equal(lib.dot(DeviceArray(a), b[:1], c[:1]).to_numpy(), [(a * b + c)[0].sum()])

    def test_what_does_not_fit_is_named(self):
        good = {
            "a": DeviceArray(ramp(5, 4)[:, 2::-1]),
            "b": DeviceArray(np.asfortranarray(ramp(5, 3))),
            "c": DeviceArray(np.broadcast_to(ramp(3), (5, 3))),
        }
        on_cuda, frozen = (DeviceArray(np.zeros(5, np.int64)) for _ in range(2))
        on_cuda.device, frozen.flags = (2, 0), 1
        broken = DeviceArray(ramp(5, 3))
        broken.streams = None
        for name, value, kind, words in (
            ("b", [1], TypeError, "is of type list"),
            ("b", None, TypeError, "must be given, since it has no default"),
            ("b", ramp(5, 3, dtype=np.int64), TypeError, "has the type i64 (int64), but must have"),
            ("b", DeviceArray(ramp(5, 3, dtype=np.complex64)), TypeError, "has a type that no"),
            ("b", np.ma.array(ramp(5, 3)), TypeError, "is a masked array"),
            ("b", ramp(15), ValueError, "has the shape (15,), but must have (rows, 3)"),
            ("b", ramp(4, 3), ValueError, "has the shape (4, 3), but must have (rows, 3), where "
             "rows is 5 as in a"),
            ("b", DeviceArray(ramp(5, 3)), ValueError, "has the strides (3, 1), in elements, but "
             "must have (1, 5)"),
            ("a", DeviceArray(ramp(5, 3)[:, ::-1]), ValueError, "has the strides (3, -1), in "
             "elements, but must have (pitch, -1), where pitch is a multiple of 2"),
            ("b", DeviceArray(ramp(5, 3), 1), ValueError, "is on device 1, but the arrays before"),
            ("b", foldsmith.to_device(ramp(5, 3), 1), ValueError, "is on device 1"),
            ("b", broken, ValueError, "cannot be used: 'NoneType' object has no attribute"),
            ("out", on_cuda, ValueError, "is on a CUDA device"),
            ("out", frozen, ValueError, "is read-only"),
            ("out", ramp(4, dtype=np.int64), ValueError, "has the shape (4,)"),
            ("stream", "main", TypeError, "must be a hipStream_t"),
        ):  # fmt: skip
            with self.subTest(words):
                self.refused(kind, f"dot: {name} {words}", lib.dot, **good | {name: value})
        too_many = ramp(101, 64, dtype=np.float32)
        self.refused(ValueError, "x has the shape (101, 64)", lib.rstd, too_many, eps=1)
        self.refused(TypeError, "must have f32 or bf16", lib.rstd, ramp(1, 64), eps=1)

    def test_an_output_may_not_overlap_an_input(self):
        whole = DeviceArray(ramp(3, 64, dtype=np.float32))
        x = whole.view(whole.array[:2])
        inside, after = whole.view(whole.array[1, 62:]), whole.view(whole.array[2, :2])
        self.refused(ValueError, "rstd: out overlaps x", lib.rstd, x, eps=0.5, out=inside)
        assert_allclose(lib.rstd(x, eps=0.5, out=after).read(), rstd(x.array), rtol=1e-6)

    def test_an_exported_array_outlives_its_owner(self):
        capsule = foldsmith.to_device(ramp(9)).__dlpack__()
        x = foldsmith.to_device(-ramp(9))
        foldsmith.empty_cache()
        holder = types.SimpleNamespace(
            __dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (10, 0)
        )
        self.assertEqual(lib.total(holder).to_numpy(), ramp(9).sum())
        self.refused(TypeError, "x has a __dlpack__ that gives no fresh", lib.total, holder)
        self.refused(BufferError, "without a copy", x.__dlpack__, dl_device=(1, 0))

    def test_memory_is_used_again_and_can_be_returned(self):
        def free_bytes():
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            hip("hipMemGetInfo", byref(free), byref(total))
            return free.value

        x = foldsmith.to_device(ramp(100_000))
        foldsmith.empty_cache()
        before = free_bytes()
        lib.total(x)
        after_one = free_bytes()
        for _ in range(3):
            lib.total(x)
        self.assertLess(after_one, before)
        self.assertEqual(free_bytes(), after_one)
        foldsmith.empty_cache()
        self.assertEqual(free_bytes(), before)


class OperandsOfTheirOwnShape(Calls):
    @classmethod
    def setUpClass(cls):
        cls.lib = foldsmith.build(text=STAGES, targets="gfx942")

    def test_outputs_may_be_the_inputs_that_they_alias(self):
        x, r, w = (ramp(*shape, dtype=np.float32) for shape in ((3, 64), (6, 32), (64,)))
        r = r.T.reshape(3, 64).copy()
        h, y = x + r, (x + r) * rstd(x + r)[:, None] * w
        for wrap, read in ((np.copy, np.asarray), (DeviceArray, DeviceArray.read)):
            a, b, weights = (wrap(array.copy()) for array in (x, r, w))
            result = self.lib.add_rms_norm(x=a, residual=b, w=weights, eps=0.5, y=a, h=b)
            self.assertTrue(result.y is a and result.h is b)
            assert_array_equal(read(b), h)
            assert_allclose(read(a), y, rtol=1e-6)
        halves = self.lib.add_rms_norm(*map(np.float16, (x, r, w)), eps=0.5)
        assert_allclose(halves.y, y, rtol=2**-10)

    def test_the_recipe_for_rms_norm(self):
        rms_norm = foldsmith.build(SOURCE / "recipes/rms_norm.toml", targets="gfx942").rms_norm
        x, w = ramp(3, 100, dtype=ml_dtypes.bfloat16), ramp(100, dtype=ml_dtypes.bfloat16)
        y = rms_norm(x=x, w=w, eps=0.5)
        assert_allclose(np.float64(y), np.float64(x) * rstd(x)[:, None] * np.float64(w), rtol=2**-8)
        in_place = foldsmith.to_device(x)
        assert_array_equal(rms_norm(x=in_place, w=w, eps=0.5, y=in_place).to_numpy(), y)

    def test_any_other_overlap_is_refused(self):
        whole = DeviceArray(ramp(5, 64, dtype=np.float32))
        x, shifted, r = (whole.view(whole.array[row : row + 2]) for row in (0, 1, 3))
        w, other = (DeviceArray(ramp(*shape, dtype=np.float32)) for shape in ((64,), (2, 64)))
        for outputs, words in (
            ({"y": shifted}, "y overlaps x, but is not the same array"),
            ({"y": r}, "y overlaps residual, which the spec does not allow"),
            ({"h": other, "y": other}, "y overlaps h"),
        ):
            self.refused(ValueError, words, self.lib.add_rms_norm, x, r, w, eps=1, **outputs)
        words = "w has the shape (2, 64), but must have (64,)"
        self.refused(ValueError, words, self.lib.add_rms_norm, x, r, x, eps=1)

    def test_dims_that_no_input_has(self):
        start, step = np.int32(7), ramp(3)
        expected = start + np.outer(step, range(5))
        for array in self.lib.grid(start, step, columns=5):
            assert_array_equal(array, expected)
        on_device = foldsmith.to_device(start), foldsmith.to_device(step)
        padded, turned = self.lib.grid(*on_device, columns=5)
        self.assertEqual((padded.strides, turned.strides), ((8, 1), (1, 3)))
        assert_array_equal(consume(turned, np.int32), expected)
        self.assertEqual(self.lib.grid(*on_device, columns=5, pitch=-12).padded.strides, (-12, 1))

        out = DeviceArray(np.zeros((3, 16), np.int32)[:, 2:7])
        assert_array_equal(self.lib.grid(*on_device, padded=out).padded.read(), expected)
        self.assertEqual(out.mirror.sum(), expected.sum())
        self.refused(TypeError, "grid: columns must be given", self.lib.grid, start, step)
        self.refused(ValueError, "overlap", self.lib.grid, start, step, columns=5, pitch=4)


class Streams(Calls):
    """A launch on a stream that is being captured runs only when the graph does."""

    def check_runs_on(self, stream, producer, /, **keywords):
        x, out = producer(ramp(100_000)), producer(np.zeros((), np.int64))
        graph, runnable = c_void_p(), c_void_p()
        foldsmith.empty_cache()
        hip("hipStreamBeginCapture", c_void_p(stream), 0)
        lib.total(x, out=out, **keywords)
        hip("hipStreamEndCapture", c_void_p(stream), byref(graph))
        self.assertEqual(out.read(), 0)
        foldsmith.empty_cache()  # The graph's workspace must stay.
        hip("hipGraphInstantiate", byref(runnable), graph, None, None, ctypes.c_size_t(0))
        hip("hipGraphLaunch", runnable, c_void_p(stream))
        self.assertEqual(out.read(), x.array.sum())
        return x.streams

    def test_a_named_stream_is_used_and_told_to_the_producer(self):
        stream = new_stream()
        for producer in (DeviceArray, OldDeviceArray):
            self.assertEqual(self.check_runs_on(stream, producer, stream=stream), [stream])
        self.assertEqual(self.check_runs_on(stream, ExchangedArray, stream=stream), [])

    def test_a_graph_follows_offsets_that_change_after_its_capture(self):
        segment_sums = foldsmith.build(text=SEGMENTS, targets="gfx942").sums
        x, out = DeviceArray(ramp(100_000)), DeviceArray(np.zeros(3, np.int64))
        offsets = DeviceArray(np.zeros(4, np.int32))
        stream, graph, runnable = c_void_p(new_stream()), c_void_p(), c_void_p()
        hip("hipStreamBeginCapture", stream, 0)
        segment_sums(x, offsets, out=out, stream=stream.value)
        hip("hipStreamEndCapture", stream, byref(graph))
        hip("hipGraphInstantiate", byref(runnable), graph, None, None, ctypes.c_size_t(0))
        for cuts in ([0, 5, 99_000, 100_000], [7, 60_000, 60_000, 60_003], [1, 2, 4, 9]):
            hip("hipMemcpy", offsets.memory, (ctypes.c_int32 * 4)(*cuts), ctypes.c_size_t(16), 1)
            hip("hipGraphLaunch", runnable, stream)
            assert_array_equal(out.read(), [part.sum() for part in np.split(x.array, cuts)[1:-1]])

    def test_the_current_stream_comes_from_dlpack(self):
        stream = new_stream()
        with mock.patch.object(ExchangedArray, "current_stream", stream):
            self.assertEqual(self.check_runs_on(stream, ExchangedArray), [])

    def test_or_from_cupy(self):
        stream = new_stream()
        space = types.SimpleNamespace
        ndarray = type("array", (DeviceArray,), {})
        cupy = space(ndarray=ndarray, cuda=space(get_current_stream=lambda _: space(ptr=stream)))
        with mock.patch.dict(sys.modules, cupy=cupy):
            self.assertEqual(self.check_runs_on(stream, ndarray), [stream])

    def test_a_consumer_on_another_stream_waits_for_the_result(self):
        stream, other, graph = new_stream(), new_stream(), c_void_p()
        x, capturing = foldsmith.to_device(ramp(5)), ctypes.c_int()
        hip("hipStreamBeginCapture", c_void_p(stream), 0)
        lib.total(x, stream=stream).__dlpack__(stream=other)
        # Waiting for captured work is what draws a stream into a capture.
        hip("hipStreamIsCapturing", c_void_p(other), byref(capturing))
        self.refused(ValueError, "x is on the CPU", lib.total, ramp(5), stream=stream)
        hip("hipStreamEndCapture", c_void_p(stream), byref(graph))
        self.assertEqual(capturing.value, 1)


class Library(Sandbox):
    def test_help_shows_the_signature(self):
        signature = (
            "rstd(x: f32|bf16[rows, 64], *, eps: f32, out: f32|bf16[rows] = None, "
            "stream: Stream = None) -> f32|bf16[rows]"
        )
        self.assertEqual(f"rstd{inspect.signature(lib.rstd)}", signature)
        self.assertIn("rstd(x: f32|bf16[rows, 64]", pydoc.plaintext.document(lib.rstd))
        self.assertIn("a: i32[rows, 3], strides [pitch, -1]", pydoc.plaintext.document(lib.dot))
        self.assertEqual(dir(lib), ["class", "dot", "rstd", "rstd_bf16", "rstd_f32", "total"])
        with self.assertRaisesRegex(AttributeError, "no kernel 'totl'; did you mean total"):
            lib.totl  # noqa: B018

    def test_a_bad_file_is_refused(self):
        self.assertRaises(FileNotFoundError, foldsmith.load, self.folder / "none")
        with self.assertRaisesRegex(foldsmith.Error, "not a fat binary") as caught:
            foldsmith.load(self.write("demo.toml", SPEC))
        self.assertEqual(caught.exception.status, "FOLDSMITH_ERROR_CORRUPT")

    def test_only_a_call_needs_hip_and_only_its_arrays_need_numpy(self):
        script = f"""
import sys, foldsmith
total = foldsmith.load({str(SOURCE / "tests/fixtures/format1.fatbin")!r}).total
assert "numpy" not in sys.modules
import numpy
total(numpy.float32([1]))
"""
        variables = {"PYTHONPATH": BUILD / "python", "FOLDSMITH_HIP_LIBRARY": "/no/hip.so"}
        output = self.call(sys.executable, "-c", script, status=1, **variables)
        self.assertIn("foldsmith.Error: cannot open the HIP runtime /no/hip.so", output)
