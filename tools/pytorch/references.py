"""References as people write them. Each takes X [2, 4, 6, 6] and W [6]; references.lua checks how opsh follows them."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

FILTER = torch.linspace(-1, 1, 72).reshape(2, 4, 3, 3)


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, x: Tensor) -> Tensor:
        return x.round()

    @staticmethod
    def backward(_context: Any, gradient: Tensor) -> Tensor:
        return gradient


def rms_norm(X: Tensor, W: Tensor) -> Tensor:
    x = X.float()
    return (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)).to(X.dtype) * W


def norms(X: Tensor, W: Tensor) -> Tensor:
    by_batch = F.batch_norm(X, None, None, training=True)
    return F.layer_norm(X, [6], W) + F.rms_norm(X, [6], W) + F.group_norm(X, 2) + by_batch + F.normalize(X, dim=1)


def activations(X: Tensor, W: Tensor) -> Tensor:
    smooth = F.gelu(X) + F.gelu(X, approximate="tanh") + F.silu(X) + F.mish(X) + F.softplus(X, 2) + F.logsigmoid(X)
    return smooth * W + F.relu6(X) + F.selu(X) + F.hardsigmoid(X) + F.leaky_relu(X) + F.softsign(X) + F.relu(X)


def rope(X: Tensor, W: Tensor) -> Tensor:
    angles = torch.outer(torch.arange(6).float(), 10000 ** (-torch.arange(0, 6, 2) / 6))
    out = torch.empty_like(X)
    out[..., 0::2] = X[..., 0::2] * angles.cos() - X[..., 1::2] * angles.sin()
    out[..., 1::2] = X[..., 0::2] * angles.sin() + X[..., 1::2] * angles.cos()
    return out * W


def attention(X: Tensor, W: Tensor) -> Tensor:
    scores = torch.einsum("bhqd,bhkd->bhqk", X * W, X) / math.sqrt(6)
    scores = scores.masked_fill(torch.ones(6, 6, dtype=torch.bool).triu(1), -math.inf)
    return scores.softmax(-1) @ X + F.scaled_dot_product_attention(X, X * W, X, is_causal=True)


def layers(X: Tensor, W: Tensor) -> Tensor:
    pooled = F.max_pool2d(F.conv2d(X * W, FILTER, padding=1), 2) + F.avg_pool2d(X[:, :2], 2)
    return F.interpolate(pooled, scale_factor=2, mode="bilinear").repeat_interleave(2, 1)


def moves(X: Tensor, W: Tensor) -> Tensor:
    left, right = X.chunk(2, -1)
    turned = torch.cat([-right, left], -1).transpose(2, 3).flip(1).roll(1, 0).tril()
    padded = F.pad(X, (1, 1, 0, 0), mode="reflect")[..., 2:] + F.pad(X, (2, 0), value=1.5)[..., :6]
    return turned + padded * W[torch.tensor([5, 0, 0, 2, 1, 3])] + torch.stack([X, X * X]).sum(0)


def recurrence(X: Tensor, W: Tensor) -> Tensor:
    out, state = torch.zeros_like(X), torch.zeros(2, 4, 6)
    for step in range(6):
        state = state * W.sigmoid() + X[:, :, step]
        out[:, :, step] += state
    return out.mul_(0.5)


def statistics(X: Tensor, W: Tensor) -> Tensor:
    spread = X.std((1, 3), keepdim=True) + X.var() + X.logsumexp(-1, keepdim=True) + X.norm(dim=-1, keepdim=True)
    return (X - X.max(-1, keepdim=True).values) / spread + X.cumsum(2) * W + X.amin((0, 1)) + X.max()


def routing(X: Tensor, W: Tensor) -> Tensor:
    largest, index = (X * W).topk(2)
    return torch.zeros_like(X).scatter_add(-1, index, largest.softmax(-1)) + X.sort(1).values


def losses(X: Tensor, W: Tensor) -> Tensor:
    entropy = F.cross_entropy(F.linear(X.reshape(-1, 6), torch.outer(W, W), W), torch.arange(48) % 6)
    return X * entropy + F.mse_loss(X, X * W) + F.smooth_l1_loss(X, X * W) + F.cosine_similarity(X, X * W)[:, None]


def own_backward(X: Tensor, W: Tensor) -> Tensor:
    return StraightThrough.apply(X * W) * X + X


def own_detach(X: Tensor, W: Tensor) -> Tensor:
    return X * (X * W).detach() + W


def opaque_branch(X: Tensor, W: Tensor) -> Tensor:
    return X * W if X.sum() > 0 else X + W


def opaque_list(X: Tensor, W: Tensor) -> Tensor:
    return X * W * max(W.tolist())


def opaque_operation(X: Tensor, W: Tensor) -> Tensor:
    return torch.linalg.inv(X * W / 8 + 2 * torch.eye(6))
