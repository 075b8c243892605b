"""Gives each counted operator its site, and the memory held at that moment.

Backward operators run from C++, with none of the user's lines on the stack. But autograd numbers the nodes
that the forward pass makes, so we keep each node's site under its number, and look it up in backward.
"""

import weakref
from collections.abc import Callable
from functools import cache, partial
from types import FrameType
from uuid import uuid4

import torch

from brrrlab.engine.counting import deep_graphs
from brrrlab.engine.sites import MODULE_CALL, Locator
from brrrlab.measurement.operators import NOWHERE, Op, Phase, Site


def run(call: Callable[[], object]) -> object:
    """Make a counted call. The stack outside this frame is then the same for all of its operators."""
    return call()


RUN = run.__code__


class Origins:
    """Each `caller` is a frame on the operator's stack, inside all of the user's and the libraries' own."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._stack_numbers: dict[tuple[int, ...], int] = {}
        self._outer_stack = f"_brrrlab_stack_{uuid4().hex}"  # Another counter's numbers mean other stacks.
        self._sites_by_stack: dict[int, Site] = {}
        self._forward_sites: dict[int, Site] = {}
        self._last_backward_site = NOWHERE
        self._nodes_looked_at = 0
        self.held_bytes = 0
        self._storages: dict[int, weakref.ref[torch.UntypedStorage]] = {}
        self._products: list[tuple[Op, weakref.ref[torch.UntypedStorage] | None]] = []

    def note_view(self, caller: FrameType | None) -> None:
        """A view does no work, but its backward pass may: that of a slice fills a whole tensor."""
        number = _newest_node()
        if number not in self._forward_sites:
            self._forward_sites[number] = self._locate(caller)

    def place(
        self, op: Op, inputs: list[torch.Tensor], made: list[torch.Tensor], caller: FrameType | None
    ) -> None:
        """`made` are the tensors that the operator allocated."""
        op.site = self.site_of(op.backward, op.family == "transfer", inputs, caller)
        self.note_listed(op, made)

    def note_listed(self, op: Op, made: list[torch.Tensor]) -> None:
        """As `place`, for an operator that has its site."""
        storages = self.note_result(op, made)
        op.held_bytes = self.held_bytes
        if op.matmul_flops:
            self._products.append((op, weakref.ref(storages[0]) if storages else None))

    def site_of(
        self, is_backward: bool, is_transfer: bool, inputs: list[torch.Tensor], caller: FrameType | None
    ) -> Site:
        """Of the operator that has just run."""
        site = self._locate(caller)
        if is_backward:
            site = self._last_backward_site = self._in_backward(site)
        elif site.phase == "other" and not is_transfer and self._is_forward(inputs):
            site = _in_phase(site, "forward")
        return site

    def note_result(self, op: Op, made: list[torch.Tensor]) -> list[torch.UntypedStorage]:
        """Remember the node and the storages that `op`, or one just like it, has made."""
        # The node is made just before its operator runs. Later operators that make none must not take it.
        self._forward_sites.setdefault(_newest_node(), op.site)
        storages = []
        for tensor in made:
            if tensor.layout is torch.strided and tensor.is_cuda == op.on_gpu:
                storages.append(tensor.untyped_storage())
                self._hold(storages[-1])
        return storages

    def note_what_is_kept(self) -> None:
        """Call this while the call's result is still held. A product made in place outlasts the call too."""
        for op, storage in self._products:
            op.is_kept = storage is None or storage() is not None

    def _locate(self, caller: FrameType | None) -> Site:
        """A long call returns to the same few stacks, and knowing one again is quicker than reading it."""
        stack = self._number_of_stack(caller)
        site = self._sites_by_stack.get(stack)
        if site is None:
            site = self._sites_by_stack[stack] = self._locator.locate(caller)
        return site

    def _number_of_stack(self, frame: FrameType | None) -> int:
        """Two stacks get one number if they are at the same instructions, in the same modules."""
        positions: list[int] = []
        while frame is not None and (code := frame.f_code) is not RUN:
            positions += (id(code), frame.f_lasti)
            if code is MODULE_CALL:
                # The stack outside cannot change until this call returns. So we leave its number among the
                # call's variables, where it is forgotten at just that moment.
                variables = frame.f_locals
                if self._outer_stack not in variables:
                    variables[self._outer_stack] = self._number_of_stack(frame.f_back)
                positions += (id(variables["self"]), variables[self._outer_stack])
                break
            frame = frame.f_back
        return self._stack_numbers.setdefault(tuple(positions), len(self._stack_numbers))

    def _is_forward(self, inputs: list[torch.Tensor]) -> bool:
        """Outside any module: what comes before the backward pass, or what the next one will go through."""
        if self._last_backward_site is NOWHERE:
            return True
        return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)

    def _in_backward(self, here: Site) -> Site:
        if here.line:  # The user's own backward function or hook, or a forward pass being recomputed.
            return _in_phase(here, "backward")
        node = torch._C._current_autograd_node()
        self._nodes_looked_at += 1
        if node and self._nodes_looked_at > deep_graphs.MOST_NODES_BY_RECURSION:
            deep_graphs.make_safe_to_free(node)
        # Accumulating a gradient has no forward operator. It goes with the one that made the gradient.
        forward = self._forward_sites.get(node._sequence_nr()) if node else None
        site = _in_phase(forward or self._last_backward_site, "backward")
        if here.module:
            return site._replace(module=here.module, library_line=here.library_line)
        return site

    def _hold(self, storage: torch.UntypedStorage) -> None:
        key = id(storage)
        if key not in self._storages:
            size = storage.nbytes()
            self.held_bytes += size
            self._storages[key] = weakref.ref(storage, partial(self._release, key, size))

    def _release(self, key: int, size: int, _: object) -> None:
        del self._storages[key]
        self.held_bytes -= size


def _newest_node() -> int:
    return torch.autograd._get_sequence_nr() - 1


@cache
def _in_phase(site: Site, phase: Phase) -> Site:
    return site._replace(phase=phase)
