"""Times the peers of each case that peers.lua sends, and compares their results with opsh's."""

import functools
import json
import os
import statistics
import sys
import time
import timeit
from typing import Any, Iterator

import numpy as np

SAMPLE_SECONDS, SAMPLES, CASE_SECONDS = 0.003, 7, 0.1
# A peer that is this far behind another after warming up is not timed further.
HOPELESS = 3
TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 1e-4, "float64": 1e-10}
CORES = len(os.sched_getaffinity(0))
GEMM_ORDER = 1024

Table = dict[str, Any]


def typical(expression: str, names: Table, to_beat: float = float("inf")) -> float:
    """The median seconds per call, by the same rule as measure.lua."""
    timer, count = timeit.Timer(expression, globals=names), 1
    while (seconds := timer.timeit(count)) < SAMPLE_SECONDS:
        count *= 2
    if seconds > CASE_SECONDS:
        return seconds
    samples: list[float] = []
    deadline = time.perf_counter() + CASE_SECONDS
    while len(samples) < SAMPLES and time.perf_counter() < deadline:
        samples.append(timer.timeit(count) / count)
        if len(samples) > 1 and min(samples) > HOPELESS * to_beat:
            break
    return statistics.median_low(samples)


def typical_in_torch(expression: str, names: Table, to_beat: float = float("inf")) -> float:
    best = float("inf")
    for threads in (1, CORES):
        names["torch"].set_num_threads(threads)
        best = min(best, typical(expression, names, min(best, to_beat)))
    return best


def await_idle_threads() -> None:
    """Lets OpenMP's threads finish spinning, which would take cores from a library with threads of its own."""
    for _ in range(500):
        start = time.process_time()
        time.sleep(0.001)
        if time.process_time() - start < 0.0005:
            return


def read(value: Table) -> Any:
    return np.load(value["path"]) if "path" in value else value.get("plain")


def namespace(case: Table, for_torch: bool) -> Table:
    names: Table = {"np": np}
    if for_torch:
        import torch

        names["torch"] = torch
    for name, value in case["inputs"].items():
        names[name] = read(value or {})
        if for_torch and "path" in value:
            names[name] = torch.from_numpy(names[name]).to(getattr(torch, value["dtype"]), copy=True)
        if "offsets" in value:
            names[name + "_offsets"] = value["offsets"]
    exec(case.get("torch_setup" if for_torch else "setup", ""), names)
    return names


def as_array(result: Any) -> Any:
    if hasattr(result, "detach"):
        result = (result.float() if "bfloat16" in str(result.dtype) else result).detach().numpy()
    return np.asarray(result).ravel()


def difference(ours: Any, theirs: Any, tolerance: float) -> str | None:
    if ours.size != theirs.size:
        return f"{ours.size} elements against {theirs.size}"
    if np.array_equal(ours, theirs):
        return None
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    wrong = ~np.isclose(ours, theirs, rtol=0, atol=tolerance * scale, equal_nan=True)
    if tolerance > 0 and not wrong.any():
        return None
    first = wrong.argmax()
    return f"{wrong.sum()} of {ours.size} elements differ; at {first}, {ours[first]} against {theirs[first]}"


def disagreements(case: Table, peer: str, result: Any) -> Iterator[str]:
    if case.get("tolerance") is False:
        return
    if not case["results"]:
        yield f"{peer}: opsh returned nothing"
    for ours, theirs in zip(case["results"], result if isinstance(result, tuple) else (result,)):
        tolerance = case.get("tolerance", TOLERANCES.get(ours.get("dtype", "float64"), 0))
        if problem := difference(as_array(read(ours)), as_array(theirs), tolerance):
            yield f"{peer}: {problem}"


@functools.cache
def copy_seconds(size: int) -> float:
    import torch

    source, target = torch.ones(size, dtype=torch.uint8), torch.ones(size, dtype=torch.uint8)
    plain = typical("target[:] = source", {"source": source.numpy().data, "target": target.numpy().data})
    return min(plain, typical_in_torch("target.copy_(source)", locals(), plain))


@functools.cache
def seconds_per_flop(dtype: str) -> float:
    import torch

    a = torch.rand(GEMM_ORDER, GEMM_ORDER, dtype=getattr(torch, dtype))
    return typical_in_torch("torch.mm(a, a, out=out)", {"torch": torch, "a": a, "out": a @ a}) / (2 * GEMM_ORDER**3)


def limit(case: Table) -> float | None:
    if "bytes" in case:
        return copy_seconds(int(case["bytes"]))
    if "flops" in case:
        single = any("path" in value and value["dtype"] == "float32" for value in case["inputs"].values())
        return case["flops"] * seconds_per_flop("float32" if single else "float64")
    return None


def run(case: Table) -> Table:
    peers = case.get("peers") or {}
    times: dict[str, float] = {}
    problems: list[str] = []
    names_for = functools.cache(lambda for_torch: namespace(case, for_torch))
    if not any(peer.startswith("torch") for peer in peers):
        await_idle_threads()
    for peer, expression in sorted(peers.items()):
        for_torch = peer.startswith("torch")
        names, to_beat = names_for(for_torch), min(times.values(), default=float("inf"))
        problems += disagreements(case, peer, eval(expression, names))
        times[peer] = (typical_in_torch if for_torch else typical)(expression, names, to_beat)
    return {"times": times, "disagreements": problems, "limit": limit(case)}


def main() -> None:
    # Whatever a peer prints must not pass for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    print(os.getpid(), file=replies, flush=True)
    for line in sys.stdin:
        print(json.dumps(run(json.loads(line))), file=replies, flush=True)


main()
