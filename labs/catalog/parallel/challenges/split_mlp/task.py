import torch


def checks(device):
    return [{"tokens": 32, "width": 16}, {"ranks": 3, "tokens": 5, "width": 6}]


def small(device):
    return {"tokens": 2, "width": 2}


def inputs(device, ranks, tokens, width):
    x, bias, upstream = torch.randn(tokens, width), torch.randn(width), torch.randn(tokens, width)
    up = torch.randn(width, 4 * width) / width**0.5
    down = torch.randn(4 * width, width) / width**0.5
    by_rank = []
    for columns, rows in zip(up.chunk(ranks, dim=1), down.chunk(ranks, dim=0), strict=True):
        by_rank.append((x, columns.contiguous(), rows.clone(), bias, upstream))
    return by_rank


def reference(inputs):
    """What one rank would compute with both whole matrices."""
    xs, ups, downs, biases, upstreams = zip(*inputs, strict=True)
    x = xs[0].clone().requires_grad_()
    up = torch.cat(ups, dim=1).requires_grad_()
    down = torch.cat(downs, dim=0).requires_grad_()
    y = torch.nn.functional.gelu(x @ up) @ down + biases[0]
    y.backward(upstreams[0])

    by_rank = []
    for of_up, of_down in zip(up.grad.chunk(len(inputs), dim=1), down.grad.chunk(len(inputs)), strict=True):
        by_rank.append(
            {
                "y": y,
                "the gradient of x": x.grad,
                "the gradient of up": of_up,
                "the gradient of down": of_down,
            }
        )
    return by_rank
