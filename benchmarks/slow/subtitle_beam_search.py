"""Cause: Each step reorders the cross-attention keys and values along with the beams. That copies all of them
and changes nothing, because the beams of a clip share the same ones.
Fix: Reorder only the state that differs between beams.
Reported: https://github.com/openai/whisper/pull/1483
"""

import torch
import torch.nn.functional as F
from torch import nn

BEAMS, HEADS, STEPS = 5, 12, 8


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    clips, frames, width, words = size(device, (16, 1500, 64, 4096), (2, 8, 4, 32))
    d = HEADS * width
    with device:
        embedding = nn.Embedding(words, d).bfloat16()
        queries = nn.ModuleList(nn.Linear(d, d) for _ in range(3)).bfloat16()
        audio = torch.randn(len(queries), 2, clips, HEADS, frames, width, dtype=torch.bfloat16)
        cache = [tuple(part.repeat_interleave(BEAMS, 0) for part in layer) for layer in audio]
        return embedding, queries, cache, torch.randn(clips * BEAMS, d).bfloat16(), torch.zeros(clips, BEAMS)


def advance(embedding, queries, cache, state, scores):
    for query, (k, v) in zip(queries, cache, strict=True):
        q = query(state).view(len(state), HEADS, 1, -1)
        state = state + F.scaled_dot_product_attention(q, k, v).flatten(1)
    logits = F.linear(F.rms_norm(state, state.shape[1:]), embedding.weight)
    words = logits.shape[1]
    totals = scores.view(-1, 1) + logits.log_softmax(1, dtype=torch.float32)
    scores, picks = totals.view(len(scores), -1).topk(BEAMS)
    firsts = torch.arange(0, len(state), BEAMS, device=state.device)
    parents = (firsts[:, None] + picks // words).flatten()
    return state[parents] + embedding(picks.flatten() % words), scores, parents


@torch.no_grad()
def run(embedding, queries, cache, state, scores):
    for _ in range(STEPS):
        state, scores, parents = advance(embedding, queries, cache, state, scores)
        cache = [(k.index_select(0, parents), v.index_select(0, parents)) for k, v in cache]
    return scores


@torch.no_grad()
def fixed_run(embedding, queries, cache, state, scores):
    for _ in range(STEPS):
        state, scores, _ = advance(embedding, queries, cache, state, scores)
    return scores
