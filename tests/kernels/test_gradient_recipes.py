"""The recipes with `gradient`, in the manner of test_recipes.py, and on the same edge cases."""

from test_recipes import (
    BF16,
    BF16_MAX,
    EPS,
    F32,
    Recipes,
    as_test,
    log_softmax,
    np,
    rms_norm,
    softmax,
    standardize,
)

WIDTH = 4096


class GradientRecipes(Recipes):
    def __init__(self, name, target, folder):
        super().__init__(name, target, folder)
        forward = self.kernels[name]
        outputs = {f"grad_{each}": {} for each in forward["gradient"]}
        self.kernels[f"{name}_backward"] = forward | {"outputs": outputs}
        self.unchecked = set(self.kernels)

    def batches(self):
        edges = next(self.edges())
        return [self.draw(5, WIDTH), np.tile(edges, 5)[:, :WIDTH], np.zeros((0, WIDTH))]

    def check_train_rms_norm(self):
        for x in self.batches():
            dy, w = self.draw(*x.shape), self.draw(WIDTH)
            self.expect(self.call("train_rms_norm", x=x, w=w, eps=EPS), y=(rms_norm(x, w), BF16))
            results = self.call("train_rms_norm_backward", x=x, w=w, grad_y=dy, eps=EPS)
            rstd, normal = (np.mean(x**2, 1) + EPS) ** -0.5, rms_norm(x, 1)
            self.expect_dx(results.pop("grad_x"), dy * w, normal, rstd, shift=0)
            self.expect(results, cancels=True, grad_w=((dy * normal).sum(0), BF16))

    def check_train_layer_norm(self):
        for x in self.batches():
            dy, gamma, beta = self.draw(*x.shape), self.draw(WIDTH), self.draw(WIDTH)
            given = {"x": x, "gamma": gamma, "beta": beta, "eps": EPS}
            rstd, normal, g = (x.var(1) + EPS) ** -0.5, standardize(x), dy * gamma
            y = normal * gamma + beta
            self.expect(self.call("train_layer_norm", **given), cancels=True, y=(y, BF16))
            results = self.call("train_layer_norm_backward", grad_y=dy, **given)
            self.expect_dx(results.pop("grad_x"), g, normal, rstd, shift=g.mean(1, keepdims=True))
            sums = {"grad_gamma": ((dy * normal).sum(0), BF16), "grad_beta": (dy.sum(0), BF16)}
            self.expect(results, cancels=True, **sums)

    def check_train_softmax(self):
        # Here dy less its mean is beyond f32, though no gradient is.
        peaked, ends = np.zeros((2, WIDTH)), np.outer([1, -1], np.full(WIDTH, BF16_MAX))
        peaked[:, 0], ends[:, 0] = 10, -ends[:, 0]
        for x, dy in [*((x, self.draw(*x.shape)) for x in self.batches()), (peaked, ends)]:
            y = softmax(x)
            self.expect(self.call("train_softmax", x=x), y=(y, BF16))
            dx = y * (dy - (dy * y).sum(1, keepdims=True))
            results = self.call("train_softmax_backward", x=x, grad_y=dy)
            self.expect(results, cancels=True, grad_x=(dx, BF16))

    def check_train_cross_entropy(self):
        logits, label = self.draw(6, 32000), np.array([0, 500, -100, 31999, 7, 32000])
        logits[1, 500] = 40  # Nearly certain,
        logits[3, :-1] = -np.inf  # and certain.
        given = {"logits": logits, "label": label, "ignored": -100}
        is_label = np.arange(32000) == label[:, None]
        weight = np.array([1, 1, 0, 1, 1, np.nan])
        loss = -np.where(is_label, log_softmax(logits), 0).sum(1) * weight
        self.expect(self.call("train_cross_entropy", **given), loss=(loss, F32))
        grad_loss = self.draw(6, form=F32)
        others = np.where(is_label, 0, softmax(logits))
        expected = np.where(is_label, -others.sum(1, keepdims=True), others)
        results = self.call("train_cross_entropy_backward", grad_loss=grad_loss, **given)
        self.expect(results, grad_logits=(expected * (grad_loss * weight)[:, None], BF16))


test_recipe = as_test(GradientRecipes)
