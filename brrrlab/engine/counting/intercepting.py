"""Intercepts every operator that PyTorch dispatches, after taking apart those that only call others."""

import sys
from functools import cache
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch._C._dynamo.eval_frame import set_eval_frame
from torch._dynamo.eval_frame import skip_code
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor
from torch.nested._internal.nested_tensor import NestedTensor
from torch.utils._python_dispatch import TorchDispatchMode

from brrrlab.engine.counting import traffic

# Operators that allocate, reinterpret or ask a question, and so touch no data.
FREE = set(
    """empty empty_like empty_strided new_empty new_empty_strided _unsafe_view resize set unsafe_split
    unsafe_split_with_sizes record_stream is_pinned is_same_size promote_types _reinterpret_tensor
    _alloc_from_pool _nested_tensor_from_mask_left_aligned _assert_tensor_metadata""".split()
)
BUNDLES = {"_transformer_encoder_layer_fwd", "_native_multi_head_attention"}
"""Whole layers behind one operator. They call ordinary operators, so we step inside and count those."""
FLEX_ATTENTION = {"flex_attention", "flex_attention_backward"}
"""Unless they are compiled, these too only call ordinary operators."""
COMPOSITE = torch.DispatchKey.CompositeImplicitAutograd
FAKE_MODE = torch._C._TorchDispatchModeKey.FAKE


class Traits(NamedTuple):
    """What is true of every call of one operator."""

    name: str
    is_ignored: bool
    is_free: bool
    is_shorthand: bool
    allocates: bool
    is_pointwise: bool


class Interceptor(TorchDispatchMode):
    """Each `caller` is the innermost Python frame. The thread of a GPU's backward pass may have none."""

    supports_higher_order_operators = True
    looks_inside_flex = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Without this, Dynamo would run a compiled function eagerly, now and ever after."""
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Whether PyTorch is to wrap `__torch_dispatch__`, so that Dynamo leaves it alone.

        That wrapper takes as long as a tiny operator does, so this class sees to the matter itself.
        """
        return cls.__name__ != "Interceptor"

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        dynamo = set_eval_frame(None)
        try:
            # Fake tensors have no data. flex_attention traces its gradient with them in every call.
            if FakeTensor in types or torch._C._get_dispatch_mode(FAKE_MODE):
                return func(*args, **(kwargs or {}))
            if NestedTensor in types:  # Let it turn the call into operators on its values, which we then see.
                return NotImplemented
            return self._dispatch(func, args, kwargs or {}, sys._getframe().f_back)
        finally:
            set_eval_frame(dynamo)

    def _dispatch(self, func: Any, args: Any, kwargs: dict[str, Any], caller: FrameType | None) -> Any:
        if not isinstance(func, OpOverload):
            if self.looks_inside_flex and func.name() in FLEX_ATTENTION:
                with self:
                    return func.py_kernels[torch.DispatchKey.CompositeExplicitAutograd](*args, **kwargs)
            return self.run_opaque(func, args, kwargs, caller)
        traits = _traits(func)
        if traits.is_ignored:
            return func(*args, **kwargs)
        # In inference mode, shorthands such as `linear` arrive whole. Let them fall apart as usual.
        if traits.is_shorthand and not _has_own_kernel(func, args):
            with self:
                # `func.decompose` would prefer the compiler's rewrite in Python, which eager code never runs.
                return func._op_dk(COMPOSITE, *args, **kwargs)
        if traits.name in BUNDLES and not args[0].is_nested:
            backend = torch.DispatchKey.CUDA if args[0].is_cuda else torch.DispatchKey.CPU
            with self:
                return func.redispatch(torch.DispatchKeySet(backend), *args, **kwargs)
        return self.run(func, traits, args, kwargs, caller)

    def run(
        self, func: OpOverload, traits: Traits, args: Any, kwargs: dict[str, Any], caller: FrameType | None
    ) -> Any:
        """Call an ordinary operator."""
        return func(*args, **kwargs)

    def run_opaque(self, func: Any, args: Any, kwargs: dict[str, Any], caller: FrameType | None) -> Any:
        """Call one that takes functions, as `torch.cond` does. We cannot see inside those."""
        return func(*args, **kwargs)


skip_code(Interceptor.__torch_dispatch__.__code__)  # It runs before it has switched Dynamo off.


def is_on_meta(out: Any) -> bool:
    """An operator on the meta device works out only the shape of its result."""
    first = out[0] if isinstance(out, tuple | list) and out else out
    return isinstance(first, torch.Tensor) and first.is_meta


def is_upload(traits: Traits, out: Any) -> bool:
    """`torch.tensor(values, device="cuda")` hides its copy from dispatch modes, and shows only this."""
    return traits.name == "lift_fresh" and out.is_cuda


@cache
def _traits(func: OpOverload) -> Traits:
    name = _plain_name(func)
    is_ignored = func.namespace in ("prim", "profiler")  # The dispatcher does not even know some of these.
    return Traits(
        name=name,
        is_ignored=is_ignored,
        is_free=func.is_view or torch.Tag.inplace_view in func.tags or name in FREE,
        is_shorthand=not is_ignored
        and torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), COMPOSITE),
        allocates=not func._schema.is_mutable,
        is_pointwise=torch.Tag.pointwise in func.tags,
    )


def _plain_name(func: OpOverload) -> str:
    """`aten::add_` and `aten::add` cost the same, so both are `add`. `aten::__and__` is `and`."""
    name = func._schema.name.partition("::")[2]
    if name.startswith("__"):
        return name.strip("_")
    return name.removesuffix("_")


def _has_own_kernel(func: OpOverload, args: Any) -> bool:
    """RMSNorm, for one, is a single kernel on a GPU and a shorthand for several on a CPU."""
    tensors = traffic.tensors_in(args)
    if any(tensor.is_nested for tensor in tensors):  # The usual steps may ask for a shape, and it has none.
        return True
    on_gpu = any(tensor.is_cuda for tensor in tensors)
    return on_gpu and torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CUDA")
