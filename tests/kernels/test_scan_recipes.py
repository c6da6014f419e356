"""The recipes with scans or random numbers, in the manner of test_recipes.py."""

import numpy as np
from test_recipes import (
    BF16,
    EPS,
    F32,
    F32_MAX,
    Recipes,
    as_test,
    rms_norm,
    rounded,
)
from test_scans import fractions


def recurrence(x, decay, h):
    """A plain loop along the first axis."""
    return np.array([h := step + factor * h for step, factor in zip(x, decay, strict=True)])


class ScanRecipes(Recipes):
    def check_cumulative(self):
        x = self.draw(form=F32)
        self.expect(self.call("cumsum", x=x), True, y=(x.cumsum(1), F32))
        powers = self.random.choice([-2, -1, -0.5, 0.5, 1, 2], x.shape)
        self.expect(self.call("cumprod", x=powers), y=(powers.cumprod(1), F32))
        x[1, :9], x[2] = -np.inf, x[2] * 1e30
        x[3, 500] = F32_MAX
        logs = np.logaddexp.accumulate(x, 1)
        self.expect(self.call("logcumsumexp", x=x), y=(logs, F32))

        x = np.array([[1, 3, 3, -np.inf, 4, np.nan, 9, np.nan], [-np.inf] * 8])
        indices = np.array([[0, 1, 2, 2, 4, 5, 5, 7], range(8)])
        results = self.call("cummax", x=x)
        self.expect(results, values=(np.maximum.accumulate(x, 1), F32), indices=(indices, F32))
        assert self.call("cumsum", x=np.zeros((2, 0)))["y"].shape == (2, 0)

    def check_linear_recurrence(self):
        x, initial = self.draw(form=F32), self.draw(5, form=F32)
        decay = rounded(self.random.uniform(-1, 1, x.shape) ** 3, F32)
        decay[0], decay[1] = 1, 0
        for given in ({"initial": initial}, {}):
            h = recurrence(x.T, decay.T, given.get("initial", 0)).T
            self.expect(self.call("linear_recurrence", x=x, decay=decay, **given), True, h=(h, F32))

        reward = np.abs(self.draw(700, 12, form=F32))
        done = self.random.random(reward.shape) < 0.02
        done[599] = True
        returns = recurrence(reward[::-1], np.where(done, 0, 0.96875)[::-1], 0)[::-1]
        reward[600, 0] = returns[600, 0] = np.nan
        results = self.call("discounted_returns", reward=reward, done=done, discount=0.96875)
        self.expect(results, returns=(returns, F32))

    def check_compact(self):
        for size, share in ((0, 1), (1003, 0), (1003, 0.5), (200_001, 0.1)):
            x, keep = self.draw(size, form=F32), self.random.random(size) < share
            results = self.call("compact", x=x, keep=keep, room=size)
            assert results["length"] == keep.sum()
            np.testing.assert_array_equal(results["values"][: keep.sum()], x[keep])
            np.testing.assert_array_equal(results["indices"][: keep.sum()], np.flatnonzero(keep))

    def check_moe_sort(self):
        for slots in (1, 1003):
            expert = (self.random.integers(0, 256, slots) // [1, 100][slots > 1]).astype("i4")
            expert[5::97], expert[7::31], expert[9::400] = 255, -1, 256
            blocks = slots // 64 + 256
            results = self.call("moe_sort", expert=expert, rows=64 * blocks, blocks=blocks)
            row, block_expert = np.full(slots, -1), []
            for number in range(256):
                own = np.flatnonzero(expert == number)
                row[own] = 64 * len(block_expert) + np.arange(len(own))
                block_expert += [number] * -(-len(own) // 64)
            assert results["total"] == 64 * len(block_expert)
            np.testing.assert_array_equal(results["row"], row)
            np.testing.assert_array_equal(
                results["sorted"][row[row >= 0]], np.flatnonzero(row >= 0)
            )
            np.testing.assert_array_equal(
                results["block_expert"][: len(block_expert)], block_expert
            )

    def check_dropout_add_rms_norm(self):
        x, residual, w = self.draw(5, 1004), self.draw(5, 1004), self.draw(1004)
        for p in (0, 0.5, 1):
            kept = fractions(2**63 + 5, np.arange(x.size)).reshape(x.shape) >= p
            h = rounded(np.where(kept, x / np.float64(1 - p), 0) + residual, BF16)
            arguments = {"x": x, "residual": residual, "w": w, "seed": 2**63 + 5, "eps": EPS}
            results = self.call("dropout_add_rms_norm", p=p, **arguments)
            self.expect(results, h=(h, F32), y=(rms_norm(h, w), BF16))


test_recipe = as_test(ScanRecipes)
