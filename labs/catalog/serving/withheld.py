"""What the experiments need and the challenges ask for. No page lists this file."""

import math
from collections import Counter

from decoder import Chunk

from labs.authoring import PipelineLog


class PagedCache:
    def __init__(self, pool, page_size):
        self.pool, self.page_size, self.tables = pool, page_size, {}

    def admit(self, request):
        self.tables[request] = []
        return 0

    def pages_for(self, request):
        table = self.tables[request]
        while len(table) < math.ceil(len(request.tokens) / self.page_size):
            table.append(self.pool.take())
        return table

    def release(self, request):
        for page in self.tables.pop(request):
            self.pool.give_back(page)


class PrefixCache(PagedCache):
    def __init__(self, pool, page_size):
        super().__init__(pool, page_size)
        self.page_of, self.prefix_of, self.users = {}, {}, Counter()

    def admit(self, request):
        table, cached = [], 0
        for end in range(self.page_size, len(request.prompt), self.page_size):
            prefix = tuple(request.prompt[:end])
            if prefix in self.page_of:
                cached = end
            else:
                page = self.pool.take()
                self.page_of[prefix], self.prefix_of[page] = page, prefix
            table.append(self.page_of[prefix])
            self.users[table[-1]] += 1
        self.tables[request] = table
        return cached

    def release(self, request):
        for page in self.tables.pop(request):
            if page in self.prefix_of:
                self.users[page] -= 1
                if self.users[page]:
                    continue
                del self.page_of[self.prefix_of.pop(page)]
            self.pool.give_back(page)


def speculate(engine, draft, requests):
    """Answers the requests one after another."""
    log = PipelineLog()
    log.requests = requests
    for request in requests:
        while not request.done:
            start_s = log.now()
            guesses = draft.guess(request.tokens)
            guessed_s = log.now()
            [predicted] = engine.run([Chunk(request.tokens + guesses, request.cached, [0])])
            choices = predicted[-len(guesses) - 1 :]
            for choice, guess in zip(choices, [*guesses, None], strict=True):
                request.answer.append(choice)
                if choice != guess or request.done:
                    break
            request.cached = len(request.tokens) - 1
            if guesses:
                log.add(request.number, "draft", start_s, guessed_s)
            log.add(request.number, "target", guessed_s, log.now())
    return log
