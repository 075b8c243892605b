import torch


def checks(device):
    return [{"rows": 5, "keys": 7}, {"rows": 1, "keys": 1}]


def timed(device):
    return {"rows": 8192, "keys": 1024} if device.type == "cuda" else {"rows": 128, "keys": 256}


def setup_inputs(device, rows, keys):
    return ()


def inputs(device, rows, keys):
    # Far too large for exp() as they are, and with a maximum that keeps moving.
    scores = 200 + 3 * torch.randn(rows, keys, device=device)
    return scores, torch.randn(keys, 16, device=device)


def reference_setup():
    return {"log_total": None}


def reference(state, scores, values):
    log_total, average = scores.logsumexp(-1, keepdim=True), scores.softmax(-1) @ values
    if state["log_total"] is not None:
        share = torch.sigmoid(log_total - state["log_total"])
        log_total = torch.logaddexp(log_total, state["log_total"])
        average = torch.lerp(state["average"], average, share)
    state.update(log_total=log_total, average=average)
    return average
