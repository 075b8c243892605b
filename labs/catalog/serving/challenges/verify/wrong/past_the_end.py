"""Adds tokens after the answer has ended."""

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
        request.answer += choices[: right + 1]

        request.cached = len(request.tokens) - 1
    return as_tensor([request.answer], engine.model.device)
