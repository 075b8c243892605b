import itertools

from checked import CheckedEngine, as_tensor, first_difference, random_model, random_number, random_tokens
from decoder import LONGEST, Request, plain_decode

from labs.authoring import BrokenRule

SLOTS, BUDGET = 4, 16


def checks(device):
    return [{"requests": 1}, {"requests": 24}]


def small(device):
    return {"requests": 12}


def inputs(device, requests):
    made = []
    for number in range(requests):
        # Of every four, one has a prompt above the budget, and another a long answer.
        prompt = random_number(30, 40) if number % SLOTS == 0 else random_number(6, 10)
        length = random_number(20, 24) if number % SLOTS == 2 else random_number(1, 5)
        made.append(Request(number, random_tokens(prompt), length))
    return CheckedEngine(random_model(device), SLOTS, LONGEST, BUDGET), made


def reference(engine, requests):
    return as_tensor([plain_decode(engine.model, request) for request in requests], engine.model.device)


def most_passes(requests):
    """No scheduler that leaves neither a slot nor the budget idle can need more, whatever its order.

    A pass uses the whole budget, or else gives a token to every running request. In the second case either
    all slots are taken, or nobody is waiting, and then the longest answer is all that is left.
    """
    lengths = [len(request.answer) for request in requests]
    tokens = sum(len(request.tokens) for request in requests)
    return tokens // BUDGET + sum(lengths) // SLOTS + max(lengths)


def rules(result, engine, requests):
    engine.check_answers(requests, "Only the prediction after a request's last token joins its answer.")
    for request in requests:
        ends = range(len(request.prompt), len(request.tokens))
        passes = [engine.pass_of[tuple(request.tokens[:end])] for end in ends]
        for earlier, later in itertools.pairwise(passes):
            if later > earlier + 1:
                raise BrokenRule(
                    f"Request {request.number} had begun its answer, and got no token in pass {earlier + 1}. "
                    "Give each decoding request its token first, and prompts the rest of the budget."
                )
    most = most_passes(requests)
    said = f"It made {engine.passes} passes for {len(requests)} request(s), and may make {most}."
    if engine.passes > most:
        raise BrokenRule(f"The tokens are right. {said} Fill each free slot before every pass.")
    return said


def explain(results, expected):
    return first_difference(results, expected)
