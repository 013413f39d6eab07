"""The RoPE that models usually write, with float32 angles, and its export to ONNX."""

import numpy as np
import torch


def frequencies(dim):
    return 1 / 1e4 ** (np.arange(0, dim, 2, dtype=np.float32) / np.float32(dim))


def rotate(xp, x, ids, radians):
    angles = ids[:, None] * radians
    cos, sin = (xp.concatenate([part, part], -1) for part in (xp.cos(angles), xp.sin(angles)))
    half = len(radians)
    return x * cos + xp.concatenate([-x[..., half:], x[..., :half]], -1) * sin


class Rotary(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.register_buffer("radians", torch.from_numpy(frequencies(dim)))

    def forward(self, x, positions):
        return rotate(torch, x, positions.float(), self.radians)


def exported(module, shape):
    """Return an ONNX model whose inputs are x and positions, of any length."""
    length = torch.export.Dim("length")
    example = torch.ones(*shape[:-2], 8, shape[-1]), torch.arange(8)
    shapes = {len(shape) - 2: length}, {0: length}
    program = torch.onnx.export(module.eval(), example, dynamic_shapes=shapes, verbose=False)
    return program.model_proto
