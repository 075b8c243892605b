from checked import as_tensor
from decoder import Chunk


def solve(engine, draft, request):
    pages = [engine.pool.take()]
    while not request.done:
        # draft.guess(request.tokens) would return a list of guesses at the next tokens.
        [predicted] = engine.run([Chunk(request.tokens, request.cached, pages)])
        request.cached = len(request.tokens)
        request.answer.append(predicted[-1])
    return as_tensor([request.answer], engine.model.device)
