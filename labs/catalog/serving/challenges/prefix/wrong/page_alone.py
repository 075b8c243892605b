"""Knows a page by its own tokens, whatever came before them."""

from collections import Counter

from checked import as_tensor
from server import serve


class PrefixCache:
    def __init__(self, pool, page_size):
        self.pool, self.page_size = pool, page_size
        self.tables = {}
        self.page_of = {}
        self.prefix_of = {}
        self.users = Counter()

    def admit(self, request):
        table, cached = [], 0
        for end in range(self.page_size, len(request.prompt), self.page_size):
            prefix = tuple(request.prompt[end - self.page_size : end])
            if prefix in self.page_of and cached == end - self.page_size:
                cached = end
            else:
                page = self.pool.take()
                self.page_of[prefix], self.prefix_of[page] = page, prefix
            table.append(self.page_of[prefix])
        self.users.update(table)
        self.tables[request] = table
        return cached

    def pages_for(self, request):
        table = self.tables[request]
        while len(table) * self.page_size < len(request.tokens):
            table.append(self.pool.take())
            self.users[table[-1]] = 1
        return table

    def release(self, request):
        for page in self.tables.pop(request):
            self.users[page] -= 1
            if self.users[page] == 0:
                self.pool.give_back(page)
                if page in self.prefix_of:
                    del self.page_of[self.prefix_of.pop(page)]


def solve(engine, requests):
    serve(engine, PrefixCache(engine.pool, engine.page_size), requests, slots=4)
    return as_tensor([request.answer for request in requests], engine.model.device)
