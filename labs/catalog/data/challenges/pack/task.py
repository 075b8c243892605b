import torch

IGNORED = -100


def checks(device):
    return [
        {"count": 23, "longest": 40, "length": 17},  # Some documents cover three rows.
        {"count": 30, "longest": 3, "length": 16},
        {"count": 8, "longest": 1, "length": 4},  # The rows are full, and no token has a target.
        {"count": 1, "longest": 5, "length": 8},
    ]


def small(device):
    return {"count": 3, "longest": 4, "length": 5}


def inputs(device, count, longest, length):
    lengths = torch.randint(1, longest + 1, (count,), device=device)
    # 0 is a real token too, so that padding cannot be told by its value.
    return torch.randint(10, (int(lengths.sum()),), device=device), lengths, length


def reference(tokens, lengths, length):
    places = []  # The token, its target and its document.
    for document, piece in enumerate(tokens.cpu().split(lengths.tolist())):
        own = piece.tolist()
        for token, target in zip(own, [*own[1:], IGNORED], strict=True):
            places.append((token, target, document))
    while len(places) % length:
        places.append((0, IGNORED, -1))
    rows, targets, documents = torch.tensor(places).view(-1, length, 3).unbind(-1)

    positions = torch.zeros_like(rows)
    mask = torch.zeros(len(rows), length, length, dtype=torch.bool)
    for row, owners in enumerate(documents.tolist()):
        for place, document in enumerate(owners):
            start = owners.index(document)
            positions[row, place] = place - start
            mask[row, place, start : place + 1] = True
    return tuple(result.to(tokens.device) for result in (rows, targets, positions, mask))


def explain(results, expected):
    advice = {
        "rows": "Put the tokens end to end, and fill the last row with 0.",
        "targets": (
            "A target is the document's next token, even if that is in the next row. "
            "Only padding and the last token of a whole document have -100."
        ),
        "positions": "They count up from 0 in each document and in each row. Padding is one more document.",
        "mask": "A token sees itself and the earlier tokens of its document. Padding is one more document.",
    }
    for name, got, wanted in zip(advice, results, expected, strict=True):
        wrong = (got != wanted).nonzero()
        if len(wrong):
            place = tuple(wrong[0].tolist())
            found = f"{name}{list(place)} should be {wanted[place].item()}, and is {got[place].item()}."
            return f"{found} {advice[name]}"
    return ""
