"""Drops the free token that follows when every guess is right."""

from checked import as_tensor
from decoder import Chunk


def solve(engine, draft, request):
    pages = [engine.pool.take()]
    while not request.done:
        guesses = draft.guess(request.tokens)
        [predicted] = engine.run([Chunk(request.tokens + guesses, request.cached, pages)])
        choices = predicted[-len(guesses) - 1 :]

        right = 0
        while right < len(guesses) and guesses[right] == choices[right]:
            right += 1
        for token in choices[: min(right + 1, len(guesses))]:
            if not request.done:
                request.answer.append(token)

        request.cached = len(request.tokens) - 1
    return as_tensor([request.answer], engine.model.device)
