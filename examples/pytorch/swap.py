"""Swaps the kernels of llm.toml into a Llama and a Qwen3-MoE, and compares each with the original.

The models are small and have random weights, so nothing is downloaded. Without an AMD GPU, the
kernels run in the simulator.
"""

import copy
import sys
from functools import partial
from pathlib import Path
from typing import Any

import foldsmith
import foldsmith.torch
import torch
import transformers
from torch import Tensor
from torch.nn import functional

DEVICE = "cuda" if torch.version.hip and torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    foldsmith.simulate("gfx942")
ops = foldsmith.torch.register(foldsmith.build(Path(__file__).with_name("llm.toml")))


def norm(module: Any, x: Tensor) -> Any:
    return ops.rms_norm(x, module.weight, module.variance_epsilon)


def mlp(module: Any, x: Tensor) -> Any:
    return module.down_proj(ops.silu_mul(module.gate_proj(x), module.up_proj(x)))


def router(module: Any, x: Tensor) -> Any:
    logits = functional.linear(x.flatten(0, -2), module.weight)
    return logits, *ops.route(logits)


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    def halves(x: Tensor) -> Tensor:
        return x.expand(len(q), *x.shape[1:]).unflatten(-1, (2, -1))

    turned = (ops.rope(halves(x.transpose(1, 2)), halves(cos), halves(sin)) for x in (q, k))
    return tuple(x.flatten(-2).transpose(1, 2) for x in turned)


def loss(logits: Tensor, labels: Tensor, *_: Any, **options: Any) -> Any:
    labels = functional.pad(labels[:, 1:], (0, 1), value=-100)
    counted = options.get("num_items_in_batch") or (labels != -100).sum()
    return ops.cross_entropy(logits, labels, -100).sum() / counted


def swap(model: Any) -> None:
    for module in model.modules():
        kind = type(module).__name__
        for ending, forward in (("RMSNorm", norm), ("MLP", mlp), ("TopKRouter", router)):
            if kind.endswith(ending):
                module.forward = partial(forward, module)
        if kind.endswith("Experts"):
            module._apply_gate = lambda both: ops.silu_mul(*both.chunk(2, dim=-1))
    model.loss_function = loss
    # Attention looks this up in its module, so it changes for all models of the class.
    vars(sys.modules[type(model).__module__])["apply_rotary_pos_emb"] = rope


def generate(model: Any, tokens: Tensor, steps: int, temperature: float, seed: int = 0) -> Tensor:
    cache, latest = None, tokens
    for step in range(steps):
        with torch.no_grad():
            output = model(latest, past_key_values=cache, use_cache=True)
        latest = ops.sample(output.logits[:, -1], temperature, 20, 0.9, seed + step)[:, None]
        cache, tokens = output.past_key_values, torch.cat([tokens, latest], dim=1)
    return tokens


def train(model: Any, tokens: Tensor, steps: int) -> Tensor:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    labels = tokens.masked_fill(tokens % 7 == 0, -100)
    losses = []
    for _ in range(steps):
        losses.append(model(tokens, labels=labels).loss)
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    return torch.stack(losses).detach()


def compare(config: Any) -> None:
    torch.manual_seed(0)
    original = transformers.AutoModelForCausalLM.from_config(config).to(DEVICE)
    model = copy.deepcopy(original)
    prompt = torch.randint(config.vocab_size, (2, 12), device=DEVICE)
    logits = original(prompt).logits
    greedy = original.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=8)
    losses = train(original, prompt, 5)

    swap(model)
    print(config.model_type)
    print(f"  logits differ by {(model(prompt).logits - logits).abs().max():.1e}")
    print("  greedy tokens, original:", greedy[:, 12:].tolist())
    print("  greedy tokens, swapped: ", generate(model, prompt, 8, 0)[:, 12:].tolist())
    print("  sampled tokens:         ", generate(model, prompt, 8, 1)[:, 12:].tolist())
    for name, values in (("original:", losses), ("swapped: ", train(model, prompt, 5))):
        print(f"  losses, {name}", *(f"{value:.6f}" for value in values))


SIZES = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,
    "bos_token_id": None,
    "eos_token_id": None,
}
EXPERTS = {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 96}

if __name__ == "__main__":
    compare(transformers.LlamaConfig(**SIZES))
    compare(transformers.Qwen3MoeConfig(**SIZES, **EXPERTS, norm_topk_prob=True))
