from checked import as_tensor
from server import serve


class PagedCache:
    def __init__(self, pool, page_size):
        self.pool = pool  # pool.take() gives a page, and pool.give_back(page) frees it.
        self.page_size = page_size

    def admit(self, request):
        """Called once, first. Returns how many of the prompt's tokens need not be computed."""
        return 0

    def pages_for(self, request):
        """Called before each pass. Returns the request's page table, with room for request.tokens."""
        return []

    def release(self, request):
        """Called once, when the request is done."""


def solve(engine, requests):
    serve(engine, PagedCache(engine.pool, engine.page_size), requests, slots=4)
    return as_tensor([request.answer for request in requests], engine.model.device)
