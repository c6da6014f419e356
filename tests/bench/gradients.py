"""Derived backward kernels beside the hand-written recipes, in the simulator."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from project import BenchError, build_spec, write_spec
from report import Goal, goal_table, table
from simulated import Array, Call, Device, Output, Run, run_ours

import recipes

EPSILON = 1e-5
COUNTED_ROWS, CHECKED_ROWS = 2048, 32
Arrays = dict[str, Array]


def rms_norm(given: Arrays) -> list[Array]:
    rstd = ((given["x"] ** 2).mean(1, keepdims=True) + EPSILON) ** -0.5
    normal, g = given["x"] * rstd, given["dy"] * given["w"]
    return [
        rstd * (g - normal * (g * normal).mean(1, keepdims=True)),
        (given["dy"] * normal).sum(0),
    ]


def layer_norm(given: Arrays) -> list[Array]:
    dx, dw = rms_norm(given | {"x": given["x"] - given["x"].mean(1, keepdims=True)})
    return [dx - dx.mean(1, keepdims=True), dw, given["dy"].sum(0)]


def probabilities(x: Array) -> Array:
    powers = np.exp(x - x.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def softmax(given: Arrays) -> list[Array]:
    y = probabilities(given["x"])
    return [y * (given["dy"] - (given["dy"] * y).sum(1, keepdims=True))]


def cross_entropy(given: Arrays) -> list[Array]:
    is_label = np.arange(given["x"].shape[1]) == given["label"][:, None]
    others = np.where(is_label, 0, probabilities(given["x"]))
    return [np.where(is_label, -others.sum(1, keepdims=True), others)]


@dataclass(frozen=True)
class Pair:
    name: str  # The recipe train_NAME has the derived kernel.
    by_hand: str
    width: int
    answers: Callable[[Arrays], list[Array]]
    saves: bool = False  # The hand-written kernel reads results of the forward recipe NAME.


PAIRS = (
    Pair("rms_norm", "rms_norm_gradients", 4096, rms_norm),
    Pair("layer_norm", "layer_norm_gradients", 4096, layer_norm, saves=True),
    Pair("softmax", "softmax_backward", 4096, softmax, saves=True),
    Pair("cross_entropy", "cross_entropy", 32000, cross_entropy),
)
ALIASES = {"grad_y": "dy", "gamma": "w", "beta": "w", "logits": "x"}
SCALARS = {"eps": EPSILON, "ignored": -100, "scale": 1}


def build(recipe: str, dtype: str, width: int, targets: Sequence[str]) -> Path:
    """Both kernels of a pair get the same fixed width."""
    text = recipes.recipe_text(recipe).replace('dtype = "bf16"', f'dtype = "{dtype}"')
    for name in ("hidden", "n", "classes"):
        text = text.replace(f'"{name}"]', f"{width}]").replace(f"< {name} ", f"< {width} ")
    return build_spec(write_spec(f"{recipe}_{dtype}_{width}", text), "--targets", ",".join(targets))


def draw(rows: int, width: int) -> Arrays:
    """In every other row the label is nearly certain, so its gradient is nearly 0."""
    random = np.random.default_rng(1)
    x, dy = (random.standard_normal((rows, width), "f4") for _ in range(2))
    label = random.integers(width, size=rows)
    x[np.arange(0, rows, 2), label[::2]] = 24
    w = random.standard_normal(width, "f4")
    return {"x": x, "dy": dy, "w": w, "label": label, "grad_loss": np.ones(rows, "f4")}


def launch(fatbin: Path, target: str, given: Arrays) -> tuple[Run, Arrays]:
    """Runs the file's last kernel."""
    kernel = recipes.describe(fatbin)["kernels"][-1]
    rows = len(given["x"])
    device = Device(target)
    inputs = []
    for array in kernel["inputs"]:
        values = given[ALIASES.get(array["name"], array["name"])]
        is_half = array["dtype"] == "bf16"
        inputs.append(device.upload((values.view("u4") >> 16).astype("u2") if is_half else values))
    shapes = [[rows if n == "rows" else n for n in array["shape"]] for array in kernel["outputs"]]
    outputs = [
        Output(math.prod(shape), recipes.STORAGE[array["dtype"]])
        for shape, array in zip(shapes, kernel["outputs"], strict=True)
    ]
    scalars = [
        np.dtype(recipes.STORAGE[scalar["dtype"]]).type(SCALARS[scalar["name"]])
        for scalar in kernel["scalars"]
    ]
    run, results = run_ours(device, Call(fatbin, kernel["name"], [rows], scalars), inputs, outputs)
    named = zip(kernel["outputs"], results, shapes, strict=True)
    return run, {array["name"]: result.reshape(shape) for array, result, shape in named}


def error_of(results: Arrays, answers: Sequence[Array]) -> float:
    """In units of 2^-24: the error's norm over the row's, as the root of its mean square."""
    gradients = [result for name, result in results.items() if name != "loss"]
    errors = [
        np.sqrt(np.mean(((result - answer) ** 2).sum(-1) / (answer**2).sum(-1)))
        for result, answer in zip(gradients, answers, strict=True)
    ]
    return float(max(errors) * 2**24)


@dataclass(frozen=True)
class Figures:
    run: Run
    error: float


def measure(fatbins: dict[tuple[str, str], Path], target: str, pair: Pair) -> list[Figures]:
    """Of the derived kernel, and of the hand-written one."""
    many = draw(COUNTED_ROWS * 4096 // pair.width, pair.width)
    many |= {"y": many["x"], "mean": many["grad_loss"], "rstd": many["grad_loss"]}
    few = draw(CHECKED_ROWS, pair.width)
    if pair.name == "softmax":  # Its gradient cancels in a row with one certain element.
        few["x"] = np.minimum(few["x"], 4)
    answers = pair.answers({name: array.astype("f8") for name, array in few.items()})
    if pair.saves:
        few |= launch(fatbins[pair.name, "f32"], target, few)[1]
    figures = []
    for recipe in (f"train_{pair.name}", pair.by_hand):
        error = error_of(launch(fatbins[recipe, "f32"], target, few)[1], answers)
        if not error < 100:
            raise BenchError(f"{recipe} is wrong on {target}")
        figures.append(Figures(launch(fatbins[recipe, "bf16"], target, many)[0], error))
    return figures


def run(targets: Sequence[str], jobs: int) -> str:
    fatbins = {}
    for pair in PAIRS:
        for recipe in (f"train_{pair.name}", pair.by_hand):
            for dtype in ("bf16", "f32"):
                fatbins[recipe, dtype] = build(recipe, dtype, pair.width, targets)
        if pair.saves:
            fatbins[pair.name, "f32"] = build(pair.name, "f32", pair.width, targets)
    with ProcessPoolExecutor(jobs) as pool:
        runs = {t: pool.map(partial(measure, fatbins, t), PAIRS) for t in targets}
        results = [(p, t, both) for t in targets for p, both in zip(PAIRS, runs[t], strict=True)]

    def at_most(what: str, limit: float, ratios: dict[str, float]) -> Goal:
        worst = max(ratios, key=ratios.__getitem__)
        return Goal(
            what, f"at most {limit}", f"{ratios[worst]:.2f} ({worst})", ratios[worst] <= limit
        )

    launches, instructions, errors, rows = {}, {}, {}, []
    for pair, target, (ours, theirs) in results:
        where = f"{pair.name}, {target}"
        ratio = ours.run.instructions / theirs.run.instructions
        launches[where] = len(ours.run.launches) / len(theirs.run.launches)
        errors[where] = ours.error / theirs.error
        if not pair.saves:
            instructions[where] = ratio
        rows.append(
            [
                pair.name,
                target,
                f"{len(ours.run.launches)}, {len(theirs.run.launches)}",
                f"{ratio:.2f}",
                "no" if pair.saves else "yes",
                f"{ours.error:.2f}, {theirs.error:.2f}",
            ]
        )
    goals = [
        at_most("launches, derived over hand-written", 1, launches),
        at_most("wave instructions, where both read the same arrays", 1.2, instructions),
        at_most("error in f32", 1.1, errors),
    ]
    header = "derived, by hand|target|launches|instructions, as a ratio|same arrays|error in 2^-24"
    return f"{goal_table(goals)}\n{table(header.split('|'), sorted(rows))}"
