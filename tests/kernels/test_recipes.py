"""Each recipe, as `foldsmith init` writes it, against the usual definition of its operation.

The formulas are NumPy in float64, and are not taken from the specs. A gradient is that of the
forward formula, by the complex step. Each recipe also meets its edge cases, as PyTorch has them.
"""

import os
import re
import subprocess
import tomllib
from itertools import pairwise, product

import numpy as np
import pytest

# Recipes take turns on the two wave sizes, except those that were once wrong, or unless the run is
# exhaustive.
TARGETS = ["gfx942", "gfx1100"]
ON_BOTH = {
    "rms_norm",
    "layer_norm",
    "batch_norm_stats",
    "cross_entropy",
    "route_sigmoid",
    "edge_softmax",
}
ROWS, WIDTH, EPS = 5, 1003, 1e-3
# Of each format: the significand's digits, and the exponent of the least normal number.
BF16, F16, F32 = (8, -126), (11, -14), (24, -126)
BF16_MAX, F32_MAX = 255 * 2.0**120, float(np.finfo("f4").max)
LEAST_SCALE = 1.2e-38
FP8 = {"": ((4, -6), 448), "_fnuz": ((4, -7), 240)}


def foldsmith(*words):
    result = subprocess.run(
        [os.environ["FOLDSMITH"], *map(str, words)], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def spacing(values, form):
    digits, least_exponent = form
    return 2.0 ** (np.maximum(np.frexp(values)[1] - 1, least_exponent) - digits + 1)


def rounded(values, form):
    return np.round(values / spacing(values, form)) * spacing(values, form)


def rms_norm(x, w, eps=EPS):
    return x / np.sqrt(np.mean(x**2, -1, keepdims=True) + eps) * w


def standardize(x, axes=-1, eps=EPS):
    centred = x - x.mean(axes, keepdims=True)
    return centred / np.sqrt(np.mean(centred**2, axes, keepdims=True) + eps)


def softmax(x):
    powers = np.exp(x - x.real.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def log_softmax(x):
    below = x - x.max(-1, keepdims=True, initial=-np.inf)
    return below - np.logaddexp.reduce(below, -1, keepdims=True)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def gradient(loss, at):
    """Of a loss with one value for each row of `at`, or with one in all if `at` is a vector."""
    steps = 1e-30j * np.eye(at.shape[-1])
    return np.stack([loss(at + step).imag for step in steps], -1) * 1e30


class Recipes:
    """A method check_NAME for each recipe."""

    def __init__(self, name, target, folder):
        self.target, self.folder = target, folder
        self.random = np.random.default_rng(1)
        spec = folder / f"{name}.toml"
        foldsmith("init", spec, "--recipe", name)
        foldsmith("build", spec, "-o", folder, "--targets", target)
        self.fatbin = spec.with_suffix(".fatbin")
        self.kernels = tomllib.loads(spec.read_text())["kernel"]
        self.unchecked = set(self.kernels)

    def draw(self, *shape, form=BF16, mean=0.3):
        """Rows of different sizes, which the format holds."""
        shape = shape or (ROWS, WIDTH)
        sizes = self.random.uniform(0.5, 2, (*shape[:-1], 1))
        return rounded(self.random.normal(mean, 1, shape) * sizes, form)

    def edges(self, form=BF16):
        """Constant rows and rows at the ends of the range: long ones, and then of one element."""
        most = {BF16: BF16_MAX, F16: 65504, F32: F32_MAX}[form]
        least = 2.0 ** form[1]
        for width in (WIDTH, 1):
            noise = self.random.uniform(-1, 1, width)
            signs = np.where(np.arange(width) % 3 == 0, 1, -1)
            rows = [np.full(width, value) for value in (9772.235, 0, most, -least)]
            rows += [signs * most, signs * min(1e20, most), signs * min(3e17, most)]
            rows += [noise * most, noise * most**0.5, noise * least**0.5, noise * least * 64]
            yield rounded(np.array(rows), form)

    def edges_and_none(self, form=BF16):
        return [*self.edges(form), np.zeros((2, 0)), np.zeros((0, 8))]

    def in_f32(self, name, extent, size):
        """Goes on with the recipe's `dtype` changed, as a user would, and one extent fixed."""
        spec = self.folder / "changed.toml"
        text = (self.folder / f"{name}.toml").read_text()
        text += f"\n[kernel.{name}.dims]\n{extent} = {{ min = {size}, max = {size} }}\n"
        spec.write_text(re.sub(r'^dtype = "\w+"', 'dtype = "f32"', text, flags=re.MULTILINE))
        foldsmith("build", spec, "-o", self.folder, "--targets", self.target)
        self.fatbin = spec.with_suffix(".fatbin")

    def call(self, kernel, dtype=np.float32, **arguments):
        """Float arrays are given as `dtype`, unless they are float32. Returns every output."""
        self.unchecked.discard(kernel)
        words = ["run", self.fatbin, kernel, "--device", f"sim:{self.target}"]
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                np.save(self.folder / name, value.astype(dtype) if value.dtype == float else value)
                words += ["--input", f"{name}={self.folder / name}.npy"]
            else:
                is_scalar = name in self.kernels[kernel].get("scalars", {})
                words += ["--scalar" if is_scalar else "--dim", f"{name}={value}"]
        outputs = self.kernels[kernel]["outputs"]
        paths = {
            name: self.folder / f"result_{name}.npy"
            for name in outputs
            if outputs[name].get("stored", True)
        }
        foldsmith(*words, *(f"--output={name}={path}" for name, path in paths.items()))
        return {name: np.load(path).astype(float) for name, path in paths.items()}

    def expect(self, results, cancels=False, **expected):
        """Each is (values, format), and may be off by its last rounding and some of float32's.

        Where terms cancel, those of float32 are relative to the greatest value of the row.
        """
        assert results.keys() == expected.keys()
        for name, (values, form) in expected.items():
            assert results[name].shape == values.shape, name
            sizes = np.abs(values)
            if cancels:
                sizes = np.fmax.reduce(sizes, -1, keepdims=True, initial=0)
            allowed = spacing(values, form) / 2 + 2e-6 * sizes + 2.0**-148
            is_near = np.abs(results[name] - values) <= allowed
            is_near |= results[name] == rounded(values, form).astype("f4")
            wrong = ~(is_near | np.isnan(values) & np.isnan(results[name]))
            assert not wrong.any(), (
                name,
                np.argwhere(wrong)[0],
                results[name][wrong],
                values[wrong],
            )

    def check_rms_norm(self, kernel="rms_norm"):
        x, w = self.draw(), self.draw(WIDTH)
        self.expect(self.call(kernel, x=x, w=w, eps=EPS), y=(rms_norm(x, w), BF16))
        for x, eps in product(self.edges_and_none(), (EPS, 0)):
            w = self.draw(x.shape[1])
            self.expect(self.call(kernel, x=x, w=w, eps=eps), y=(rms_norm(x, w, eps), BF16))

    def check_portable_rms_norm(self):
        self.check_rms_norm("portable_rms_norm")
        x, w = self.draw(40, WIDTH), self.draw(WIDTH)
        alone = self.call("portable_rms_norm", x=x[17:18], w=w, eps=EPS)["y"]
        batch = self.call("portable_rms_norm", x=x, w=w, eps=EPS)["y"]
        np.testing.assert_array_equal(alone[0], batch[17])

    def check_add_rms_norm(self):
        x, residual, w = self.draw(), self.draw(), self.draw(WIDTH)
        h = rounded(x + residual, BF16)
        results = self.call("add_rms_norm", x=x, residual=residual, w=w, eps=EPS)
        self.expect(results, h=(h, F32), y=(rms_norm(h, w), BF16))
        for x in self.edges_and_none():
            w = self.draw(x.shape[1])
            results = self.call("add_rms_norm", x=x * 0, residual=x, w=w, eps=EPS)
            self.expect(results, h=(x, F32), y=(rms_norm(x, w), BF16))

    def check_add_rms_norm_fp8(self):
        for x, residual in [(self.draw(), self.draw()), *((x, 0 * x) for x in self.edges())]:
            w = self.draw(x.shape[1])
            h = rounded(x + residual, BF16)
            y = rms_norm(h, w)
            for suffix, (form, greatest) in FP8.items():
                kernel = f"add_rms_norm_fp8{suffix}"
                results = self.call(kernel, x=x, residual=residual, w=w, eps=EPS)
                scale = (np.abs(y).max(1) / greatest).clip(LEAST_SCALE)
                self.expect(results, h=(h, F32), scale=(scale, F32), q=(y / scale[:, None], form))

    def check_rms_norm_backward(self):
        x, dy, w = self.draw(), self.draw(), self.draw(WIDTH)
        dx = gradient(lambda at: (rms_norm(at, w) * dy).sum(1), x)
        rstd = (np.mean(x**2, 1) + EPS) ** -0.5
        results = self.call("rms_norm_dx", dy=dy, x=x, w=w, eps=EPS)
        self.expect(results, cancels=True, dx=(dx, BF16), rstd=(rstd, F32))
        dw = gradient(lambda at: (rms_norm(x, at) * dy).sum(), w)
        results = self.call("rms_norm_dw", dy=dy, x=x, rstd=results["rstd"])
        self.expect(results, cancels=True, dw=(dw, F32))
        for x in self.edges_and_none():
            dy, w = self.draw(*x.shape), self.draw(x.shape[1])
            rstd = (np.mean(x**2, 1) + EPS) ** -0.5
            results = self.call("rms_norm_dx", dy=dy, x=x, w=w, eps=EPS)
            normal = x * rstd[:, None]
            self.expect({"rstd": results["rstd"]}, rstd=(rstd, F32))
            self.expect_dx(results["dx"], dy * w, normal, rstd, shift=0)
            results = self.call("rms_norm_dw", dy=dy, x=x, rstd=rstd)
            self.expect(results, cancels=True, dw=((dy * normal).sum(0), F32))

    def expect_dx(self, dx, g, normal, rstd, shift):
        """A norm's gradient, whose terms may cancel throughout a row."""
        right = (g - shift - normal * (g * normal).mean(1, keepdims=True)) * rstd[:, None]
        terms = np.abs(g).max(1, initial=0) * rstd
        allowed = spacing(right, BF16) / 2 + 2e-6 * terms[:, None]
        np.testing.assert_array_less(np.abs(dx - right), allowed)

    def check_layer_norm(self):
        x, gamma, beta = self.draw(mean=3), self.draw(WIDTH), self.draw(WIDTH)
        self.expect(
            self.call("layer_norm", x=x, gamma=gamma, beta=beta, eps=EPS),
            cancels=True,
            y=(standardize(x) * gamma + beta, BF16),
            mean=(x.mean(1), F32),
            rstd=((x.var(1) + EPS) ** -0.5, F32),
        )
        for x, eps in product(self.edges_and_none(), (EPS, 0)):
            self.normalise_layer(x, eps, BF16)
        self.in_f32("layer_norm", "hidden", 5120)
        self.normalise_layer(np.full((1, 5120), rounded(9772.235, F32)), 1e-5, F32)

    def normalise_layer(self, x, eps, form):
        gamma = self.draw(x.shape[1])
        results = self.call("layer_norm", x=x, gamma=gamma, beta=0 * gamma, eps=eps)
        np.testing.assert_allclose(results["rstd"], (x.var(1) + eps) ** -0.5, 2e-6)
        sizes = np.abs(x).max(1, initial=0).clip(1e-38)
        np.testing.assert_allclose(results["mean"] / sizes, x.mean(1) / sizes, atol=1e-6)
        self.expect({"y": results["y"]}, cancels=True, y=(standardize(x, eps=eps) * gamma, form))

    def check_layer_norm_backward(self):
        x, dy, gamma = self.draw(), self.draw(), self.draw(WIDTH)
        saved = {"dy": dy, "x": x, "mean": x.mean(1), "rstd": (x.var(1) + EPS) ** -0.5}
        dx = gradient(lambda at: (standardize(at) * gamma * dy).sum(1), x)
        self.expect(self.call("layer_norm_dx", gamma=gamma, **saved), cancels=True, dx=(dx, BF16))
        normal = standardize(x)
        self.expect(
            self.call("layer_norm_dparams", **saved),
            cancels=True,
            dgamma=(gradient(lambda at: (normal * at * dy).sum(), gamma), F32),
            dbeta=(gradient(lambda at: ((normal * gamma + at) * dy).sum(), gamma), F32),
        )
        for x in self.edges_and_none():
            dy, gamma = self.draw(*x.shape), self.draw(x.shape[1])
            rstd = (x.var(1) + EPS) ** -0.5
            saved = {"dy": dy, "x": x, "mean": x.mean(1), "rstd": rstd}
            dx = self.call("layer_norm_dx", gamma=gamma, **saved)["dx"]
            g, normal = dy * gamma, standardize(x)
            self.expect_dx(dx, g, normal, rstd, shift=g.mean(1, keepdims=True))
            results = self.call("layer_norm_dparams", **saved)
            self.expect(
                results, cancels=True, dgamma=((dy * normal).sum(0), F32), dbeta=(dy.sum(0), F32)
            )

    def check_group_norm(self):
        x = self.draw(2, 12, 49, form=F16)
        gamma, beta = self.draw(12, 1, form=F16), self.draw(12, 1, form=F16)
        y = standardize(x.reshape(2, 4, -1)).reshape(x.shape) * gamma + beta
        grouped = {"gamma": gamma.reshape(4, 3), "beta": beta.reshape(4, 3)}
        results = self.call("group_norm", np.float16, x=x.reshape(2, 4, 3, 49), eps=EPS, **grouped)
        self.expect(results, cancels=True, y=(y.reshape(2, 4, 3, 49), F16))
        for x in self.edges_and_none(F16):
            self.normalise_groups(x, np.float16, F16)
        self.in_f32("group_norm", "pixels", WIDTH)
        self.normalise_groups(next(self.edges(F32)), np.float32, F32)

    def normalise_groups(self, x, dtype, form):
        ones, x = np.ones((1, 1)), x[:, None, None]
        results = self.call("group_norm", dtype, x=x, gamma=ones, beta=0 * ones, eps=EPS)
        self.expect(results, cancels=True, y=(standardize(x), form))

    def check_batch_norm_stats(self):
        x = self.draw(3, 6, 49, form=F16)
        mean, var = self.random.uniform(0.5, 2, (2, 6)).astype(np.float32)
        running = {"running_mean": mean, "running_var": var, "momentum": 0.1}
        self.expect(
            self.call("batch_norm_stats", np.float16, x=x, eps=EPS, **running),
            mean=(x.mean((0, 2)), F32),
            rstd=((x.var((0, 2)) + EPS) ** -0.5, F32),
            new_mean=(mean + 0.1 * (x.mean((0, 2)) - mean), F32),
            new_var=(var + 0.1 * (x.var((0, 2), ddof=1) - var), F32),
        )
        for shape in ((1, 6, 1), (0, 6, 49)):
            results = self.call(
                "batch_norm_stats", np.float16, x=np.ones(shape), eps=EPS, **running
            )
            np.testing.assert_array_equal([results["new_mean"], results["new_var"]], [mean, var])
        x = next(self.edges(F16))[:6]
        results = self.call("batch_norm_stats", np.float16, x=x[None], eps=EPS, **running)
        np.testing.assert_array_equal(results["mean"][:4], x[:4, 0])
        np.testing.assert_allclose(results["rstd"], (x.var(1) + EPS) ** -0.5, 2e-6)
        np.testing.assert_allclose(results["new_var"], 0.9 * var + 0.1 * x.var(1, ddof=1), 2e-6)

    def check_l2_normalize(self):
        x = self.draw() * [[1], [0], [2.0**-20], [2.0**70], [1]]
        for rows, eps in product([x, *self.edges_and_none()], (EPS, 1e-40)):
            y = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(eps)
            self.expect(self.call("l2_normalize", x=rows, eps=eps), y=(y, BF16))

    def logits(self):
        masked = np.array([[-np.inf, -np.inf], [-np.inf, 1], [np.inf, 1], [17, 0], [-60, 0]])
        return [self.draw(mean=100), masked, *self.edges_and_none()]

    def check_softmax(self):
        for x in self.logits():
            self.expect(self.call("softmax", x=x), y=(softmax(x), BF16))

    def check_log_softmax(self):
        walked = np.where(np.arange(70000) == [[0], [40000]], 32.0, 0)
        for x in [*self.logits(), walked]:
            self.expect(self.call("log_softmax", x=x), y=(log_softmax(x), BF16))

    def check_silu_mul(self):
        for gate in [self.draw() * 32, *self.edges_and_none()]:
            up = self.draw(*gate.shape)
            results = self.call("silu_mul", gate=gate, up=up)
            self.expect(results, y=(gate * sigmoid(gate) * up, BF16))

    def check_causal_softmax(self):
        x, lengths = self.draw(4, 2, 5, 70), np.array([70, 67, 1, 0], np.int32)
        seen = np.tri(5, 70, 70 - 5, bool) & (np.arange(70) < lengths[:, None, None, None])
        y = np.zeros(x.shape)
        y[:3] = softmax(np.where(seen, 0.125 * x, -np.inf)[:3])
        self.expect(self.call("causal_softmax", x=x, lengths=lengths, scale=0.125), y=(y, BF16))
        for x, length in product(self.logits(), (-1, 2**31 - 1)):
            sees = (x > -np.inf).any(1, keepdims=True) & (length > 0)
            lengths = np.full(len(x), length, np.int32)
            results = self.call("causal_softmax", x=x[:, None, None], lengths=lengths, scale=0.5)
            self.expect(results, y=(np.where(sees, softmax(x / 2), 0)[:, None, None], BF16))

    def check_softmax_backward(self):
        # Sixty-fourths that add up to 1 are a softmax that bf16 holds exactly.
        y = (1 + self.random.multinomial(64 - 24, [1 / 24] * 24, ROWS)) / 64
        dy = self.draw(ROWS, 24)
        dx = gradient(lambda at: (softmax(at) * dy).sum(1), np.log(y))
        self.expect(self.call("softmax_backward", dy=dy, y=y), cancels=True, dx=(dx, BF16))
        shares = np.tile([0.75, 0.125, 0.125], (3, 1))
        ends = np.array([[1, -1, -1], [1, 1, 1], [0, 2.0**-250, 0]]) * BF16_MAX
        for dy, y in ((ends, shares), (ends[:, :1], np.ones((3, 1))), (ends[:, :0], shares[:, :0])):
            dx = y * (dy - (dy * y).sum(1, keepdims=True))
            self.expect(self.call("softmax_backward", dy=dy, y=y), dx=(dx, BF16))

    def check_cross_entropy(self):
        logits, label = self.draw(), np.array([0, 500, -100, WIDTH - 1, 7])

        def loss(at):
            return -np.log(softmax(at)[np.arange(ROWS), label]) * (label != -100)

        self.expect(
            self.call("cross_entropy", logits=logits, label=label, ignored=-100, scale=0.25),
            loss=(loss(logits), F32),
            grad=(0.25 * gradient(loss, logits), BF16),
        )
        for logits in self.logits():
            if logits.size > 0:
                self.classify(logits, np.zeros(len(logits), int), BF16)
        self.in_f32("cross_entropy", "classes", 4)
        self.classify(np.array([[17, 0, -np.inf, -np.inf], [1, 2, 3, 4]]), np.array([0, 3]), F32)
        label = np.array([4, -1, 2**32, -100])
        wrong = np.where(label == -100, 0, np.nan)
        logits = np.tile([1.0, 2, 3, 4], (4, 1))
        results = self.call("cross_entropy", logits=logits, label=label, ignored=-100, scale=1)
        self.expect(results, loss=(wrong, F32), grad=(wrong[:, None] + 0 * logits, F32))

    def classify(self, logits, label, form):
        is_label = np.arange(logits.shape[1]) == label[:, None]
        others = np.where(is_label, 0, softmax(logits))
        loss = -log_softmax(logits)[is_label]
        grad = np.where(is_label, -others.sum(1, keepdims=True) + 0 * softmax(logits), others)
        results = self.call("cross_entropy", logits=logits, label=label, ignored=-100, scale=1)
        self.expect(results, loss=(loss, F32), grad=(grad, form))

    def quantize_to_fp8(self, kernel, x):
        for suffix, (form, greatest) in FP8.items():
            scale = (np.abs(x).max(-1) / greatest).clip(LEAST_SCALE)
            results = self.call(kernel + suffix, x=x)
            self.expect(results, scale=(scale, F32), q=(x / scale[..., None], form))
        scale = (np.abs(x).max(-1) / 224).clip(LEAST_SCALE)
        results = self.call(f"{kernel}_fnuz", x=x, limit=224)
        self.expect(results, scale=(scale, F32), q=(x / scale[..., None], FP8["_fnuz"][0]))

    def check_fp8_per_tensor(self):
        self.quantize_to_fp8("fp8_per_tensor", self.draw(50021))
        for rows in self.edges():
            for x in rows[[1, 7, 9]]:
                self.quantize_to_fp8("fp8_per_tensor", x)

    def check_fp8_per_token(self):
        for x in [self.draw(), *self.edges()]:
            self.quantize_to_fp8("fp8_per_token", x)

    def check_fp8_per_128(self):
        self.quantize_to_fp8("fp8_per_128", self.draw(ROWS, 7, 128))
        self.quantize_to_fp8("fp8_per_128", next(self.edges())[:, None, :128].copy())

    def microscale(self, kernel, form, greatest):
        x = self.draw(ROWS, 40, 32) * 2.0 ** self.random.integers(-120, 120, (ROWS, 40, 1))
        # Every peak of one binade, which passes each point at which a scale steps.
        x[1:].reshape(-1, 32)[:128] = self.draw(128, 32) / 16
        x[1:].reshape(-1, 32)[:128, 7] = -np.arange(128, 256)
        x[0, :5] = [[0], [2.0**-133], [255 * 2.0**120], [np.nan], [-np.inf]]
        peak, top = np.abs(x).max(-1), np.floor(np.log2(greatest))
        with np.errstate(all="ignore"):
            exponents = {
                "": np.floor(np.log2(peak)) - top,
                "_ceil": np.ceil(np.log2(peak / greatest)),
                "_even": np.floor(np.log2(rounded(peak, (form[0], -999)))) - top,
            }
            for suffix, exponent in exponents.items():
                scale = np.where(np.isfinite(peak), 2.0 ** np.clip(exponent, -127, 127), np.nan)
                q = np.clip(rounded(x / scale[..., None], form), -greatest, greatest)
                results = self.call(kernel + suffix, x=x)
                np.testing.assert_array_equal(results["scale"], scale)
                np.testing.assert_array_equal(results["q"], q if top > 2 else np.nan_to_num(q))

    def check_mxfp8(self):
        self.microscale("mxfp8", *FP8[""])

    def check_mxfp4(self):
        self.microscale("mxfp4", (2, 0), 6)

    def check_i8_per_token(self):
        whole_numbers = (8, 7)
        for x in [self.draw(), *self.edges()]:
            scale = (np.abs(x).max(1) / 127).clip(LEAST_SCALE)
            results = self.call("i8_per_token", x=x)
            self.expect(results, scale=(scale, F32), q=(x / scale[:, None], whole_numbers))

    def route(self, results, scores, log_weights, scale=1):
        experts = np.argsort(-scores, axis=1, kind="stable")[:, :8]
        weights = softmax(np.take_along_axis(log_weights, experts, 1)) * scale
        self.expect(results, experts=(experts, F32), weights=(weights, F32))

    def hard_logits(self):
        rising = np.linspace(0, 1, 256)
        rows = [np.where(rising > 0.97, -88.8, -100), 17.5 + 22.5 * rising, rising * 50 - 1000]
        return rounded(np.array([*rows, *next(self.edges(F32))[:, :256]]), F32)

    def check_route_softmax(self):
        for x in (self.draw(21, 256, form=F32, mean=100), self.hard_logits()):
            self.route(self.call("route_softmax", x=x), x, x)

    def check_route_sigmoid(self):
        x, bias = self.draw(21, 256, form=F32), self.draw(256, form=F32) / 8
        results = self.call("route_sigmoid", x=x, bias=bias, scale=2.5)
        self.route(results, sigmoid(x) + bias, -np.logaddexp(0, -x), 2.5)
        x = self.hard_logits()
        for bias in (0.0, 0.25):
            results = self.call("route_sigmoid", x=x, bias=np.full(256, bias), scale=1)
            self.route(results, x, -np.logaddexp(0, -x))
        # The bias selects experts whose scores underflow beside the others'.
        bias = np.maximum(9.0 - np.arange(256), 1)
        x = np.where(bias > 1, -200 - bias, 0)[None]
        results = self.call("route_sigmoid", x=x, bias=bias, scale=1)
        self.route(results, sigmoid(x) + bias, -np.logaddexp(0, -x))

    def check_top_k(self):
        x = self.draw(4, 50257, form=F16)
        x[2], x[3] = -F32_MAX, rounded(x[3] * 2.0**-140, F32)
        tokens = np.argsort(-x, axis=1, kind="stable")[:, :50]
        logits = -np.sort(-x)[:, :50]
        self.expect(self.call("top_k", x=x), logits=(logits, F32), tokens=(tokens, F32))

    def check_nan_moments(self):
        x = self.draw(form=F32, mean=3)
        x[self.random.random(x.shape) < [[0], [0.1], [0.5], [0.99], [1]]] = np.nan
        numbers = np.ma.masked_invalid(x)
        self.expect(
            self.call("nan_moments", x=x),
            mean=(numbers.mean(1).filled(np.nan), F32),
            var=(numbers.var(1).filled(np.nan), F32),
            numbers=(numbers.count(1), F32),
        )
        for x in self.edges_and_none(F32):
            results = self.call("nan_moments", x=x)
            sizes = np.abs(x).max(1, initial=1e-38)
            np.testing.assert_allclose(results.pop("mean") / sizes, x.mean(1) / sizes, atol=1e-6)
            variance = (x - x[:, :1]).var(1)
            self.expect(results, var=(variance, F32), numbers=(np.full(len(x), x.shape[1]), F32))

    def draw_offsets(self):
        """Returns them, and the slice of each segment."""
        offsets = np.cumsum([0, 3, 0, 1, 70, 9, 0, 900, 20], dtype=np.int32)
        return offsets, [slice(*ends) for ends in pairwise(offsets)]

    def check_csr_row_sums(self):
        offsets, rows = self.draw_offsets()
        values = self.draw(WIDTH, form=F32, mean=3)
        sums = np.array([values[row].sum() for row in rows])
        self.expect(self.call("csr_row_sums", values=values, offsets=offsets), sums=(sums, F32))
        values = np.array([F32_MAX, -F32_MAX, 2.0**-149, 2.0**-149])
        results = self.call("csr_row_sums", values=values, offsets=np.int32([-5, 1, 2, 2, 99]))
        self.expect(results, sums=(np.array([F32_MAX, -F32_MAX, 0, 2.0**-148]), F32))

    def check_graph_pool(self):
        offsets, graphs = self.draw_offsets()
        x = self.draw(WIDTH, 24, form=F32, mean=5)
        nodes = [x[graph] if graph.stop > graph.start else np.zeros((1, 24)) for graph in graphs]
        self.expect(
            self.call("graph_pool", x=x, offsets=offsets),
            total=(np.array([some.sum(0) for some in nodes]), F32),
            mean=(np.array([some.mean(0) for some in nodes]), F32),
            top=(np.array([some.max(0) for some in nodes]), F32),
        )
        x = np.tile([F32_MAX, -(2.0**-149)], (3, 1))
        results = self.call("graph_pool", x=x, offsets=np.int32([-1, 1, 99]))
        self.expect(results, total=(x[:2] * [[1], [2]], F32), mean=(x[:2], F32), top=(x[:2], F32))

    def check_edge_softmax(self):
        offsets, nodes = self.draw_offsets()
        x = self.draw(WIDTH, 8, form=F32)
        y = np.concatenate([softmax(x[edges].T).T for edges in nodes])
        self.expect(self.call("edge_softmax", x=x, offsets=offsets), y=(y, F32))
        x = np.array([[-np.inf, F32_MAX, 5], [-np.inf, -F32_MAX, 5], [-np.inf, -F32_MAX, 0]])
        y = np.array([[0, 1, 0.5], [0, 0, 0.5], [0, 1, 1]])
        self.expect(self.call("edge_softmax", x=x, offsets=np.int32([-1, 2, 99])), y=(y, F32))

    def check_tensor_norms(self):
        offsets, tensors = self.draw_offsets()
        x = self.draw(WIDTH)
        self.expect(
            self.call("tensor_norms", x=x, offsets=offsets.astype(np.int64)),
            norm=(np.array([np.linalg.norm(x[tensor]) for tensor in tensors]), F32),
            largest=(np.array([np.abs(x[tensor]).max(initial=0) for tensor in tensors]), F32),
        )
        for x in self.edges():
            offsets = np.arange(len(x) + 1) * x.shape[1]
            self.expect(
                self.call("tensor_norms", x=x.ravel(), offsets=offsets),
                norm=(np.linalg.norm(x, axis=1), F32),
                largest=(np.abs(x).max(1), F32),
            )


EXHAUSTIVE = os.environ.get("FOLDSMITH_TEST_EXHAUSTIVE") == "1"


def as_test(checks):
    """A test with a case for each check_NAME that this class itself defines."""
    names = sorted(
        name.removeprefix("check_") for name in vars(checks) if name.startswith("check_")
    )
    runs = [
        (name, target)
        for turn, name in enumerate(names)
        for target in (TARGETS if EXHAUSTIVE or name in ON_BOTH else [TARGETS[turn % 2]])
    ]

    @pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The formulas meet the edge cases too.
    @pytest.mark.parametrize(("name", "target"), runs)
    def test(name, target, tmp_path):
        recipes = checks(name, target, tmp_path)
        getattr(recipes, f"check_{name}")()
        assert not recipes.unchecked

    return test


test_recipe = as_test(Recipes)
