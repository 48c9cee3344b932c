"""Calls into specialists.cpp, with the arguments and the output made ready beforehand."""

import ctypes
import os
from typing import Any, Callable

import numpy as np

CORES = len(os.sched_getaffinity(0))
LIBRARY = ctypes.PyDLL(os.environ["BENCH_SPECIALISTS"])
CACHE_LINE = 64

Call = Callable[[], Any]


def aligned_copy(array: Any) -> Any:
    room = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def prepared(function: Any, arrays: list[Any], sizes: list[int]) -> Call:
    """The function takes a struct of the arrays' addresses and then the sizes, and fills the last array."""
    fields = [array.ctypes.data for array in arrays] + sizes
    job = ctypes.byref((ctypes.c_int64 * len(fields))(*fields))

    def call() -> Any:
        function(job)
        return arrays[-1]

    return call


def eigen_inverse(a: Any, threads: int) -> Call:
    return prepared(
        LIBRARY.eigen_inverse, [aligned_copy(a), aligned_copy(a)], [len(a), a.shape[-1], a.itemsize, threads]
    )


def wfa2_distance(hyps: Any, hyp_offsets: list[int], refs: Any, ref_offsets: list[int], threads: int) -> Call:
    """WFA2 compares bytes, so the tokens must fit in one."""
    count = len(hyp_offsets) - 1
    tokens = [hyps.astype(np.uint8), refs.astype(np.uint8)]
    arrays = [*tokens, np.array(hyp_offsets), np.array(ref_offsets), np.empty(count, np.int64)]
    return prepared(LIBRARY.wfa2_distance, arrays, [count, threads])
