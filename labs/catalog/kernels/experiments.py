"""What a handwritten kernel gains, and what it costs."""

from string import Template

import torch
import torch.nn.functional as F

from labs.authoring import Experiment
from labs.cuda import Kernel


def rms_norm(x, weight):
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight


worth = Experiment()


@worth.inputs
def activations(tokens, device):
    like = {"device": device, "dtype": torch.float16}
    return torch.randn(tokens, 4096, **like), torch.rand(4096, **like)


@worth.variant
def by_hand():
    return rms_norm


@worth.variant
def compiled():
    return torch.compile(rms_norm, fullgraph=True, dynamic=False)


@worth.variant
def handwritten():
    import triton
    import triton.language as tl

    @triton.jit
    def norm_rows(x, weight, out, WIDTH: tl.constexpr):
        lanes = tl.arange(0, WIDTH)
        row = tl.load(x + tl.program_id(0) * WIDTH + lanes).to(tl.float32)
        scale = tl.rsqrt(tl.sum(row * row) / WIDTH + 1e-6)
        tl.store(out + tl.program_id(0) * WIDTH + lanes, row * scale * tl.load(weight + lanes))

    def run(x, weight):
        out = torch.empty_like(x)
        norm_rows[(len(x),)](x, weight, out, WIDTH=4096, num_warps=8)
        return out

    return run


@worth.variant
def library():
    return lambda x, weight: F.rms_norm(x, [4096], weight, 1e-6)


@worth.figure
def error(inputs, call):
    x, weight = inputs
    exact = rms_norm(x[-8:].float(), weight.float())
    return (call()[-8:] - exact).norm() / exact.norm()


@torch.library.custom_op("course::rectify", mutates_args=())
def rectify(x: torch.Tensor) -> torch.Tensor:
    return x.relu()  # Imagine a call into your own extension here.


@rectify.register_fake
def rectify_shapes(x):
    return torch.empty_like(x)


opaque = Experiment()


@opaque.inputs
def floats(n, device):
    return (torch.randn(n, device=device),)


@opaque.variant
def in_view():
    return torch.compile(lambda x: (x + 1).relu() * 2, fullgraph=True, dynamic=False)


@opaque.variant
def wrapped():
    return torch.compile(lambda x: torch.ops.course.rectify(x + 1) * 2, fullgraph=True, dynamic=False)


BRIGHTEN = Template("""
struct __align__($chunk) Chunk { unsigned char bytes[$chunk]; };

__global__ void brighten(const Chunk* image, Chunk* out) {
    unsigned int i = blockIdx.x * blockDim.x + threadIdx.x;
    Chunk chunk = image[i];  // One load, however wide.
    for (int j = 0; j < $chunk; j++) chunk.bytes[j] += 1;
    out[i] = chunk;
}
""")
templates = Experiment()


@templates.inputs
def pixels(n, device):
    return (torch.randint(0, 200, (n,), device=device, dtype=torch.uint8),)


@templates.variant
def generated(chunk):
    kernel = Kernel(BRIGHTEN.substitute(chunk=chunk), "brighten")

    def run(image):
        out = torch.empty_like(image)
        kernel(grid=len(image) // (256 * chunk), block=256, args=[image, out])
        return out

    return run


@templates.figure
def mistakes(inputs, call):
    return (call()[-(2**16) :] != inputs[0][-(2**16) :] + 1).sum()
