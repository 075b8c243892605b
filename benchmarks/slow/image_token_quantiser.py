"""Cause: The chosen codes are spread into a one-hot matrix, which is then multiplied by the codebook and
summed, to do the work of a look-up and a count.
Fix: Index the codebook, and count the codes directly.
Reported: https://github.com/MishaLaskin/vqvae/issues/2
"""

import torch
import torch.nn.functional as F


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, entries, d = size(device, (131072, 8192, 256), (32, 16, 8))
    like = {"device": device, "dtype": torch.bfloat16}
    return torch.randn(n, d, **like), F.normalize(torch.randn(entries, d, **like))


def summary(quantised, latents, usage):
    shares = usage / len(latents)
    return quantised, F.mse_loss(quantised, latents), torch.special.entr(shares).sum().exp()


def run(features, codebook):
    latents = F.normalize(features)
    codes = (latents @ codebook.T).argmax(1)
    encodings = latents.new_zeros(len(latents), len(codebook)).scatter_(1, codes[:, None], 1)
    quantised = encodings @ codebook
    usage = encodings.sum(0, dtype=torch.float32)
    return summary(quantised, latents, usage)


def fixed_run(features, codebook):
    latents = F.normalize(features)
    codes = (latents @ codebook.T).argmax(1)
    ones = torch.ones_like(codes, dtype=torch.float32)
    usage = ones.new_zeros(len(codebook)).index_add_(0, codes, ones)
    return summary(F.embedding(codes, codebook), latents, usage)
