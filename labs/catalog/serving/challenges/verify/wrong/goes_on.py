"""Keeps the target's choices after a wrong guess, which followed that guess."""

from checked import as_tensor
from decoder import Chunk


def solve(engine, draft, request):
    pages = [engine.pool.take()]
    while not request.done:
        guesses = draft.guess(request.tokens)
        [predicted] = engine.run([Chunk(request.tokens + guesses, request.cached, pages)])
        choices = predicted[-len(guesses) - 1 :]

        for token in choices:
            if not request.done:
                request.answer.append(token)

        request.cached = len(request.tokens) - 1
    return as_tensor([request.answer], engine.model.device)
