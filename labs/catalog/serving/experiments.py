"""Whole servers around a small transformer, then single layers at sizes where bytes decide."""

import functools
import math
import random
import statistics

import torch
import torch.nn.functional as F
from decoder import LONGEST, VOCABULARY, Chunk, Decoder, Engine, Request, plain_decode
from draft import Draft
from server import ReservedCache, serve
from withheld import PagedCache, PrefixCache, speculate

from labs.authoring import Experiment, percentile

SLOTS = 8


def small_model(device, layers=2, seed=0, later_scale=1.0):
    torch.set_num_threads(1)  # These tensors are too small for more threads to help.
    return Decoder(layers, width=64, seed=seed, device=device, later_scale=later_scale)


def traffic(count, per_second=None, system_prompt=0):
    """Always the same requests: most answers are short, and a few are long."""
    dice, clock = random.Random(3), random.Random(4)
    shared = [dice.randrange(VOCABULARY) for _ in range(system_prompt)]
    requests, arrival_s = [], 0
    for number in range(count):
        question = [dice.randrange(VOCABULARY) for _ in range(dice.randint(4, 12))]
        length = min(2 + int(dice.expovariate(1 / 10)), 40)
        requests.append(Request(number, shared + question, length, arrival_s))
        if per_second:  # Otherwise they all arrive at the start.
            arrival_s += clock.expovariate(per_second)
    return requests


def run_server(model, requests, slots, continuous=True, policy=ReservedCache, page_size=16):
    engine = Engine(model, slots * LONGEST // page_size, page_size)
    return serve(engine, policy(engine.pool, page_size), requests, slots, continuous)


def tokens_written(log):
    return sum(len(request.answer) for request in log.requests)


def share_as_plain(model, log):
    """How many of the answers are, token for token, those of plain decoding."""
    return statistics.fmean(request.answer == plain_decode(model, request) for request in log.requests)


batching = Experiment()


@batching.inputs
def model(device):
    return (small_model(device),)


@batching.variant
def alone(count):
    return lambda model: run_server(model, traffic(count), slots=1)


@batching.variant
def static(count, slots):
    return lambda model: run_server(model, traffic(count), slots, continuous=False)


@batching.variant
def continuous(count, slots):
    return lambda model: run_server(model, traffic(count), slots, continuous=True)


@batching.figure
def passes(log):
    return len(log.passes)


@batching.figure
def written(log):
    return tokens_written(log)


@batching.figure
def tokens(log):
    return tokens_written(log) / log.duration_s()


@batching.figure
def same(inputs, call):
    return share_as_plain(inputs[0], call())


@functools.cache
def measure_capacity(device, count):
    """Requests a second, and the seconds of a pass, while continuous batching has all slots in use."""
    model = small_model(device)
    pass_s = math.inf
    for _ in range(7):  # Other programs only ever add time, so we take the best.
        log = run_server(model, traffic(count), SLOTS)
        full_passes = sum(len(chunks) == SLOTS for chunks in log.passes)
        ends_s = sorted({span.end_s for span in log.spans})
        pass_s = min(pass_s, ends_s[full_passes - 1] / full_passes)
    mean_length = tokens_written(log) / count
    return SLOTS / (mean_length * pass_s), pass_s


def waits(log):
    """For each request, its time to first token and its time per output token."""
    found = []
    for journey in log.journeys().values():
        first_s, later = journey.spans[0].end_s, len(journey.spans) - 1
        found.append((first_s - journey.arrival_s, (journey.end_s - first_s) / later))
    return found


def share_on_time(log, pass_s):
    return statistics.fmean(ttft_s <= 12 * pass_s and tpot_s <= 2 * pass_s for ttft_s, tpot_s in waits(log))


rush = Experiment()


@rush.inputs
def model_and_rate(load, count, device):
    capacity, _pass_s = measure_capacity(device, count)
    return small_model(device), load / 100 * capacity


@rush.variant
def static(count):
    return lambda model, rate: run_server(model, traffic(count, rate), SLOTS, continuous=False)


@rush.variant
def continuous(count):
    return lambda model, rate: run_server(model, traffic(count, rate), SLOTS, continuous=True)


@rush.figure
def ttft_p50(log):
    return percentile([ttft_s for ttft_s, _ in waits(log)], 50)


@rush.figure
def ttft_p95(log):
    return percentile([ttft_s for ttft_s, _ in waits(log)], 95)


@rush.figure
def tpot(log):
    return percentile([tpot_s for _, tpot_s in waits(log)], 50)


@rush.figure
def on_time(log, count, device):
    return share_on_time(log, measure_capacity(device, count)[1])


@rush.figure
def goodput(log, count, device):
    return count * share_on_time(log, measure_capacity(device, count)[1]) / log.duration_s()


@rush.figure
def capacity(count, device):
    return measure_capacity(device, count)[0]


@rush.figure
def usual_pass(count, device):
    return measure_capacity(device, count)[1]


paging = Experiment()


@paging.inputs
def model_and_traffic(count, system_prompt, device):
    return small_model(device), lambda: traffic(count, system_prompt=system_prompt)


@paging.variant
def reserved(page_size):
    return lambda model, requests: run_server(model, requests(), SLOTS, True, ReservedCache, page_size)


@paging.variant
def paged(page_size):
    return lambda model, requests: run_server(model, requests(), SLOTS, True, PagedCache, page_size)


@paging.variant
def shared(page_size):
    return lambda model, requests: run_server(model, requests(), SLOTS, True, PrefixCache, page_size)


@paging.figure
def held(log, page_size):
    pages = [{page for chunk in chunks for page in chunk.pages} for chunks in log.passes]
    return max(map(len, pages)) * page_size


@paging.figure
def computed(log):
    return sum(len(chunk.tokens) - chunk.start for chunks in log.passes for chunk in chunks)


@paging.figure
def same(inputs, call):
    return share_as_plain(inputs[0], call())


def texts(length):
    return [Request(request.number, request.prompt, length) for request in traffic(2)]


def target_and_draft(variant, later_scale, device):
    target = small_model(device, layers=12, later_scale=later_scale)
    if variant == "related":
        return target, target.first_layer()
    return target, small_model(device, layers=1, seed=1)


guessing = Experiment()


@guessing.inputs
def models(variant, later_scale, device):
    return target_and_draft(variant, later_scale, device)


@guessing.variant
def related(guesses, length):
    return lambda target, small: speculate(Engine(target, 1, LONGEST), Draft(small, guesses), texts(length))


@guessing.variant
def unrelated(guesses, length):
    return lambda target, small: speculate(Engine(target, 1, LONGEST), Draft(small, guesses), texts(length))


def stage_times_s(log, stage):
    return [span.end_s - span.start_s for span in log.spans if span.stage == stage]


@guessing.figure
def tokens(log):
    return tokens_written(log) / log.duration_s()


@guessing.figure
def per_pass(log):
    return tokens_written(log) / len(stage_times_s(log, "target"))


@guessing.figure
def target_pass(log):
    return statistics.fmean(stage_times_s(log, "target"))


@guessing.figure
def drafting(log):
    return statistics.fmean(stage_times_s(log, "draft") or [0])


@guessing.figure
def acceptance(inputs, call):
    """Over every position of the answers: how often the draft's next token is the target's."""
    agrees = []
    for request in call().requests:
        [predicted] = Engine(inputs[1], 1, LONGEST).run([Chunk(request.tokens[:-1], 0, [0])])
        guesses = predicted[len(request.prompt) - 1 :]
        agrees += [guess == token for guess, token in zip(guesses, request.answer, strict=True)]
    return statistics.fmean(agrees)


@guessing.figure
def same(inputs, call):
    return share_as_plain(inputs[0], call())


def noise(device, *shape):
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    bound = shape[-1] ** -0.5
    return torch.empty(shape, device=device, dtype=dtype).uniform_(-bound, bound)


QUERY_HEADS, HEAD = 32, 128


def grouped_attention(q, k, v):
    # The query heads that share a KV head become the rows of one small matrix.
    batch, kv_heads = k.shape[:2]
    grouped = q.view(batch, kv_heads, QUERY_HEADS // kv_heads, HEAD)
    return F.scaled_dot_product_attention(grouped, k, v).reshape(q.shape)


sharing = Experiment()


@sharing.inputs
def query_and_cache(kv_heads, context, device):
    q = noise(device, 16, QUERY_HEADS, 1, HEAD)  # One new token for each of 16 requests.
    return q, noise(device, 16, kv_heads, context, HEAD), noise(device, 16, kv_heads, context, HEAD)


@sharing.variant
def attention():
    return grouped_attention


EXPERTS, CHOSEN = 32, 2


def route(x, router):
    """For each token, its experts and the weight of each."""
    scores, experts = F.linear(x, router).topk(CHOSEN)
    return experts, scores.softmax(1)


def mixture(x, router, up, down):
    experts, weights = route(x, router)
    y = torch.zeros_like(x)
    for expert in experts.unique().tolist():
        rows, choice = (experts == expert).nonzero(as_tuple=True)  # The tokens that chose it.
        out = F.linear(F.gelu(F.linear(x[rows], up[expert])), down[expert])
        y.index_add_(0, rows, out * weights[rows, choice, None])
    return y


experts = Experiment()


@experts.inputs
def tokens_and_weights(batch, width, variant, device):
    torch.manual_seed(0)
    x, router = noise(device, batch, width), noise(device, EXPERTS, width)
    if variant == "dense":  # One MLP, as large as two experts.
        return x, router, noise(device, CHOSEN * 2 * width, width), noise(device, width, CHOSEN * 2 * width)
    return x, router, noise(device, EXPERTS, 2 * width, width), noise(device, EXPERTS, width, 2 * width)


@experts.variant
def dense():
    return lambda x, router, up, down: F.linear(F.gelu(F.linear(x, up)), down)


@experts.variant
def routed():
    return mixture


@experts.figure
def weights_read(inputs, variant):
    x, router, up, down = inputs
    share = 1 if variant == "dense" else len(route(x, router)[0].unique()) / EXPERTS
    return share * (up.nbytes + down.nbytes)


case_attention = Experiment()


@case_attention.inputs
def step_of_sixteen(device):
    context = 4096 if device.type == "cuda" else 384
    q = noise(device, 16, QUERY_HEADS, 1, HEAD)
    return q, noise(device, 16, 8, context, HEAD), noise(device, 16, 8, context, HEAD)


def attend_to_copies(q, k, v):
    k = torch.stack([k] * 4, dim=2).flatten(1, 2)
    v = torch.stack([v] * 4, dim=2).flatten(1, 2)
    return F.scaled_dot_product_attention(q, k, v)


@case_attention.variant
def as_found():
    return attend_to_copies


@case_attention.variant
def grouped():
    return grouped_attention


@case_attention.variant
def halves():
    def attend(q, k, v):
        parts = zip(q.chunk(2), k.chunk(2), v.chunk(2), strict=True)
        return torch.cat([attend_to_copies(*part) for part in parts])

    return attend


@case_attention.variant
def no_autograd():
    return torch.inference_mode()(attend_to_copies)


case_first_token = Experiment()


@case_first_token.inputs
def end_of_prefill(device):
    prompt, width, vocabulary = (4096, 4096, 65536) if device.type == "cuda" else (160, 1024, 32768)
    return noise(device, prompt, width), noise(device, vocabulary, width)


@case_first_token.variant
def as_found():
    return lambda hidden, output: F.linear(hidden, output)[-1].softmax(0).argmax()


@case_first_token.variant
def last_row():
    return lambda hidden, output: F.linear(hidden[-1:], output)[0].softmax(0).argmax()


@case_first_token.variant
def no_softmax():
    return lambda hidden, output: F.linear(hidden, output)[-1].argmax()


@case_first_token.variant
def in_chunks():
    def first_token(hidden, output):
        for chunk in hidden.chunk(2):
            logits = F.linear(chunk, output)
        return logits[-1].softmax(0).argmax()

    return first_token
