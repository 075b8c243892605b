import torch
import torch.nn.functional as F

from labs.authoring import size_that_fits

TOLERANCE = 5e-4  # As in lab.md.
FLOAT32_ROUNDING = 5e-7
ON_A_CPU = {"batch": 2, "sequence": 768, "width": 32, "heads": 2, "layers": 2, "vocabulary": 1027}
ON_A_GPU = {"batch": 16, "sequence": 1024, "width": 512, "heads": 8, "layers": 4, "vocabulary": 8195}


def timed(device):
    if device.type != "cuda":
        return ON_A_CPU
    # The submission and the judge may each hold the starter's tensors. The rest is to spare, which also
    # keeps the starter within the time limit on small cards, since those are slow too.
    batch = size_that_fits(device, ON_A_GPU["batch"], bytes_each=2 * 10**9, halvings=3)
    return ON_A_GPU | {"batch": batch}


def checks(device):
    # Only one size. Each further one would cost a compiled step another compilation, within the time limit.
    return [timed(device)]


def small(device):
    return ON_A_CPU  # Rounding errors average out over the tokens, so fewer would need a wider tolerance.


def setup_inputs(device, batch, sequence, width, heads, layers, vocabulary):
    weights = {}

    def linear(name, fan_in, fan_out):
        weights[f"{name}.weight"] = torch.randn(fan_out, fan_in, device=device) / fan_in**0.5
        weights[f"{name}.bias"] = torch.zeros(fan_out, device=device)

    def norm(name):
        weights[f"{name}.weight"] = torch.ones(width, device=device)
        weights[f"{name}.bias"] = torch.zeros(width, device=device)

    # With small embeddings, every layer has a large part in the result, so none can be left out unseen.
    weights["tokens.weight"] = 0.3 * torch.randn(vocabulary, width, device=device)
    weights["positions.weight"] = 0.1 * torch.randn(sequence, width, device=device)
    for layer in range(layers):
        norm(f"blocks.{layer}.first_norm")
        linear(f"blocks.{layer}.qkv", width, 3 * width)
        linear(f"blocks.{layer}.out", width, width)
        norm(f"blocks.{layer}.second_norm")
        linear(f"blocks.{layer}.up", width, 4 * width)
        linear(f"blocks.{layer}.down", 4 * width, width)
    norm("norm")
    linear("head", width, vocabulary)
    config = {"batch": batch, "sequence": sequence, "width": width, "heads": heads, "layers": layers}
    # Adam moves every weight by about this much, and a wider layer adds up more of those moves. At four
    # times the wide model's rate, its training is so unsteady that bfloat16 can leave the tolerance.
    learning_rate = 6.25e-3 if width == ON_A_CPU["width"] else 1e-4
    return weights, config | {"vocabulary": vocabulary, "learning_rate": learning_rate, "device": device}


def inputs(device, batch, sequence, vocabulary, **_):
    """Made-up text in which, as in a real one, the n-th commonest word has a probability of about 1/n.

    That can be learnt in a few steps. Each sequence also drifts between a poorer and a richer vocabulary, so
    no sequence can stand in for another, and its later words tell something that its earlier ones do not.
    """
    start, end = 0.4 + 0.6 * torch.rand(2, batch, 1, device=device)
    richness = torch.lerp(start, end, torch.linspace(0, 1, sequence + 1, device=device))
    tokens = vocabulary ** (richness * torch.rand(batch, sequence + 1, device=device))
    return (tokens.long() - 1,)


def reference_setup(weights, config):
    weights = {name: weight.clone().requires_grad_() for name, weight in weights.items()}
    return weights, config, torch.optim.Adam(weights.values(), config["learning_rate"])


def reference(state, tokens):
    weights, config, optimiser = state

    def linear(name, x):
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name, x):
        return F.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"])

    x = F.embedding(tokens[:, :-1], weights["tokens.weight"]) + weights["positions.weight"]
    for layer in range(config["layers"]):
        block = f"blocks.{layer}"
        qkv = linear(f"{block}.qkv", norm(f"{block}.first_norm", x))
        q, k, v = qkv.unflatten(-1, (3, config["heads"], -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + linear(f"{block}.out", mixed.transpose(1, 2).flatten(2))
        hidden = linear(f"{block}.up", norm(f"{block}.second_norm", x))
        x = x + linear(f"{block}.down", F.gelu(hidden, approximate="tanh"))
    logits = linear("head", norm("norm", x))
    loss = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


def explain(results, expected):
    def listed(losses):
        return ", ".join(f"{loss:.4f}" for loss in losses)

    # As the grader measures it: against the loss itself, and as much again for the usual size of a loss.
    first_error = abs(results[0] - expected[0]) / (2 * expected[0])
    if not all(loss.isfinite() for loss in results):
        advice = "Look for an overflow, or for a row of attention's scores that is all masked."
    elif first_error > TOLERANCE:
        advice = (
            "The first loss comes before any update. So look at the forward pass, at which tokens it reads, "
            "and at whether setup has changed the weights."
        )
    elif first_error > FLOAT32_ROUNDING:
        advice = (
            "The first loss is within the tolerance, but further off than float32 would round it. Unless you "
            "use a lower precision, the forward pass has changed, and training makes the difference grow. "
            "If you do use one, switch it off to find the slip."
        )
    else:
        advice = (
            "The first loss is right, and a later one is not. Look first at the gradients, at the optimiser, "
            "and at whether each step reads its own batch."
        )
    return f"Your losses are {listed(results)}. They should be {listed(expected)}. {advice}"
