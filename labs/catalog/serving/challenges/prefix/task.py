import math

from checked import (
    CheckedEngine,
    as_tensor,
    batches,
    first_difference,
    random_model,
    random_number,
    random_tokens,
)
from decoder import VOCABULARY, Request, plain_decode

from labs.authoring import BrokenRule

SLOTS = 4


def checks(device):
    return [{"requests": 9, "page_size": 3}, {"requests": 16, "page_size": 8}]


def small(device):
    return {"requests": 9, "page_size": 4}


def inputs(device, requests, page_size):
    # Two system prompts differ only in their first token. A third is used early, and then not until the end.
    usual, rare = random_tokens(3 * page_size + 1), random_tokens(3 * page_size + 1)
    similar = [(usual[0] + 1) % VOCABULARY, *usual[1:]]
    made = []
    for number in range(requests):
        system = rare if number in (3, requests - 1) else [usual, similar][number % 2]
        prompt = system + random_tokens(page_size - 1 if number == 0 else random_number(2, page_size + 2))
        if number == 2:  # The same prompt again, which ends exactly at the end of a page.
            prompt = list(made[0].prompt)
        made.append(Request(number, prompt, 2 if number == 3 else random_number(4, 14)))
    needed = max(pages_in_use(batch, page_size) for batch in batches(made, SLOTS))
    return CheckedEngine(random_model(device), needed + SLOTS, page_size), made


def shareable(request, page_size):
    return {tuple(request.prompt[:end]) for end in range(page_size, len(request.prompt), page_size)}


def pages_in_use(batch, page_size):
    shared, own = set(), 0
    for request, tokens in batch.items():
        shared |= shareable(request, page_size)
        own += math.ceil(tokens / page_size) - len(shareable(request, page_size))
    return len(shared) + own


def most_tokens(requests, page_size):
    most = sum(len(request.tokens) - 1 for request in requests)
    for batch in batches(requests, SLOTS):
        held = set()
        for request, tokens in batch.items():
            if tokens == len(request.prompt):  # It has just been let in.
                most -= page_size * len(shareable(request, page_size) & held)
            held |= shareable(request, page_size)
    return most


def reference(engine, requests):
    return as_tensor([plain_decode(engine.model, request) for request in requests], engine.model.device)


def rules(result, engine, requests):
    engine.check_answers(requests, "Leave the loop to `serve`.")
    most = most_tokens(requests, engine.page_size)
    said = f"It computed {engine.tokens_computed} tokens, and may compute {most}."
    if engine.tokens_computed > most:
        raise BrokenRule(
            f"The tokens are right. {said} `admit` should return the number of tokens in the pages that it "
            "found, even if their owner was let in for the same pass."
        )
    if engine.passes > len(batches(requests, SLOTS)):
        raise BrokenRule(
            f"The tokens are right, but it must run {SLOTS} requests at a time, as `serve` does."
        )
    return said


def explain(results, expected):
    return first_difference(results, expected)
