"""Reads a Python stack to find whose line, and whose module, is at work.

your_code.py   line 30, in run            <- the innermost line of the user's own: the site's line
torch          Module._call_impl
transformers   GPT2MLP.forward
torch          Module._call_impl          <- the innermost module: its `self`
transformers   activations.py, line 66    <- the library's line
(the operator)
"""

import linecache
import os
import sysconfig
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from pathlib import Path
from types import CodeType, FrameType

import torch

from brrrlab.measurement.ledger import ModuleInfo
from brrrlab.measurement.operators import Phase, Site

TORCH = f"{Path(torch.__file__).parent}/"
STANDARD_LIBRARY = f"{sysconfig.get_path('stdlib')}/"
OURS = tuple(f"{Path(__file__).parents[2] / package}/" for package in ("brrrlab", "labs", "worker"))
MODULE_CALL = torch.nn.Module._call_impl.__code__


class Role(Enum):
    """What a function on the stack tells us."""

    OWN = auto()
    LIBRARY = auto()
    TORCH = auto()
    MODULE = auto()
    LOADER = auto()
    OPTIMIZER = auto()
    COMPILED_FUNCTION = auto()
    COMPILED_GRAPH = auto()
    BACKWARD = auto()
    NOTHING = auto()


class Locator:
    """`files` gives each of the user's files the name to show. Whatever lies in `folders` is theirs too."""

    def __init__(self, files: Mapping[str, str], folders: Iterable[Path | str] = ()) -> None:
        self.files = dict(files)
        self.modules: dict[str, ModuleInfo] = {}
        self._folders = tuple(f"{folder}/" for folder in folders)
        self._module_names: dict[int, str] = {}
        self._roots: list[torch.nn.Module] = []  # Held, so that no other module is given the same id.
        self._roles: dict[int, tuple[Role, CodeType]] = {}
        self._sites: dict[tuple[object, ...], Site] = {}

    def name_modules(self, arguments: Iterable[object]) -> None:
        """Name the modules among a call's arguments as `named_modules` does. Forgets any earlier ones."""
        self.modules, self._module_names, self._roots = {}, {}, []
        roots = [value for value in arguments if isinstance(value, torch.nn.Module)]
        with_children = [root for root in roots if next(root.children(), None) is not None]
        for root in roots:
            self._add_root(root, prefixed=len(with_children) > 1)

    def name_of(self, module: torch.nn.Module) -> str:
        """Empty for a module that is no part of the arguments, and has yet to run an operator."""
        return self._module_names.get(id(module), "")

    def sources(self) -> dict[str, list[str]]:
        """The lines of each of the user's files that has been seen."""
        return {name: linecache.getlines(path) for path, name in self.files.items()}

    def locate(self, frame: FrameType | None) -> Site:
        """The site of the stack that ends in `frame`. Its phase is `other` unless the stack shows one."""
        file = loader_file = called = library_line = compiled = ""
        line = loader_line = 0
        phase: Phase = "other"
        module_frames = []
        in_graph = in_loader = False
        while frame is not None:
            code = frame.f_code
            role, _ = self._roles.get(id(code)) or self._learn(code)
            if role is Role.NOTHING:
                pass
            elif role is Role.OWN:
                if not line:
                    file, line = self.files[code.co_filename], frame.f_lineno or code.co_firstlineno
                if in_loader and not loader_line:
                    loader_file, loader_line = self.files[code.co_filename], frame.f_lineno
            elif role is Role.BACKWARD:
                phase = "backward"
                if not line:  # What lies beyond is the line that called backward(), which says too little.
                    break
            else:
                if not line:
                    if "<locals>" not in code.co_qualname or not called:  # A decorator's name says nothing.
                        called = code.co_qualname
                    if role is Role.LIBRARY and not library_line:
                        library_line = f"{code.co_filename.rpartition('/')[2]}:{frame.f_lineno}"
                if role is Role.MODULE:
                    module_frames.append(frame)
                elif role is Role.LOADER:
                    phase, in_loader = "data", True
                elif role is Role.OPTIMIZER and phase == "other" and not module_frames:
                    phase = "optimizer"
                elif role is Role.COMPILED_GRAPH:
                    in_graph = True
                elif role is Role.COMPILED_FUNCTION:
                    compiled = "eager"
            frame = frame.f_back

        module = self._module_of(module_frames)
        if module and phase == "other":
            phase = "forward"
        compiled = "graph" if in_graph else compiled
        fields = (file, line, module, phase, called, library_line, compiled, loader_file, loader_line)
        # A long call has very many operators and few sites, so equal sites are one object.
        if fields not in self._sites:
            self._sites[fields] = Site._make(fields)
        return self._sites[fields]

    def _learn(self, code: CodeType) -> tuple[Role, CodeType]:
        # Hashing a code object is slow, so the key is its id. The entry keeps it alive, and the id its own.
        self._roles[id(code)] = self._role_of(code), code
        return self._roles[id(code)]

    def _role_of(self, code: CodeType) -> Role:
        path = code.co_filename
        if path in self.files:
            return Role.OWN
        if path.startswith(TORCH):
            return _role_in_torch(path.removeprefix(TORCH), code.co_name)
        if path.startswith("<eval_with_key>"):  # A graph that a back end other than Inductor runs.
            return Role.COMPILED_GRAPH
        if "-packages/" in path:
            return Role.NOTHING if path.startswith(OURS) else Role.LIBRARY
        if path.startswith((*OURS, "<")):
            return Role.NOTHING
        if (
            path.startswith(self._folders)
            and not path.startswith(STANDARD_LIBRARY)
            and not _is_generated(path)
        ):
            self.files[path] = path
            return Role.OWN
        return Role.LIBRARY

    def _module_of(self, frames: list[FrameType]) -> str:
        """`frames` are calls of modules, the innermost first."""
        if not frames:
            return ""
        innermost = frames[0].f_locals["self"]
        if id(innermost) not in self._module_names:  # A global, or one that the call made itself.
            for frame in reversed(frames):
                self._add_root(frame.f_locals["self"], prefixed=bool(self.modules))
        return self._module_names[id(innermost)]

    def _add_root(self, root: torch.nn.Module, prefixed: bool) -> None:
        if id(root) in self._module_names:
            return
        self._roots.append(root)
        kind = _kind_of(root)
        name, number = kind, 1
        while name in self.modules:
            number += 1
            name = f"{kind}#{number}"
        self._add(root, name, parent="", prefix=f"{name}." if prefixed else "")

    def _add(self, module: torch.nn.Module, name: str, parent: str, prefix: str) -> None:
        self._module_names[id(module)] = name
        self.modules[name] = ModuleInfo(_kind_of(module), parent)
        for child_name, child in module.named_children():
            if child_name == "_orig_mod":  # torch.compile's wrapper is no part of the user's model.
                self._add(child, name, parent, prefix)
            elif id(child) not in self._module_names:
                self._add(child, prefix + child_name, parent=name, prefix=f"{prefix}{child_name}.")


def _is_generated(path: str) -> bool:
    """Inductor writes the code that it generates to files, which may lie in the user's folders."""
    return path.startswith(os.environ.get("TORCHINDUCTOR_CACHE_DIR") or "\0") or "/torchinductor_" in path


def _kind_of(module: torch.nn.Module) -> str:
    if isinstance(module, torch.jit.ScriptModule):
        return str(module.original_name)
    return type(module._modules.get("_orig_mod", module)).__name__


def _role_in_torch(path: str, function: str) -> Role:
    if path == "nn/modules/module.py" and function == "_call_impl":
        return Role.MODULE
    if path == "utils/data/dataloader.py":
        return Role.LOADER
    if path.startswith("optim/") and not path.endswith(("lr_scheduler.py", "swa_utils.py")):
        return Role.OPTIMIZER
    if function == "_engine_run_backward":
        return Role.BACKWARD
    if path == "_dynamo/eval_frame.py" and function == "compile_wrapper":
        return Role.COMPILED_FUNCTION
    if path.startswith(("_inductor/", "_functorch/_aot_autograd/")):
        return Role.COMPILED_GRAPH
    # These are on the stack because of the counter, or are decorators, and name nothing that the user wrote.
    if path.startswith(("_dynamo/", "_compile.py", "_ops.py", "utils/_contextlib.py", "_jit_internal.py")):
        return Role.NOTHING
    return Role.TORCH
