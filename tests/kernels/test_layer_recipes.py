"""The recipes with subscripts or with an output's own axes, in the manner of test_recipes.py."""

import math
import re
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from test_recipes import (
    BF16,
    BF16_MAX,
    EPS,
    F32,
    FP8,
    LEAST_SCALE,
    Recipes,
    as_test,
    foldsmith,
    log_softmax,
    rms_norm,
    rounded,
    sigmoid,
    standardize,
)

BAD_INDICES = [-2, 2**31 - 1, -(2**31)]


def gelu(x):
    return x * np.vectorize(math.erfc, otypes=[float])(-x / 2**0.5) / 2


def per_128(y, form, greatest):
    groups = y.reshape(len(y), -1, 128)
    scale = (np.abs(groups).max(2) / greatest).clip(LEAST_SCALE)
    return {"scale": (scale, F32), "q": (groups / scale[..., None], form)}


def rows_of(table, indices):
    """NaN for an index outside the table."""
    inside = (indices >= 0) & (indices < len(table))
    return np.concatenate([table, np.nan * table[:1]])[np.where(inside, indices, -1)]


def turned(x, table, pos):
    """Each pair along the third axis is a complex number."""
    cos, sin = rows_of(table.astype(float), pos).transpose(1, 0, 2)[:, :, None]
    z = (x[:, :, 0] + 1j * x[:, :, 1]) * (cos + 1j * sin)
    return np.stack([z.real, z.imag], 2)


class LayerRecipes(Recipes):
    def rows(self, width):
        """Ordinary rows, and then those at the ends of the range."""
        extremes = next(self.edges())
        return np.concatenate([self.draw(2, width), extremes[:, np.arange(width) % 1003]])

    def angles(self):
        angles = self.random.uniform(0, 7, (9, 64))
        return np.stack([np.cos(angles), np.sin(angles)], 1).astype("f4")

    def check_add_rms_norm_fp8_per_128(self):
        residual, w = self.rows(4096), self.draw(32, 128)
        w[3] = 0
        x = self.draw(*residual.shape) * (np.arange(len(residual)) < 2)[:, None]
        h = rounded(x + residual, BF16)
        grouped = {"x": x.reshape(-1, 32, 128), "residual": residual.reshape(-1, 32, 128)}
        for suffix, kind in FP8.items():
            results = self.call(f"add_rms_norm_fp8_per_128{suffix}", w=w, eps=EPS, **grouped)
            quantised = per_128(rms_norm(h, w.ravel()), *kind)
            self.expect(results, h=(h.reshape(-1, 32, 128), F32), **quantised)

    def gate(self, kernel, activation):
        gate = self.rows(384)
        gate[1] *= 2
        up = rounded(self.random.uniform(-1, 1, gate.shape), BF16)
        x, y = np.concatenate([gate, up], 1), activation(gate) * up
        self.expect(self.call(kernel, x=x.reshape(-1, 2, 384)), y=(y, BF16))
        for suffix, kind in FP8.items():
            results = self.call(f"{kernel}_fp8{suffix}", x=x.reshape(-1, 2, 3, 128))
            self.expect(results, **per_128(y, *kind))

    def check_silu_and_mul(self):
        self.gate("silu_and_mul", lambda x: x * sigmoid(x))

    def check_gelu_and_mul(self):
        self.gate("gelu_and_mul", gelu)

    def check_rope(self):
        table, pos = self.angles(), np.array([8, 0, -1, 9, *range(9)])
        x = rounded(self.rows(3 * 128) / 2, BF16)
        halves = turned(x.reshape(-1, 3, 2, 64), table, pos)
        pairs = turned(x.reshape(-1, 3, 64, 2).swapaxes(2, 3), table, pos).swapaxes(2, 3)
        for kernel, y in (("rope_halves", halves), ("rope_pairs", pairs)):
            results = self.call(kernel, x=x.reshape(y.shape), pos=pos, table=table, pitch=640)
            self.expect(
                {"y": results["y"].reshape(-1, 3, 128)}, True, y=(y.reshape(-1, 3, 128), BF16)
            )

    def check_qk_norm_rope_cache(self):
        heads = self.rows(128)
        qkv = self.draw(4, 48, 128)
        qkv[1, 24 : 24 + len(heads)] = qkv[3, -len(heads) :] = heads
        table, pos, slot = self.angles(), np.array([8, 0, 3, 5]), np.array([4, 0, -1, 2])
        q_weight, k_weight = self.draw(2, 64), self.draw(2, 64)
        q, k = (
            turned(rms_norm(x, w.ravel()).reshape(4, -1, 2, 64), table, pos)
            for x, w in ((qkv[:, :32], q_weight), (qkv[:, 32:40], k_weight))
        )
        qkv = qkv.reshape(4, 48, 2, 64)
        v = qkv[:, 40:]
        given = {"qkv": qkv, "q_weight": q_weight, "k_weight": k_weight, "pos": pos, "slot": slot}
        given |= {"table": table, "eps": EPS, "slots": 6}

        def cached(values, greatest=np.inf):
            cache = np.zeros((6, 8, 2, 64))
            cache[[4, 0, 2]] = values[[0, 1, 3]].clip(-greatest, greatest)
            return cache

        y = (np.concatenate([q, k, v], 1), BF16)
        results = self.call("qk_norm_rope_cache", **given)
        self.expect(results, True, y=y, k_cache=(cached(k), BF16), v_cache=(cached(v), F32))
        for suffix, (form, greatest) in FP8.items():
            self.expect(
                self.call(f"qk_norm_rope_cache_fp8{suffix}", k_scale=0.03, v_scale=0.5, **given),
                cancels=True,
                y=y,
                k_cache=(cached(k / 0.03, greatest), form),
                v_cache=(cached(v / 0.5, greatest), form),
            )

    def check_merge_attention(self):
        lse = self.draw(7, 5, form=F32) + np.c_[[0, 1e4, -1e4, 0, 0, 0, 0]]
        x = self.draw(7, 5, 128)
        lse[3, :2], x[3, :2] = [np.inf, -np.inf], np.nan
        lse[4], lse[5, 0], x[6] = -np.inf, 3e38, BF16_MAX / 2
        lse = lse.astype("f4")
        seen = np.where(np.isinf(lse), -np.inf, lse.astype(float))
        shares = np.nan_to_num(np.exp(log_softmax(seen)))
        self.expect(
            self.call("merge_attention", x=x, lse=lse),
            cancels=True,
            y=(np.einsum("rp,rpd->rd", shares, np.nan_to_num(x)), BF16),
            merged_lse=(np.logaddexp.reduce(seen, 1), F32),
        )

    def check_moe_permute(self):
        x = rounded(self.rows(136) / 2, BF16)
        row = self.random.permutation(len(x) * 8 + 3)[3:].reshape(-1, 8).astype("i4")
        row[0, :3], row[1, 4:7], row[2] = -1, BAD_INDICES, -1
        permuted = np.zeros((len(x) * 8 + 3, 136))
        for token, place in product(range(len(x)), range(8)):
            if 0 <= row[token, place] < len(permuted):
                permuted[row[token, place]] = x[token]
        results = self.call("moe_permute", x=x, row=row, rows=len(permuted))
        self.expect(results, permuted=(permuted, F32))
        weight = self.random.dirichlet(np.ones(8), len(x)).astype("f4")
        experts = rounded(permuted * self.random.uniform(0.5, 1, permuted.shape), BF16)
        terms = np.where(row[..., None] == -1, 0, rows_of(experts, row) * weight[..., None])
        results = self.call("moe_combine", x=experts, row=row, weight=weight)
        self.expect(results, y=(terms.sum(1), BF16))

    def draw_lookups(self, entries):
        """Offsets, their slices, and indices of which the third segment's one is bad."""
        offsets = np.cumsum([0, 3, 0, 1, 70, 9, 0, 200, 2])
        indices = self.random.integers(1, entries, offsets[-1])
        indices[3], indices[-2:] = entries, 0
        return offsets, [slice(*ends) for ends in pairwise(offsets)], indices

    def check_embedding_bag(self):
        offsets, bags, ids = self.draw_lookups(20)
        table = self.draw(20, 128, form=F32, mean=5)
        table[0] = BF16_MAX
        weight = rounded(self.random.uniform(0.1, 0.5, len(ids)), F32)
        rows = rows_of(table, ids)
        given = {"ids": ids, "table": table, "offsets": offsets}
        sums = np.array([weight[bag] @ rows[bag] for bag in bags])
        self.expect(self.call("embedding_bag_sum", weight=weight, **given), y=(sums, F32))
        means = np.array([rows[bag].sum(0) / max(len(rows[bag]), 1) for bag in bags])
        self.expect(self.call("embedding_bag_mean", **given), y=(means, F32))

    def check_csr_times_vector(self):
        offsets, rows, column = self.draw_lookups(37)
        values, x = self.draw(len(column), form=F32, mean=5), self.draw(37, form=F32, mean=5)
        x[0] = 2.0**120
        y = np.array([values[row] @ rows_of(x, column[row]) for row in rows])
        indices = {"column": column.astype("i4"), "offsets": offsets.astype("i4")}
        self.expect(self.call("csr_times_vector", values=values, x=x, **indices), y=(y, F32))

    def labelled(self, width):
        """Logits and labels: ordinary, far from 0, nearly certain, certain, and impossible."""
        logits, label = self.draw(5, width), np.array([width - 1, 0, 7, 1000, 3])
        logits[1] = rounded(logits[1] * 1e30, BF16)
        logits[2, 7], logits[3], logits[3, 1000], logits[4, :9] = 30, -np.inf, 2, -np.inf
        return logits, label, log_softmax(logits)[np.arange(5), label]

    def check_token_logprob(self):
        logits, token, logprob = self.labelled(128256)
        rank = np.array(
            [
                np.searchsorted(np.sort(-x), -x[i], "right")
                for x, i in zip(logits, token, strict=True)
            ]
        )
        results = self.call("token_logprob", logits=logits, token=token)
        self.expect(results, logprob=(logprob, F32), rank=(rank, F32))
        results = self.call("token_logprob", logits=logits[:2], token=np.array([-1, 128256]))
        self.expect(results, logprob=(np.full(2, np.nan), F32), rank=(np.zeros(2), F32))

    def check_cross_entropy_mean(self):
        logits, label, logprob = self.labelled(32000)
        for ignored in ([], [1, 4], [0, 1, 2, 3, 4]):
            counts = ~np.isin(np.arange(5), ignored)
            labels = np.where(counts, label, -100)
            self.expect(
                self.call("cross_entropy_mean", logits=logits, label=labels, ignored=-100),
                loss=(np.where(counts, -logprob, 0), F32),
                mean=(-logprob[counts].mean(), F32),
                counted=(counts.sum(), F32),
            )
        results = self.call(
            "cross_entropy_mean", logits=logits[:1], label=np.array([-1]), ignored=0
        )
        assert np.isnan(results["loss"]).all()
        assert np.isnan(results["mean"])

    def differentiate(self, normalise, x, w, dy):
        """The weight's gradient, and that of x at a few of its columns."""
        columns = np.r_[0:4096:293, 4095]
        dx = [
            (normalise(x + 1e-30j * (np.arange(4096) == column)) * w * dy).sum(1).imag
            for column in columns
        ]
        return columns, np.stack(dx, 1) * 1e30, (normalise(x) * dy).sum(0)

    def check_rms_norm_gradients(self):
        x, w = self.rows(4096), self.draw(4096)
        dy = self.draw(*x.shape)
        columns, dx, dw = self.differentiate(lambda at: rms_norm(at, 1), x, w, dy)
        results = self.call("rms_norm_gradients", dy=dy, x=x, w=w, eps=EPS)
        results["dx"] = results["dx"][:, columns]
        self.expect(results, cancels=True, dx=(dx, BF16), dw=(dw, F32))

    def check_layer_norm_gradients(self):
        x, gamma = self.rows(4096), self.draw(4096)
        dy = self.draw(*x.shape)
        columns, dx, dgamma = self.differentiate(standardize, x, gamma, dy)
        saved = {"mean": x.mean(1), "rstd": (x.var(1) + EPS) ** -0.5}
        results = self.call("layer_norm_gradients", dy=dy, x=x, gamma=gamma, **saved)
        results["dx"] = results["dx"][:, columns]
        self.expect(results, True, dx=(dx, BF16), dgamma=(dgamma, F32), dbeta=(dy.sum(0), F32))


def test_every_recipe_has_a_check():
    listed = re.findall(r"^\s*([a-z]\w+)  ", foldsmith("init", "--list"), re.MULTILINE)
    texts = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*recipes.py"))
    assert sorted(listed) == sorted(re.findall(r"def check_(\w+)\(self", texts))


test_recipe = as_test(LayerRecipes)
