from checked import as_tensor
from decoder import Chunk


def solve(engine, requests):
    for request in requests:
        slot = engine.pool.take()  # engine.pool.free lists the others.
        while not request.done:
            end = min(len(request.tokens), request.cached + engine.token_budget)
            chunk = Chunk(request.tokens[:end], request.cached, [slot])
            [predicted] = engine.run([chunk])
            request.cached = end
            if end == len(request.tokens):  # Otherwise some of the prompt is left.
                request.answer.append(predicted[-1])
        engine.pool.give_back(slot)
    return as_tensor([request.answer for request in requests], engine.model.device)
