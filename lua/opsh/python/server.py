"""Runs the functions of one Python file for opsh. Usage: python -c TEXT FILE numpy|torch

This process imports the library and the file, and then only forks. Each of opsh's processes that calls a function
gets a fork of its own, a session: so importing is paid once, and a crash or a kept state stays with one worker.
Requests are lines of JSON and replies are lines of Lua. Both name tensors by their place in a shared file in memory.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import functools
import gc
import importlib
import inspect
import json
import math
import mmap
import os
import select
import signal
import socket
import sys
import traceback
import types
import warnings
from typing import Any, Callable, Iterator, NoReturn

PATH, LIBRARY = sys.argv[1:3]
ALIGNMENT = 64
FILES_PER_SESSION = 4
PR_SET_PDEATHSIG = 1
# A recording is made on this value in place of the inputs', so that one which depends on them is found out.
PLACEHOLDER = 0.6180339887

Message = dict[str, Any]
torch: Any = None
numpy: Any = None


class Misuse(Exception):
    """An error that needs no traceback."""


def lua(value: Any) -> str:
    if isinstance(value, dict):
        return "{%s}" % ",".join(f"[{lua(key)}]={lua(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, (list, tuple)):
        return "{%s}" % ",".join(map(lua, value))
    if value is None or isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return hex(value)
    if isinstance(value, (int, float)):
        return {"inf": "1/0", "-inf": "-1/0", "nan": "0/0"}.get(str(value), float(value).hex())
    text = str(value).encode(errors="replace")
    return '"%s"' % "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03}" for byte in text)


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def numpy_dtype(name: str) -> Any:
    try:
        is_native = name != "bfloat16" and not name.startswith("float8")
        return numpy.dtype(name if is_native else getattr(importlib.import_module("ml_dtypes"), name))
    except ImportError:
        raise Misuse(f"NumPy has no {name}: install ml_dtypes, or load the file with {{ torch = true }}") from None


class Memory:
    """The shared file. It only grows, and a tensor keeps the mapping that it was made from."""

    def __init__(self, file: int) -> None:
        self.file = file
        self.mapping: mmap.mmap | None = None
        self.end = 0

    def reach(self, size: int) -> mmap.mmap:
        if self.mapping is None or len(self.mapping) < size:
            os.ftruncate(self.file, max(2 * size, os.fstat(self.file).st_size, mmap.PAGESIZE))
            self.mapping = mmap.mmap(self.file, 0)
        return self.mapping

    def view(self, place: Message) -> Any:
        dtype = getattr(torch, place["dtype"]) if torch else numpy_dtype(place["dtype"])
        shape, strides, offset = place["shape"], place.get("strides"), place["offset"]
        count = place.get("count", math.prod(shape))
        mapping = self.reach(offset + count * dtype.itemsize)
        if not torch:
            return numpy.ndarray(shape, dtype, mapping, offset, strides and [s * dtype.itemsize for s in strides])
        if count == 0:
            return torch.empty(shape, dtype=dtype)
        flat = torch.frombuffer(mapping, dtype=dtype, count=count, offset=offset)
        return flat.as_strided(shape, strides) if strides else flat.view(shape)

    def take(self, value: Any) -> Any:
        return self.view(value) if isinstance(value, dict) else value

    def give(self, value: Any) -> Any:
        is_torch = torch and isinstance(value, torch.Tensor)
        if not is_torch and hasattr(value, "__array__") and not isinstance(value, (list, tuple)):
            value = importlib.import_module("numpy").asarray(value)
            value = torch.tensor(value.copy()) if torch else value.astype(value.dtype.newbyteorder("="), copy=False)
        elif not is_torch:
            if value is None or isinstance(value, (bool, int, float)):
                return {"number": value}
            raise Misuse(f"it returned a {type(value).__name__}, which is no array and no number")
        if not torch and value.dtype.hasobject:
            raise Misuse("it returned an array of objects")
        place = {"dtype": dtype_name(value.dtype), "shape": list(value.shape), "offset": self.end}
        self.view(place)[...] = value.detach() if torch else value
        self.end += -(-math.prod(value.shape) * value.dtype.itemsize // ALIGNMENT) * ALIGNMENT
        return place


def leaves(value: Any) -> Iterator[Any]:
    """The tensors in nested lists and dictionaries."""
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif isinstance(value, torch.Tensor):
        yield value


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(change, item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [map_leaves(change, item) for item in value]
    return change(value) if isinstance(value, torch.Tensor) else value


def run_widened(op: Any, args: Any, kwargs: Message) -> Any:
    """In a reference float32 means "precisely", as in x.float(), so it becomes float64."""
    if op is torch.ops.aten.view.dtype:
        is_widened = args[0].dtype == torch.float64 and args[1].itemsize == torch.float32.itemsize
        return op(args[0].float() if is_widened else args[0], args[1])
    if not op.is_view:
        kept = args[:1] if op._schema.is_mutable else ()
        rest = map_leaves(lambda t: t.double() if t.dtype == torch.float32 else t, args[len(kept) :])
        args = (*kept, *rest)
    return op(*args, **{key: torch.float64 if item is torch.float32 else item for key, item in kwargs.items()})


@functools.cache
def mode_class() -> Any:
    """Its instances are contexts in which their `handle` is given each ATen operation."""

    def dispatch(mode: Any, op: Any, _types: Any, args: Any = (), kwargs: Message | None = None) -> Any:
        return mode.handle(op, args, kwargs or {})

    # Without the second, PyTorch would import its compiler.
    members = {"__torch_dispatch__": dispatch, "_should_skip_dynamo": classmethod(lambda _: False)}
    return type("Mode", (torch.utils._python_dispatch.TorchDispatchMode,), members)


def dispatching(handle: Callable[[Any, Any, Message], Any]) -> Any:
    mode = mode_class()()
    mode.handle = handle
    return mode


class Recording:
    """The steps by which a function computes its results, as values that never change.

    A view is no step. Each storage has a list of the values that were written to it, and where; reading a tensor
    picks its elements from those. An operation that opsh does not know is decomposed, and one that only moves
    elements is run on their numbers. Whatever does not depend on a floating input may also be a constant.
    """

    # By operation, the arguments whose elements it moves. It may also put zeros.
    MOVES: dict[str, tuple[str, ...]] = {
        **dict.fromkeys("flip roll repeat index index_select tril triu im2col diag_embed".split(), ("self",)),
        **dict.fromkeys("pixel_shuffle pixel_unshuffle upsample_nearest1d".split(), ("self",)),
        **{f"{kind}_pad{rank}d": ("self",) for kind in ("reflection", "replication") for rank in (1, 2, 3)},
        **dict.fromkeys(("slice_backward", "select_backward"), ("grad_output",)),
        "index_copy": ("self", "source"),
    }

    def __init__(self, known: set[str]) -> None:
        self.known, self.decomposing = known, set[Any]()
        self.steps: list[Message] = []
        self.writes: dict[int, list[tuple[Any, int]]] = {}
        self.varying: set[int] = set()
        self.is_complete, self.has_own_gradient = True, False

    def add(self, op: str, arguments: Message, results: list[Any]) -> int:
        """Returns the step's number, from 1."""
        self.steps.append({"op": op, "arguments": arguments, "results": [[t.dtype, list(t.shape)] for t in results]})
        return len(self.steps)

    def write(self, tensor: Any, step: int, varies: bool) -> None:
        key = tensor.untyped_storage()._cdata
        self.writes.setdefault(key, []).append((tensor.detach(), step))
        if varies:
            self.varying.add(key)

    def varies(self, value: Any) -> bool:
        return any(tensor.untyped_storage()._cdata in self.varying for tensor in leaves(value))

    def constant(self, tensor: Any) -> int:
        return self.add("constant", {"place": tensor.clone()}, [tensor])

    def pick(self, sources: list[tuple[Any, int]], move: Callable[[list[Any]], Any], like: Any) -> int:
        """`move` rearranges tensors like the sources, which hold their elements' numbers from 1."""
        numbers = torch.arange(1, 1 + sum(t.numel() for t, _ in sources), dtype=torch.float64)
        parts = numbers.split([t.numel() for t, _ in sources])
        index = move([part.view(t.shape) for part, (t, _) in zip(parts, sources)]).long()
        steps = [{"step": step} for _, step in sources]
        return self.add("pick", {"sources": steps, "index": {"step": self.constant(index)}}, [like])

    def read(self, tensor: Any) -> int:
        writes = self.writes.get(tensor.untyped_storage()._cdata, [])
        if not writes or tensor.numel() == 0:
            return self.constant(tensor)
        last, step = writes[-1]
        self.is_complete &= last.dtype == tensor.dtype
        if last.storage_offset() == tensor.storage_offset():
            if last.shape == tensor.shape and last.stride() == tensor.stride():
                return step
            order, own = (sorted(range(t.dim()), key=t.stride, reverse=True) for t in (last, tensor))
            stored, seen = last.permute(order), tensor.permute(own)
            if last.numel() == tensor.numel() and stored.is_contiguous() and seen.is_contiguous():
                after = sorted(range(len(own)), key=own.__getitem__)
                arguments = {"self": {"step": step}, "before": order, "shape": list(seen.shape), "after": after}
                return self.add("rearrange", arguments, [tensor])

        def overlay(parts: list[Any]) -> Any:
            cells = torch.zeros(tensor.untyped_storage().nbytes() // tensor.dtype.itemsize, dtype=torch.float64)
            for part, (written, _) in zip(parts, writes):
                cells.as_strided(written.shape, written.stride(), written.storage_offset()).copy_(part)
            return cells.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

        return self.pick(writes, overlay, tensor)

    def record(self, op: Any, args: Any, kwargs: Message) -> Any:
        name, result = op.overloadpacket.__name__, run_widened(op, args, kwargs)
        results, varies = list(leaves(result)), self.varies([args, kwargs])
        named = {a.name: a.default_value for a in op._schema.arguments}
        named.update(zip(named, args), **kwargs)
        moved = self.MOVES.get(name, ())
        if name.startswith(("empty", "new_empty")):
            result.zero_()
        elif name.endswith("_like") or name.startswith("new_"):
            pass
        elif not varies and not any(t.is_floating_point() for t in results):
            pass
        elif name in self.known and op.namespace == "aten":
            step = self.add(name, map_leaves(lambda t: {"step": self.read(t)}, named), results)
            for position, tensor in enumerate(results):
                self.write(tensor, self.add("result", {"of": step, "position": position + 1}, [tensor]), varies)
        elif moved and not self.varies([item for key, item in named.items() if key not in moved]):
            sources = [(named[key], self.read(named[key])) for key in moved]
            step = self.pick(sources, lambda parts: op(**{**named, **dict(zip(moved, parts))}), result)
            self.write(result, step, varies)
        elif varies:
            self.decompose(op, args, kwargs, results)
        return result

    def decompose(self, op: Any, args: Any, kwargs: Message, results: list[Any]) -> None:
        rule = torch._decomp.decomposition_table.get(op) or getattr(op, "impl_aten", None)
        parts = NotImplemented
        if rule and results and op not in self.decomposing:
            self.decomposing.add(op)
            with dispatching(self.handle):
                parts = rule(*args, **kwargs)
            self.decomposing.remove(op)
        self.is_complete &= parts is not NotImplemented
        for tensor, part in zip(results, leaves(parts)):
            self.write(tensor, self.read(part), True)

    def mutate(self, op: Any, args: Any, kwargs: Message) -> None:
        """Records `add_` as `add`, and a write."""
        name, target = op.overloadpacket.__name__.removesuffix("_"), args[0]
        pure = getattr(getattr(torch.ops.aten, name, None), op._overloadname, None)
        if name in ("copy", "fill", "zero"):
            value = torch.as_tensor(args[1] if args[1:] else 0)
        elif pure and not pure._schema.is_mutable:
            value = self.record(pure, args, kwargs)
        else:
            self.is_complete = False
            return
        storage = target.untyped_storage()
        if storage._cdata not in self.writes:
            whole = target.as_strided([storage.nbytes() // target.dtype.itemsize], [1], 0)
            self.write(whole, self.constant(whole), False)
        self.write(target, self.add("copy", {"src": {"step": self.read(value)}}, [target]), self.varies(value))

    def handle(self, op: Any, args: Any, kwargs: Message) -> Any:
        name = op.overloadpacket.__name__
        if not self.decomposing and (name == "detach" or not torch.is_grad_enabled()):
            self.has_own_gradient |= self.varies(args)
        if op is torch.ops.aten.view.dtype:
            self.is_complete &= not self.varies(args)
        elif op.is_view or name == "_unsafe_view" or torch.Tag.inplace_view in op.tags or not self.is_complete:
            pass
        elif not op._schema.is_mutable:
            return self.record(op, args, kwargs)
        elif self.varies([args, kwargs]) or args[0].untyped_storage()._cdata in self.writes:
            self.mutate(op, args, kwargs)
        return run_widened(op, args, kwargs)


def as_outputs(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (tuple, list)) else [result]


def evaluate(function: Any, request: Message, values: Message) -> list[Any]:
    """Calls the function, or with `seeds` gives the gradients of the values that `wrt` names."""
    given, seeds = dict(values), request.get("seeds")
    for name in request.get("wrt", ()):
        values[name] = values[name].detach().requires_grad_()
        # Autograd lets nothing change a leaf.
        given[name] = values[name].clone() if request.get("may_change") else values[name]
    keywords = {name: given.get(name) for name in request["keywords"]}
    outputs = as_outputs(function(*(given.get(name) for name in request["positional"]), **keywords))
    if seeds is None:
        return outputs
    pairs = [(out, given[seed]) for out, seed in zip(outputs, seeds) if seed and getattr(out, "requires_grad", False)]
    if not pairs:
        raise Misuse("autograd finds no way from its inputs to its outputs" + request.get("advice", ""))
    targets = [values[name] for name in request["wrt"]]
    weights = [seed.reshape(out.shape) for out, seed in pairs]
    found = torch.autograd.grad([out for out, _ in pairs], targets, weights, allow_unused=True)
    return [torch.zeros_like(target) if each is None else each for each, target in zip(found, targets)]


def record(function: Any, request: Message, values: Message, memory: Memory) -> Message | None:
    recording, placeholders = Recording(set(request["known"])), map_leaves(torch.clone, values)
    for name, value in placeholders.items():
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            recording.write(value.fill_(PLACEHOLDER), recording.add("input", {"name": name}, [value]), True)
    try:
        with dispatching(recording.handle), contextlib.redirect_stdout(None):
            outputs = evaluate(function, request, placeholders)
    except Exception:  # If the fault is the function's, it shows on the real inputs too.
        return None
    steps = [recording.read(out) if isinstance(out, torch.Tensor) else None for out in outputs]
    if not recording.is_complete:
        return None
    program = map_leaves(memory.give, recording.steps)
    return {"steps": program, "outputs": steps, "has_own_gradient": recording.has_own_gradient}


def call(module: Any, request: Message, memory: Memory) -> Message:
    function, memory.end = getattr(module, request["name"]), request["end"]
    values = {name: memory.take(value) for name, value in dict(request["values"]).items()}
    is_widened = torch and request.get("is_reference")
    if torch:
        torch.set_default_dtype(torch.float64 if is_widened else torch.float32)
    program = record(function, request, values, memory) if "known" in request else None
    with dispatching(run_widened) if is_widened else contextlib.nullcontext():
        outputs = evaluate(function, request, values)
    return {"program": program, "outputs": [memory.give(output) for output in outputs]}


def describe(module: Any) -> Message:
    """Each function's parameters, and the files of the user's that were read."""
    functions: Message = {}
    for name, function in vars(module).items():
        if callable(function) and not name.startswith("__"):
            functions[name] = [{"kind": "VAR_KEYWORD"}]
            with contextlib.suppress(ValueError, TypeError):
                found = inspect.signature(function).parameters.values()
                functions[name] = [
                    {"name": p.name, "kind": p.kind.name, "is_required": p.default is p.empty} for p in found
                ]
    files = (str(vars(each).get("__file__")) for each in list(sys.modules.values()) if hasattr(each, "__dict__"))
    own = [file for file in files if file.startswith(os.path.dirname(PATH) + "/") and "-packages/" not in file]
    return {"functions": functions, "files": own}


def load() -> Any:
    name = os.path.splitext(os.path.basename(PATH))[0]
    module = types.ModuleType(name)
    module.__file__ = PATH
    sys.modules.setdefault(name, module)
    sys.path.insert(0, os.path.dirname(PATH))
    with open(PATH, "rb") as file:
        exec(compile(file.read(), PATH, "exec", dont_inherit=True), vars(module))
    return module


def import_library() -> None:
    global numpy, torch
    try:
        library = importlib.import_module(LIBRARY)
    except ImportError as error:
        raise Misuse(f"{sys.executable} cannot import {LIBRARY} ({error}); $OPSH_PYTHON names the interpreter")
    if LIBRARY == "numpy":
        numpy = library
        numpy.seterr(all="ignore")
        return
    torch = library
    # Each fork would import these on first use.
    for name in ("_decomp", "_refs", "utils._python_dispatch", "fx.experimental.symbolic_shapes"):
        importlib.import_module("torch." + name)


def explain(error: BaseException) -> Message:
    if isinstance(error, Misuse):
        return {"misuse": str(error)}
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename != "<string>"]
    kinds = [kind.__name__ for kind in type(error).__mro__]
    return {"kinds": kinds, "message": str(error), "traceback": "".join(report.format()).rstrip()}


def converse(channel: socket.socket, memory: Memory, module: Any) -> None:
    for line in channel.makefile("rb"):
        try:
            if module is None:
                import_library()
                module = load()
            request = json.loads(line)
            reply = call(module, request, memory) if "name" in request else describe(module)
        except BaseException as error:
            reply = explain(error)
        channel.sendall(lua(reply).encode() + b"\n")


def fork(work: Callable[[], object]) -> int:
    # Python 3.12 warns of a fork beside threads. If the file started any, the child loads it again.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        try:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            work()
        finally:
            os._exit(0)
    return child


class Server:
    """Keeps each child only while the socket that it answers is open at the other end."""

    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self.children: dict[int, socket.socket] = {}
        self.alarm, self.bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self.bell, warn_on_full_buffer=False)

    def wait(self, events: int) -> bool:
        """Returns whether a session is wanted. When opsh has gone, so does this."""
        poll = select.poll()
        poll.register(self.alarm, select.POLLIN)
        poll.register(self.control, events | select.POLLRDHUP)
        for channel in self.children.values():
            poll.register(channel, select.POLLRDHUP)
        ready = dict(poll.poll())
        is_over = ready.get(self.control.fileno(), 0) & ~select.POLLIN
        if self.alarm in ready:
            os.read(self.alarm, mmap.PAGESIZE)
        for child, channel in list(self.children.items()):
            self.tend(child, bool(is_over) or channel.fileno() in ready)
        if is_over:
            os._exit(0)
        return self.control.fileno() in ready

    def tend(self, child: int, is_unwanted: bool) -> None:
        if is_unwanted:
            os.kill(child, signal.SIGKILL)
        found, status = os.waitpid(child, 0 if is_unwanted else os.WNOHANG)
        if found:
            code = os.waitstatus_to_exitcode(status)
            name = code < 0 and f"{signal.Signals(-code).name} ({signal.strsignal(-code)})"
            how = f"crashed with {name}" if name else f"ended the interpreter with exit({code})"
            with self.children.pop(child) as channel, contextlib.suppress(OSError):
                if channel.type == socket.SOCK_STREAM:
                    channel.sendall(lua({"ending": how}).encode() + b"\n")

    def start_session(self, module: Any) -> None:
        end, memory, output, errors = socket.recv_fds(self.control, 1, FILES_PER_SESSION)[1]
        channel = socket.socket(fileno=end)

        def session() -> None:
            for other in (self.control, *self.children.values()):
                other.close()
            os.dup2(output, sys.__stdout__.fileno())
            os.dup2(errors, sys.__stderr__.fileno())
            faulthandler.enable(all_threads=False)
            converse(channel, Memory(memory), module)

        self.children[fork(session)] = channel
        for file in (memory, output, errors):
            os.close(file)

    def serve(self, module: Any) -> NoReturn:
        gc.freeze()
        while True:
            if self.wait(select.POLLIN):
                self.start_session(module)


def load_and_serve(control: socket.socket) -> None:
    """Returns if the file has started threads, which a fork would lack."""
    module = load()
    # Some libraries stop their threads before a fork.
    os.waitpid(fork(lambda: None), 0)
    if len(os.listdir("/proc/self/task")) == 1:
        Server(control).serve(module)


def main() -> None:
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.path = [folder for folder in sys.path if folder]
    # opsh's workers fill the cores already.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    server = Server(control)
    with contextlib.suppress(Exception):
        import_library()
        server.children[fork(lambda: load_and_serve(control))] = control.dup()
    while server.children:
        server.wait(0)
    # Each session must load the file for itself. If that cannot be done, the first one says why.
    server.serve(None)


main()
