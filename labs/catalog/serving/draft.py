"""A small model that guesses how a text goes on."""

from decoder import LONGEST, Chunk, Engine


class Draft:
    def __init__(self, model, count):
        self.model, self.count = model, count
        self.engine = Engine(model, pages=1, page_size=LONGEST)
        self.in_cache = []

    def guess(self, tokens):
        """The next `count` tokens, at one pass of the small model each."""
        # Its cache is good as far as it agrees with the text. The rest held wrong guesses.
        cached, most = 0, min(len(self.in_cache), len(tokens) - 1)
        while cached < most and self.in_cache[cached] == tokens[cached]:
            cached += 1

        guesses = []
        for _ in range(self.count):
            self.in_cache = tokens + guesses
            [predicted] = self.engine.run([Chunk(self.in_cache, cached, [0])])
            cached = len(self.in_cache)
            guesses.append(predicted[-1])
        return guesses
