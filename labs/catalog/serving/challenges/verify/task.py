from checked import CheckedEngine, as_tensor, first_difference, random_model, random_tokens
from decoder import LONGEST, Chunk, Engine, Request, plain_decode
from draft import Draft

from labs.authoring import BrokenRule


def checks(device):
    return [
        {"length": 41, "guesses": 3, "later_scale": 0},  # This draft is always right.
        {"length": 60, "guesses": 1, "later_scale": 0.5},
        {"length": 80, "guesses": 4, "later_scale": 0.25},
    ]


def small(device):
    return {"length": 24, "guesses": 3, "later_scale": 0.25}


def inputs(device, length, guesses, later_scale):
    target = random_model(device, layers=3, later_scale=later_scale)
    request = Request(0, random_tokens(6), length)
    return CheckedEngine(target, 1, LONGEST), Draft(target.first_layer(), guesses), request


def reference(engine, draft, request):
    return as_tensor([plain_decode(engine.model, request)], engine.model.device)


def fewest_passes(draft, request):
    """A pass ends at each token that the draft gets wrong, and after it has had all of its guesses right."""
    [predicted] = Engine(draft.model, 1, LONGEST).run([Chunk(request.tokens[:-1], 0, [0])])
    passes = right = 0
    for guess, token in zip(predicted[len(request.prompt) - 1 :], request.answer, strict=True):
        passes += right == 0
        right = right + 1 if guess == token and right < draft.count else 0
    return passes


def rules(result, engine, draft, request):
    engine.check_answers(
        [request],
        "A guess is right if it equals the prediction after the token before it. "
        "A pass returns a prediction after every token that it computes, including those of the prompt.",
    )
    most = fewest_passes(draft, request) + 1  # The prompt may have a pass of its own.
    said = f"The target made {engine.passes} passes for {len(request.answer)} tokens, and may make {most}."
    if engine.passes > most and engine.passes > 0.9 * len(request.answer):
        raise BrokenRule(
            f"The tokens are right. {said} Hardly any guess was used. Put the guesses in the chunk, and "
            "compare each with the prediction after the token before it."
        )
    if engine.passes > most:
        raise BrokenRule(
            f"The tokens are right. {said} One pass should check all of the guesses, and also give the "
            "target's own token after the last right one, even if all were right."
        )
    # A pass needs one new token and the guesses. Twice that allows for computing the last round again.
    most_tokens = len(request.prompt) + engine.passes * 2 * (draft.count + 1)
    if engine.tokens_computed > most_tokens:
        raise BrokenRule(
            f"The tokens are right. The target computed {engine.tokens_computed} tokens, and may compute "
            f"{most_tokens}. Move `request.cached` on after each pass, so that the next one uses the cache."
        )
    return said


def explain(results, expected):
    return first_difference(results, expected)
