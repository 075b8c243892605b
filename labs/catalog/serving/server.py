"""A server's loop, which chooses the requests for each pass."""

from collections import deque

from decoder import LONGEST, Chunk

from labs.authoring import PipelineLog


class ServerLog(PipelineLog):
    """Also keeps the chunks of every pass, from which the lab counts tokens and pages."""

    def __init__(self, requests):
        super().__init__()
        self.requests, self.passes = requests, []
        for request in requests:
            self.arrive(request.number, request.arrival_s)


class ReservedCache:
    """Gives each request room for the longest context that the model allows."""

    def __init__(self, pool, page_size):
        self.pool, self.page_size, self.tables = pool, page_size, {}

    def admit(self, request):
        """Returns how many of the prompt's tokens need not be computed."""
        self.tables[request] = [self.pool.take() for _ in range(LONGEST // self.page_size)]
        return 0

    def pages_for(self, request):
        """Called before each pass. The pages must have room for all of `request.tokens`."""
        return self.tables[request]

    def release(self, request):
        for page in self.tables.pop(request):
            self.pool.give_back(page)


def serve(engine, cache, requests, slots, continuous=True):
    log = ServerLog(requests)
    waiting, running = deque(requests), []
    now_s = 0
    while waiting or running:
        if not running:  # Nothing to do. Move the clock on, instead of sleeping.
            log.skip_to(waiting[0].arrival_s)
            now_s = log.now()

        # Static batching lets requests in only when the whole batch has ended.
        if continuous or not running:
            while waiting and waiting[0].arrival_s <= now_s and len(running) < slots:
                request = waiting.popleft()
                request.cached = cache.admit(request)
                running.append(request)

        # A new request brings its prompt, and each of the others one token.
        chunks = [Chunk(r.tokens, r.cached, list(cache.pages_for(r))) for r in running]
        predictions = engine.run(chunks)
        log.passes.append(chunks)

        start_s, now_s = now_s, log.now()
        for request, predicted in zip(running, predictions, strict=True):
            log.add(request.number, "decode" if request.answer else "prefill", start_s, now_s)
            request.cached = len(request.tokens)
            request.answer.append(predicted[-1])
            if request.done:
                cache.release(request)
        running = [request for request in running if not request.done]
    return log
