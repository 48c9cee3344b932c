"""What the sweeps of stock.lua find in PyTorch 2.10's CPU kernels, in plain Python.

Each function returns PyTorch's result and the right one. stock.lua narrows a kernel's contract only for one of these.
"""

import math
import multiprocessing
from typing import Any, Callable

import torch
import torch.nn.functional as F
from torch import Tensor

HALVES = (torch.bfloat16, torch.float16)
# Ones that are added in half width stop at 256 or 2048.
MANY = 4096
FAULTS: list[tuple[Callable[[torch.dtype], tuple[Any, Any]], tuple[torch.dtype, ...]]] = []


def fault(*dtypes: torch.dtype) -> Callable[[Any], None]:
    return lambda function: FAULTS.append((function, dtypes))


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    out = function(x.requires_grad_())
    return torch.autograd.grad(out, x, torch.ones_like(out))[0]


# Wrong results


@fault(torch.float32)
def group_norm_gradient_raises_with_a_bias_and_no_weight(dtype: torch.dtype) -> tuple[Any, Any]:
    try:
        return (
            gradient(lambda bias: F.group_norm(torch.ones(2, 1, 3).requires_grad_(), 1, None, bias), torch.ones(1)),
            6,
        )
    except RuntimeError as error:
        return str(error), 6


@fault(torch.float32)
def scatter_add_gradient_raises_for_a_longer_source(dtype: torch.dtype) -> tuple[Any, Any]:
    try:
        return gradient(lambda source: torch.ones(1).scatter_add(0, torch.tensor([0, 0]), source), torch.ones(3))[2], 0
    except RuntimeError as error:
        return str(error), 0


@fault(torch.float32, torch.bfloat16)
def gelu_of_infinity_is_nan(dtype: torch.dtype) -> tuple[Any, Any]:
    return F.gelu(torch.tensor([math.inf, 1], dtype=dtype))[0], math.inf


@fault(torch.float32)
def quantize_wraps_a_large_negative_number(dtype: torch.dtype) -> tuple[Any, Any]:
    return torch.quantize_per_tensor(torch.tensor([-3e9]), 1.0, -128, torch.qint8).int_repr(), -128


@fault(torch.bfloat16)
def convolution_reads_between_its_taps(dtype: torch.dtype) -> tuple[Any, Any]:
    x = torch.tensor([[[1, math.inf, 1]]], dtype=dtype)
    return F.conv1d(x, torch.ones(1, 1, 2, dtype=dtype), dilation=2), 2


@fault(torch.bfloat16)
def grouped_convolution_loses_an_infinite_weight(dtype: torch.dtype) -> tuple[Any, Any]:
    weight = torch.tensor([1, 1, math.inf], dtype=dtype).repeat(4, 1, 1)
    return F.conv1d(torch.ones(1, 2, 4, dtype=dtype), weight, groups=2)[0, 0, 0], math.inf


@fault(torch.bfloat16)
def convolution_gradient_reads_uninitialised_memory(dtype: torch.dtype) -> tuple[Any, Any]:
    """The first tap meets only padding. What it gets depends on the heap, so there are many tries."""
    x, found = torch.ones(1, 16, 1, dtype=dtype), []
    for size in range(64, 4096, 64):
        torch.full([size], 1e30)
        weight = torch.ones(1, 16, 2, dtype=dtype)
        found.append(gradient(lambda weight: F.conv1d(x, weight, stride=2, padding=1), weight)[..., 0])
    return torch.stack(found).abs().max(), 0


@fault(torch.bfloat16)
def transposed_convolution_gradient_reads_uninitialised_memory(dtype: torch.dtype) -> tuple[Any, Any]:
    """Likewise: the first column of taps writes only to padding."""
    x, found = torch.ones(1, 1, 2, 1, dtype=dtype), []
    for size in range(64, 4096, 64):
        torch.full([size], 1e30)
        weight = torch.ones(1, 16, 2, 2, dtype=dtype)
        found.append(gradient(lambda weight: F.conv_transpose2d(x, weight, None, (1, 2), 1, (0, 1)), weight)[..., 0])
    return torch.stack(found).abs().max(), 0


@fault(torch.bfloat16)
def strided_convolution_gradient_corrupts_the_heap(dtype: torch.dtype) -> tuple[Any, Any]:
    """The result is the exit code of a process that takes a few such gradients."""

    def take_gradients() -> None:
        weight = torch.ones(33051, 1, 1, dtype=dtype)
        for _ in range(5):
            gradient(lambda x: F.conv1d(x, weight, stride=4, padding=1), torch.ones(1, 1, 5, dtype=dtype))

    process = multiprocessing.get_context("fork").Process(target=take_gradients)
    process.start()
    process.join()
    return process.exitcode, 0


@fault(torch.bfloat16)
def attention_gradient_is_wrong_for_heads_of_width_1(dtype: torch.dtype) -> tuple[Any, Any]:
    """It takes two heads, and more than 128 keys."""
    queries = torch.arange(64, dtype=dtype).view(1, 2, 32, 1) / 16
    keys = torch.arange(512.0).view(1, 2, 256, 1).to(dtype) / 128
    found = gradient(lambda values: F.scaled_dot_product_attention(queries, keys, values), keys.clone())
    return found[0, 1, -1], 0.75390625


# Sums in half width


@fault(*HALVES)
def layer_norm_gradient_adds_in_half_width(dtype: torch.dtype) -> tuple[Any, Any]:
    x, weight = torch.ones(MANY, 1, dtype=dtype), torch.ones(1, dtype=dtype)
    return gradient(lambda bias: F.layer_norm(x, [1], weight, bias), weight.clone()), MANY


@fault(torch.bfloat16)
def cross_entropy_adds_in_half_width(dtype: torch.dtype) -> tuple[Any, Any]:
    """Every row's loss is log(7). It adds in a cascade, so the error is a few ulps."""
    return F.cross_entropy(torch.zeros(594, 7, dtype=dtype), torch.zeros(594, dtype=torch.int64)), 1.9453125


@fault(*HALVES)
def embedding_gradient_adds_in_half_width(dtype: torch.dtype) -> tuple[Any, Any]:
    index = torch.zeros(MANY, dtype=torch.int64)
    return gradient(lambda weight: F.embedding(index, weight), torch.ones(1, 1, dtype=dtype)), MANY


@fault(*HALVES)
def max_pool_gradient_adds_in_half_width(dtype: torch.dtype) -> tuple[Any, Any]:
    x = torch.zeros(1, 1, 127, 127, dtype=dtype)
    x[0, 0, 63, 63] = 1
    return gradient(lambda x: F.max_pool2d(x, 64, 1), x)[0, 0, 63, 63], MANY


@fault(*HALVES)
def avg_pool_gradient_adds_in_half_width(dtype: torch.dtype) -> tuple[Any, Any]:
    return gradient(lambda x: F.avg_pool2d(x, 64, 1), torch.ones(1, 1, 127, 127, dtype=dtype))[0, 0, 63, 63], 1


@fault(torch.float16)
def convolution_gradient_adds_in_half_width(dtype: torch.dtype) -> tuple[Any, Any]:
    weight, x = torch.ones(1, 1, 64, 64, dtype=dtype), torch.ones(1, 1, 127, 127, dtype=dtype)
    return gradient(lambda x: F.conv2d(x, weight), x)[0, 0, 63, 63], MANY


@fault(*HALVES)
def transposed_convolution_adds_in_half_width(dtype: torch.dtype) -> tuple[Any, Any]:
    ones = torch.ones(1, 1, 64, 64, dtype=dtype)
    return F.conv_transpose2d(ones, ones, dilation=(1, 2), output_padding=(0, 1))[0, 0, 63, 126], MANY


# Steps that overflow float16, where the result does not


@fault(torch.float16)
def log_softmax_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return torch.zeros(2**17, dtype=dtype).log_softmax(0)[0], -11.78125


@fault(torch.float16)
def logsumexp_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return torch.zeros(2**17, dtype=dtype).logsumexp(0), 11.78125


@fault(torch.float16)
def cross_entropy_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return F.cross_entropy(torch.tensor([[-4e4, 4e4], [4e4, 0]], dtype=dtype), torch.tensor([0, 0])), 4e4


@fault(torch.float16)
def mse_loss_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return F.mse_loss(torch.tensor([256, 0], dtype=dtype), torch.zeros(2, dtype=dtype)), 32768


@fault(torch.float16)
def batch_norm_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    weight, x = torch.ones(1, dtype=dtype), torch.zeros(2, 1, dtype=dtype)
    return gradient(lambda x: F.batch_norm(x, None, None, weight, training=True, eps=1e-12), x)[0], 0


@fault(torch.float16)
def layer_norm_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return gradient(lambda x: F.layer_norm(x, [1], eps=1e-12), torch.zeros(1, dtype=dtype)), 0


@fault(torch.float16)
def matmul_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    """Each batch's part is rounded before they are added."""
    b = torch.tensor([[[4e4, 4e4]], [[-4e4, 0]]], dtype=dtype)
    return gradient(lambda a: a @ b, torch.zeros(1, 1, 1, 1, dtype=dtype)), 4e4


@fault(torch.float16)
def addmm_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    """The product is rounded before alpha scales it."""
    b = torch.full([1, 2], 4e4, dtype=dtype)
    return gradient(lambda a: torch.zeros_like(b).addmm(a, b, alpha=0.5), torch.zeros(1, 1, dtype=dtype)), 4e4


@fault(torch.float16)
def pow_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return gradient(lambda x: x ** torch.tensor([-3], dtype=dtype) / 16, torch.tensor([1 / 16], dtype=dtype)), -12288


@fault(torch.float16)
def rsqrt_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return gradient(lambda x: x.rsqrt() / 16, torch.tensor([2**-12], dtype=dtype)), -8192


@fault(torch.float16)
def div_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return gradient(lambda y: torch.tensor([2, -2], dtype=dtype) / y, torch.tensor([1 / 256], dtype=dtype)), 0


@fault(torch.float16)
def mul_gradient_overflows(dtype: torch.dtype) -> tuple[Any, Any]:
    return gradient(lambda y: torch.tensor([4e4, -4e4], dtype=dtype) * y * 2, torch.tensor([0.5], dtype=dtype)), 0


torch.set_num_threads(1)
for function, dtypes in FAULTS:
    for dtype in dtypes:
        got, right = function(dtype)
        got = got.item() if isinstance(got, Tensor) else got
        print(f"{'not seen' if got == right else 'confirmed'}: {function.__name__}, {dtype}: {got}, for {right}")
