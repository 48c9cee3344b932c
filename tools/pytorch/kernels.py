"""PyTorch's CPU kernels, under the names and with the slots of opsh's stock operators."""

import math
from typing import Any, Callable, Optional

import torch
import torch.nn.functional as F
from torch import Tensor


def of_one(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda X, **attrs: function(X, **attrs)


def of_two(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda X, Y: function(X, Y)


def reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda X, axis, keep, **attrs: function(X, dim=axis, keepdim=keep, **attrs)


def along_axis(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda X, axis: function(X, dim=axis)


def weighted(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda X, Weight, Bias, **attrs: function(X, Weight, Bias, **attrs)


for adapt, library, names in (
    (of_one, torch, "abs clamp cos erf exp log rsqrt sin sqrt sigmoid tanh"),
    (of_one, F, "elu gelu hardswish leaky_relu mish relu silu softplus"),
    (of_two, torch, "add div maximum minimum mul pow sub"),
    (of_two, F, "mse_loss"),
    (reduction, torch, "amax amin argmax logsumexp mean sum var"),
    (along_axis, torch, "cumsum log_softmax softmax"),
    (weighted, F, "conv1d conv2d conv_transpose2d linear"),
):
    globals().update({name: adapt(getattr(library, name)) for name in names.split()})


def swiglu(X: Tensor, Y: Tensor) -> Tensor:
    return F.silu(X) * Y


def sort(X: Tensor, axis: int, descending: bool) -> Any:
    return torch.sort(X, dim=axis, descending=descending, stable=True)


def topk(X: Tensor, axis: int, k: int) -> Any:
    return torch.topk(X, k, axis)


def layer_norm(X: Tensor, Weight: Optional[Tensor], Bias: Optional[Tensor], eps: float) -> Tensor:
    return F.layer_norm(X, X.shape[-1:], Weight, Bias, eps)


def rms_norm(X: Tensor, Weight: Optional[Tensor], eps: float) -> Tensor:
    return F.rms_norm(X, X.shape[-1:], Weight, eps)


def group_norm(X: Tensor, Weight: Optional[Tensor], Bias: Optional[Tensor], groups: int, eps: float) -> Tensor:
    return torch.group_norm(X, groups, Weight, Bias, eps)


def batch_norm(X: Tensor, Weight: Optional[Tensor], Bias: Optional[Tensor], eps: float) -> Tensor:
    return F.batch_norm(X, None, None, Weight, Bias, training=True, eps=eps)


def matmul(A: Tensor, B: Tensor) -> Tensor:
    return A @ B


def gemm(A: Tensor, B: Tensor, C: Tensor, alpha: float, beta: float, trans_a: bool, trans_b: bool) -> Tensor:
    return torch.addmm(C, A.T if trans_a else A, B.T if trans_b else B, alpha=alpha, beta=beta)


def max_pool2d(X: Tensor, size: list[int], **attrs: Any) -> Any:
    return F.max_pool2d_with_indices(X, size, **attrs)


def avg_pool2d(X: Tensor, size: list[int], **attrs: Any) -> Tensor:
    return F.avg_pool2d(X, size, **attrs)


def resize(X: Tensor, size: list[int], mode: str, align_corners: bool) -> Tensor:
    return F.interpolate(X, size, mode=mode, align_corners=align_corners or None)


def attention(Q: Tensor, K: Tensor, V: Tensor, Mask: Optional[Tensor], causal: bool, scale: float) -> Tensor:
    if causal and Mask is not None:
        is_seen = torch.ones(Q.shape[2], K.shape[2], dtype=torch.bool).tril()
        Mask, causal = torch.where(is_seen, Mask, -math.inf), False
    return F.scaled_dot_product_attention(Q, K, V, Mask, is_causal=causal, scale=scale or None, enable_gqa=True)


def rope(X: Tensor, offset: int, base: float, interleaved: bool) -> Tensor:
    """PyTorch has no kernel for this. Models take the angles in float32."""
    wide, (length, size) = torch.promote_types(X.dtype, torch.float32), X.shape[2:]
    frequencies = base ** (-torch.arange(0, size, 2, dtype=wide) / size)
    angles = torch.outer(torch.arange(offset, offset + length, dtype=wide), frequencies)
    cos, sin = angles.cos().to(X.dtype), angles.sin().to(X.dtype)
    a, b = (X[..., 0::2], X[..., 1::2]) if interleaved else X.chunk(2, -1)
    return torch.stack([a * cos - b * sin, b * cos + a * sin], -1 if interleaved else -2).flatten(-2)


def embedding(Weight: Tensor, Index: Tensor, padding_idx: int) -> Tensor:
    return F.embedding(Index, Weight, None if padding_idx < 0 else padding_idx)


def gather(X: Tensor, Index: Tensor, axis: int) -> Tensor:
    return X.gather(axis, Index)


def scatter_add(X: Tensor, Index: Tensor, Source: Tensor, axis: int) -> Tensor:
    return X.scatter_add(axis, Index, Source)


def permute(X: Tensor, axes: list[int]) -> Tensor:
    return X.permute(axes).contiguous()


def pad(X: Tensor, before: list[int], after: list[int], value: float) -> Tensor:
    return F.pad(X, [count for pair in reversed(list(zip(before, after))) for count in pair], value=value)


def concat(X: Tensor, Y: Tensor, axis: int) -> Tensor:
    return torch.cat([X, Y], axis)


def cross_entropy(X: Tensor, Target: Tensor, ignore_index: int) -> Tensor:
    return F.cross_entropy(X, Target, ignore_index=ignore_index)


def adamw(P: Tensor, G: Tensor, M: Tensor, V: Tensor, step: int, **attrs: float) -> tuple[Tensor, Tensor, Tensor]:
    p, m, v = P.clone(), M.clone(), V.clone()
    torch._fused_adamw_([p], [G], [m], [v], [], [torch.tensor(float(step))], amsgrad=False, maximize=False, **attrs)
    return p, m, v


def quantize(X: Tensor, scale: float, zero_point: int) -> Tensor:
    return torch.quantize_per_tensor(X.float(), scale, zero_point, torch.qint8).int_repr()


def dequantize(X: Tensor, scale: float, zero_point: int) -> Tensor:
    return torch._make_per_tensor_quantized_tensor(X, scale, zero_point).dequantize()


def matmul_integer(A: Tensor, B: Tensor, a_zero_point: int, b_zero_point: int) -> Tensor:
    return (A.int() - a_zero_point) @ (B.int() - b_zero_point)
