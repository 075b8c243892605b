"""Lets requests in only when every slot is free."""

from collections import deque

from checked import as_tensor
from decoder import Chunk


def solve(engine, requests):
    waiting, slot_of = deque(requests), {}
    while waiting or slot_of:
        is_empty = not slot_of
        while is_empty and waiting and engine.pool.free:
            slot_of[waiting.popleft()] = engine.pool.take()

        budget, chunk_of = engine.token_budget, {}
        for request in sorted(slot_of, key=lambda request: not request.answer):
            count = min(len(request.tokens) - request.cached, budget)
            if count:
                tokens = request.tokens[: request.cached + count]
                chunk_of[request] = Chunk(tokens, request.cached, [slot_of[request]])
                budget -= count

        predictions = engine.run(list(chunk_of.values()))
        for request, predicted in zip(chunk_of, predictions, strict=True):
            request.cached += len(predicted)
            if request.cached == len(request.tokens):
                request.answer.append(predicted[-1])
            if request.done:
                engine.pool.give_back(slot_of.pop(request))
    return as_tensor([request.answer for request in requests], engine.model.device)
