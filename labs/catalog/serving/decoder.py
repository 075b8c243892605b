"""A small transformer with random weights, and the engine that runs it on a paged KV cache."""

import copy
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
import torch.nn.functional as F

from labs.authoring import BrokenRule

VOCABULARY, HEAD_SIZE = 256, 32
LONGEST = 256  # The most tokens that a request can have, with its prompt.


class Decoder:
    """`later_scale` scales what each layer after the first adds to its input."""

    def __init__(self, layers, width, seed, device, dtype=torch.float32, later_scale=1.0):
        self.width, self.device, self.dtype = width, device, dtype
        generator = torch.Generator().manual_seed(seed)  # On the CPU, so every device gets the same model.

        def weight(rows, columns, scale):
            return (scale * torch.randn(rows, columns, generator=generator)).to(device, dtype)

        usual = width**-0.5
        self.token_table = weight(VOCABULARY, width, 1)
        self.position_table = weight(LONGEST, width, 1)
        self.output = weight(VOCABULARY, width, usual)
        self.layers = []
        for number in range(layers):
            scale = later_scale if number else 1
            qkv = weight(3 * width, width, 2 * usual)  # Large enough for the context to change the answer.
            out = weight(width, width, scale * usual)
            up = weight(4 * width, width, usual)
            down = weight(width, 4 * width, scale * usual / 2)
            self.layers.append((qkv, out, up, down))

    def first_layer(self):
        """A smaller model that shares these weights, and goes from layer 1 straight to the output."""
        smaller = copy.copy(self)
        smaller.layers = self.layers[:1]
        return smaller

    def __call__(self, tokens, positions, cache, writes, reads, mask):
        """The logits after each token. `writes` and `reads` are rows of the cache."""
        x = self.token_table[tokens] + self.position_table[positions]
        for (qkv, out, up, down), layer_cache in zip(self.layers, cache, strict=True):
            q, kv = F.linear(self.norm(x), qkv).split([self.width, 2 * self.width], dim=1)
            layer_cache.index_copy_(0, writes, kv)
            # This copies the rows. A real paged kernel reads them where they are.
            k, v = layer_cache.index_select(0, reads).chunk(2, dim=1)
            mixed = F.scaled_dot_product_attention(heads(q), heads(k), heads(v), attn_mask=mask)
            x = x + F.linear(mixed[0].transpose(0, 1).flatten(1), out)
            x = x + F.linear(F.gelu(F.linear(self.norm(x), up)), down)
        return F.linear(self.norm(x), self.output)

    def norm(self, x):
        return F.layer_norm(x, (self.width,))


def heads(x):
    """From [tokens, width] to [1, heads, tokens, head size]."""
    return x.unflatten(1, (-1, HEAD_SIZE)).transpose(0, 1)[None]


@dataclass(eq=False)
class Request:
    number: int
    prompt: list[int]
    _length: int  # Of the answer. A server cannot know this in advance.
    arrival_s: float = 0
    answer: list[int] = field(default_factory=list)
    cached: int = 0  # How many of its tokens are in the KV cache.

    @property
    def tokens(self):
        return self.prompt + self.answer

    @property
    def done(self):
        return len(self.answer) >= self._length


class Chunk(NamedTuple):
    """One request's part of a pass. The pass computes `tokens[start:]`."""

    tokens: list[int]  # All of its tokens, up to the last one to compute.
    start: int  # The ones before this must be in the cache already.
    pages: list[int]  # The places in the cache that belong to it, in order.


class Pool:
    """Hands out the numbers of the cache's pages."""

    def __init__(self, pages):
        self.pages, self.free = pages, list(range(pages))

    def take(self):
        if not self.free:
            raise BrokenRule(
                f"All {self.pages} pages are taken, and the code asked for another. Take one only when "
                "it is needed, and give it back as soon as no running request uses it. "
                "If the task is to share pages, take a shared one only once."
            )
        return self.free.pop()

    def give_back(self, page):
        if not isinstance(page, int) or not 0 <= page < self.pages:
            raise BrokenRule(f"give_back needs the number of one page, and got {page!r:.60}.")
        if page in self.free:
            raise BrokenRule(f"Page {page} was given back, but it is free already.")
        self.free.append(page)


class Engine:
    """A model and its KV cache, which has a row for each of `pages * page_size` tokens."""

    def __init__(self, model, pages, page_size):
        self.model, self.pool, self.page_size = model, Pool(pages), page_size
        shape = (len(model.layers), pages * page_size, 2 * model.width)
        self.cache = torch.zeros(shape, device=model.device, dtype=model.dtype)

    def rows(self, chunk):
        """For each of the chunk's tokens, the row of the cache that holds its key and value."""
        size = self.page_size
        return [chunk.pages[at // size] * size + at % size for at in range(len(chunk.tokens))]

    def run(self, chunks):
        """One forward pass. For each chunk, a list: the likeliest token after each of `tokens[start:]`."""
        # The new tokens of all chunks are laid end to end, so nothing is padded.
        new, reads = [], []
        for chunk in chunks:
            first = len(reads)
            reads += self.rows(chunk)
            for at in range(chunk.start, len(chunk.tokens)):
                new.append((chunk.tokens[at], at, first))
        device = self.model.device
        tokens, positions, firsts = torch.tensor(new, device=device).unbind(1)
        reads = torch.tensor(reads, device=device)

        # A token attends to the rows of its own request, from the first one up to itself.
        own, columns = firsts + positions, torch.arange(len(reads), device=device)
        mask = (columns >= firsts[:, None]) & (columns <= own[:, None])
        logits = self.model(tokens, positions, self.cache, reads[own], reads, mask)

        likeliest = logits.argmax(1).tolist()  # This waits for the device.
        predictions = []
        for chunk in chunks:
            count = len(chunk.tokens) - chunk.start
            predictions.append(likeliest[:count])
            del likeliest[:count]
        return predictions


def plain_decode(model, request):
    """The request's answer, computed alone and with one pass for each token."""
    engine = Engine(model, pages=1, page_size=LONGEST)
    tokens, cached = list(request.prompt), 0
    for _ in range(request._length):
        [predicted] = engine.run([Chunk(tokens, cached, [0])])
        cached = len(tokens)
        tokens.append(predicted[-1])
    return tokens[len(request.prompt) :]
