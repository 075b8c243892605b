"""Takes room for the longest context at the start."""

from checked import as_tensor
from server import serve


class PagedCache:
    def __init__(self, pool, page_size):
        self.pool, self.page_size = pool, page_size
        self.tables = {}

    def admit(self, request):
        self.tables[request] = [self.pool.take() for _ in range(256 // self.page_size)]
        return 0

    def pages_for(self, request):
        table = self.tables[request]
        while len(table) * self.page_size < len(request.tokens):
            table.append(self.pool.take())
        return table

    def release(self, request):
        for page in self.tables.pop(request):
            self.pool.give_back(page)


def solve(engine, requests):
    serve(engine, PagedCache(engine.pool, engine.page_size), requests, slots=4)
    return as_tensor([request.answer for request in requests], engine.model.device)
