"""The recipes with an in_top or a large top-k, in the manner of test_recipes.py."""

import numpy as np
from test_in_top import in_top
from test_recipes import F32, Recipes, as_test, rounded, sigmoid, softmax
from test_scans import fractions
from test_top_k import ranked


def chances(logits, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    """Of each token of one row, with the filters in the order of Transformers."""
    if temperature == 0:
        temperature, top_k = 1, 1
    kept = in_top(logits, top_k if top_k > 0 else np.inf)
    shares = softmax(np.where(kept, logits / temperature, -np.inf))
    if top_p < 1:
        kept = in_top(logits, top_p, shares, kept=kept)
    shares = np.where(kept & (shares >= min_p * shares.max()), shares, 0)
    return shares / shares.sum()


class SelectionRecipes(Recipes):
    def sample(self, logits, settings, seed, step):
        temperature, top_k, top_p, min_p = np.array(settings).T
        results = self.call(
            "sample",
            logits=logits,
            seed=np.uint64(seed),
            step=np.uint32(step),
            temperature=temperature,
            top_k=np.int32(top_k),
            top_p=top_p,
            min_p=min_p,
        )
        return results["token"].astype(int)

    def check_sample(self):
        settings = [
            (1, 0, 1, 0),
            (0.5, 9, 1, 0),
            (2, 0, 0.7, 0),
            (1, 0, 1, 0.2),
            (1.5, 20, 0.8, 0.1),
        ]
        draws, logits = 2000, self.draw(40, form=F32)
        # Half of the draws differ in their seeds, and half in their steps.
        seed, step = np.divmod(np.arange(draws * len(settings)), 2)
        rows = np.tile(logits, (len(seed), 1))
        tokens = self.sample(rows, np.repeat(settings, draws, 0), seed, step)
        for own, drawn in zip(settings, tokens.reshape(-1, draws), strict=True):
            counts, expected = np.bincount(drawn, minlength=40), chances(logits, *own) * draws
            possible = expected > 0
            assert not counts[~possible].any(), own
            # Chi-squared has this mean, and twice that as its variance.
            freedom = possible.sum() - 1
            misfit = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
            assert misfit < freedom + 4 * (2 * freedom) ** 0.5, own

        # In a real vocabulary, each token must be the one that its noise makes the greatest.
        settings += [
            (0, 0, 1, 0),
            (1, 50, 0.9, 0),
            (1, 3000, 0.5, 0),
            (0.2, 0, 0.9, 0),
            (1, 0, 0, 0),
        ]
        for width in (5003, 50257):
            logits = rounded(self.draw(len(settings), width) * 2, F32)
            logits[::2, 1::3] = -np.inf
            seed = np.arange(len(settings)) + 2**40
            tokens = self.sample(logits, settings, seed, [7] * len(seed))
            for row, own, key, token in zip(logits, settings, seed, tokens, strict=True):
                noise = -np.log(-np.log(fractions(int(key), (7 << 32) + np.arange(width))))
                assert token == np.argmax(np.log(chances(row, *own)) + noise), own

        logits = np.zeros((3, 40))
        logits[0, 9], logits[1, 5], logits[2, :39] = np.nan, np.inf, -np.inf
        results = self.call("sample", logits=logits, seed=np.uint64([1, 2, 3]))
        assert results["token"].tolist() == [-1, 5, 39]

    def rows_to_sort(self):
        for width in (1, 2, 1003, 40000):
            x = self.draw(5, width, form=F32)
            x[1], x[2], x[3, -1], x[4, : width // 9] = np.round(x[1]), np.sort(x[2]), np.nan, np.inf
            yield x

    def check_median(self):
        for x in self.rows_to_sort():
            median = np.quantile(x, 0.5, axis=1, method="lower")
            self.expect(self.call("median", x=x), median=(median, F32))

    def check_quantile(self):
        for x in self.rows_to_sort():
            for q in (0, 0.37, 1):
                right = np.quantile(x[:4], q, axis=1)
                self.expect(self.call("quantile", x=x[:4], q=q), quantile=(right, F32))
        assert np.isnan(self.call("quantile", x=x[:, :9], q=1.5)["quantile"]).all()

    def check_route_grouped(self):
        x, bias = self.draw(21, 8, 32, form=F32), self.draw(8, 32, form=F32) / 8
        # Every score of the last token underflows, so the bias alone selects.
        x[-1] = rounded(x[-1] - 1000, F32)
        biased = sigmoid(x) + bias
        chosen = np.array([in_top(row, 4) for row in np.sort(biased)[..., -2:].sum(2)])
        scores = np.where(chosen[..., None], biased, -np.inf).reshape(21, 256)
        results = self.call("route_grouped", x=x, bias=bias, scale=2.5)
        self.route(results, scores, -np.logaddexp(0, -x).reshape(21, 256), 2.5)

    def check_top_2048(self):
        for width in (2048, 70001):
            scores, length = self.draw(4, width), np.int32([0, 2047, width - 1, width + 5])
            places = ranked(scores, 2048, kept=np.arange(width) < length[:, None])
            self.expect(self.call("top_2048", scores=scores, length=length), places=(places, F32))


test_recipe = as_test(SelectionRecipes)
