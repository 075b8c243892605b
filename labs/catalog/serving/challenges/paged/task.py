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
from decoder import Request, plain_decode

from labs.authoring import BrokenRule

SLOTS = 4


def checks(device):
    return [{"requests": 9, "page_size": 3}, {"requests": 16, "page_size": 8}]


def small(device):
    return {"requests": 9, "page_size": 4}


def inputs(device, requests, page_size):
    made = []
    for number in range(requests):
        length = random_number(16, 24) if number % 3 == 0 else random_number(1, 8)
        made.append(Request(number, random_tokens(random_number(9, 30)), length))
    needed = 0
    for batch in batches(made, SLOTS):
        needed = max(needed, sum(math.ceil(tokens / page_size) for tokens in batch.values()))
    # One spare page for each slot, for those who take the next page a token early.
    return CheckedEngine(random_model(device), needed + SLOTS, page_size), made


def reference(engine, requests):
    return as_tensor([plain_decode(engine.model, request) for request in requests], engine.model.device)


def rules(result, engine, requests):
    engine.check_answers(requests, "Leave the loop to `serve`.")
    most = len(batches(requests, SLOTS))
    if engine.passes > most:
        raise BrokenRule(
            f"The tokens are right. It made {engine.passes} passes, and may make {most}. "
            f"The pool has room for {SLOTS} requests at a time, if none takes pages before it needs them."
        )
    return f"It served {len(requests)} requests from {engine.pool.pages} pages, in {engine.passes} passes."


def explain(results, expected):
    return first_difference(results, expected)
