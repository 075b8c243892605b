"""The engine that the challenges use. It counts its work, and stops at the first misuse of its cache."""

import torch
from decoder import LONGEST, VOCABULARY, Chunk, Decoder, Engine

from labs.authoring import BrokenRule

MOST_PASSES = 1000


def random_model(device, layers=2, later_scale=1.0):
    # A batch changes the order of additions. In float32, that could swap two nearly equal logits.
    return Decoder(layers, 32, random_number(0, 2**30), device, torch.float64, later_scale)


def random_number(least, most):
    return int(torch.randint(least, most + 1, ()))


def random_tokens(count):
    return torch.randint(VOCABULARY, (count,)).tolist()


def as_tensor(answers, device):
    """One row for each answer, filled up with -1."""
    if not answers:
        raise BrokenRule("There are no answers. If you take requests out of the list, work on a copy of it.")
    longest = max(map(len, answers))
    rows = [answer + [-1] * (longest - len(answer)) for answer in answers]
    return torch.tensor(rows, dtype=torch.int64, device=device)


def batches(requests, slots):
    """For each pass of continuous batching, its requests and the number of tokens that each has by then."""
    waiting, running, found = list(requests), {}, []
    while waiting or running:
        while waiting and len(running) < slots:
            request = waiting.pop(0)
            running[request] = len(request.prompt)
        found.append(running)
        running = {r: tokens + 1 for r, tokens in running.items() if tokens + 1 < len(r.prompt) + r._length}
    return found


class CheckedEngine(Engine):
    def __init__(self, model, pages, page_size, token_budget=None):
        super().__init__(model, pages, page_size)
        self.token_budget = token_budget
        self.passes = self.tokens_computed = 0
        self.text_in = {}  # For each row of the cache, the text whose last token it holds.
        self.token_after = {}  # For each text, what the model predicted.
        self.pass_of = {}  # For each text, the pass that first computed it.

    def run(self, chunks):
        self.passes += 1
        if self.passes > MOST_PASSES:
            raise BrokenRule(f"It has made {MOST_PASSES} passes. Does every pass move `request.cached` on?")
        if not isinstance(chunks, list | tuple) or not all(isinstance(each, Chunk) for each in chunks):
            raise BrokenRule("engine.run needs a list of Chunks, even if there is only one.")
        if not chunks:
            advice = "Stop when every request is done."
            if not self.pool.free:
                advice += " The pool is empty: does each request give its pages back when it ends?"
            raise BrokenRule(f"Pass {self.passes} has no chunk. {advice}")
        for chunk in chunks:
            self.check_form(chunk)
        count = sum(len(chunk.tokens) - chunk.start for chunk in chunks)
        if self.token_budget and count > self.token_budget:
            raise BrokenRule(
                f"Pass {self.passes} computes {count} tokens, and the budget is {self.token_budget}. "
                "All chunks of a pass share the budget, and a decode token counts too."
            )
        self.tokens_computed += count

        # Like the model, write everything before reading anything.
        for chunk in chunks:
            for at, row in list(enumerate(self.rows(chunk)))[chunk.start :]:
                self.text_in[row] = tuple(chunk.tokens[: at + 1])
        for chunk in chunks:
            self.check_reads(chunk)

        predictions = super().run(chunks)
        for chunk, predicted in zip(chunks, predictions, strict=True):
            for end, token in enumerate(predicted, chunk.start + 1):
                self.token_after[tuple(chunk.tokens[:end])] = token
                self.pass_of.setdefault(tuple(chunk.tokens[:end]), self.passes)
        return predictions

    def check_form(self, chunk):
        tokens, start, pages = chunk
        said = f"In pass {self.passes}, a chunk"
        if start is None:
            raise BrokenRule(f"{said} starts at None. Does `admit` return a number of tokens?")
        if not isinstance(tokens, list) or not isinstance(pages, list) or not isinstance(start, int):
            raise BrokenRule(f"{said} must be a list of tokens, a whole number and a list of pages.")
        if len(tokens) > LONGEST or not all(type(each) is int and 0 <= each < VOCABULARY for each in tokens):
            raise BrokenRule(f"{said} may have {LONGEST} tokens, each an int from 0 to {VOCABULARY - 1}.")
        if not 0 <= start < len(tokens):
            raise BrokenRule(
                f"{said} has {len(tokens)} tokens and starts at {start}. It must compute at least its "
                "last token, because the next token is predicted from that one."
            )
        if len(pages) * self.page_size < len(tokens):
            raise BrokenRule(
                f"{said} has {len(tokens)} tokens, and {len(pages)} page(s) of {self.page_size}. "
                "A partly filled page counts too, and a prompt may need several new pages at once."
            )
        for page in pages:
            if page not in range(self.pool.pages) or page in self.pool.free:
                raise BrokenRule(
                    f"{said} uses page {page!r:.20}, which is not taken from the pool. Was it given back "
                    "while a request still used it, or remembered after it was given back?"
                )

    def check_reads(self, chunk):
        for at, row in enumerate(self.rows(chunk)):
            wanted, held = tuple(chunk.tokens[: at + 1]), self.text_in.get(row)
            if held == wanted:
                continue
            if held is None:
                found = "nothing was written there. All tokens before `start` must have been computed."
            elif held[:-1] == wanted[:-1]:
                found = "that row holds another token. Is a wrong guess counted as cached, or a page shared?"
            elif len(held) == len(wanted) and held[-1] == wanted[-1]:
                found = "it was computed after another text. Keys and values depend on all earlier tokens."
            else:
                found = "another text is there. Do two requests use that page, or is `start` too large?"
            place = f"its token {at} from page {row // self.page_size}"
            raise BrokenRule(f"In pass {self.passes}, a chunk reads {place}, but {found}")

    def check_answers(self, requests, advice):
        """Every token must be the one that this engine predicted after the tokens before it."""
        for request in requests:
            for index, token in enumerate(request.answer):
                said = f"Token {index} of request {request.number}'s answer"
                predicted = self.token_after.get(tuple(request.prompt + request.answer[:index]))
                if predicted is None:
                    raise BrokenRule(f"{said} did not come from a pass of the engine over the text so far.")
                if token != predicted:
                    raise BrokenRule(f"{said} is {token}, but the model predicted {predicted}. {advice}")
            if len(request.answer) != request._length:
                raise BrokenRule(
                    f"Request {request.number} got {len(request.answer)} tokens, and its answer has "
                    f"{request._length}. Add tokens to `request.answer` until `request.done`, and no further."
                )


def first_difference(results, expected):
    request, index = (results[0] != expected[0]).nonzero()[0].tolist()
    return f"Row {request} differs from plain decoding at token {index}. Return the answers in their order."
