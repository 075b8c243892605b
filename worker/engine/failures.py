"""Says what went wrong in words that name the cause and the cure."""

import re
import traceback
from collections.abc import Collection

MAX_LENGTH = 1500
KNOWN = {
    r"InvalidCxxCompiler|No working C\+\+ compiler": (
        "torch.compile needs a C++ compiler on a CPU, and the worker has none. "
        "Install one (on Debian and Ubuntu: apt install g++), or point CXX at it, then restart the worker."
    ),
    r"Failed to find C compiler": (
        "Triton needs a C compiler, and the worker has none. "
        "Install one (on Debian and Ubuntu: apt install gcc), or point CC at it, then restart the worker."
    ),
    r"Python\.h: No such file": (
        "Compiling needs Python's headers, and the worker lacks them. "
        "Install them (on Debian and Ubuntu: apt install python3-dev)."
    ),
    r"OutOfMemoryError|^MemoryError|can't allocate memory|CUDA error: out of memory": (
        "The device ran out of memory. Choose a smaller size."
    ),
    r"device-side assert": (
        "A kernel hit an assertion on the GPU. The usual cause is an index out of range: check your indices."
    ),
    r"illegal memory access": (
        "A kernel read or wrote outside its memory. Check its bounds and masks, above all in the last block."
    ),
}


class Refusal(Exception):
    """A failure whose message is already fit to show."""


def explain(error: BaseException, own_files: Collection[str] = ()) -> str:
    """One message. It points at the innermost line in `own_files`, the code that the reader wrote."""
    if isinstance(error, Refusal):
        return str(error)
    text = f"{type(error).__name__}: {error}"
    known = next((cure for pattern, cure in KNOWN.items() if re.search(pattern, text)), None)
    if known:
        return known
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own_files]
    place = f"{frames[-1].filename.rpartition('/')[2]}, line {frames[-1].lineno}: " if frames else ""
    return place + text.partition("\nSet TORCH")[0].strip()[:MAX_LENGTH]
