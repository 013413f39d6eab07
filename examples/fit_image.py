"""Fit a small network to an image, with and without Fourier features of each pixel's place.

Writes fit_image.png, and needs torch and matplotlib.
"""

import statistics
import time

import torch
from matplotlib.figure import Figure
from torch import nn

import sinpe_fast.torch as st

SIDE, STEPS = 64, 200
BANDS = torch.pi * 2.0 ** torch.arange(6)

points = torch.cartesian_prod(*[torch.linspace(-1, 1, SIDE)] * 2)
y, x = points.T
rings, squares = torch.cos(14 * (x * x + y * y)), torch.sin(9 * x) * torch.sin(9 * y) > 0
image = torch.stack([(1 + rings) / 2, squares.float(), (1 + x) / 2], -1)


def ours(points):
    return st.fourier(points, BANDS, inputs="first")


def usual(points):
    waves = [wave(points * band) for band in BANDS for wave in (torch.sin, torch.cos)]
    return torch.cat([points, *waves], -1)


class Fit:
    def __init__(self, encode):
        torch.manual_seed(0)
        first = nn.Linear(encode(points).shape[-1], 64)
        self.network = nn.Sequential(
            first, nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
        )
        self.encode, self.optimizer = encode, torch.optim.Adam(self.network.parameters(), 1e-2)
        self.seconds = []

    def step(self, pixels):
        began = time.perf_counter()
        loss = (self.network(self.encode(points[pixels])) - image[pixels]).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.seconds.append(time.perf_counter() - began)


fits = {"no features": Fit(lambda points: points), "the usual code": Fit(usual), "ours": Fit(ours)}
for _ in range(STEPS):
    pixels = torch.randint(len(points), (2048,))
    for fit in fits.values():  # they take turns, so that a busy machine slows them alike
        fit.step(pixels)

pictures = {"the image": image}
for name, fit in fits.items():
    pictures[name] = picture = fit.network(fit.encode(points)).detach().clamp(0, 1)
    error, step = (picture - image).square().mean().sqrt(), statistics.median(fit.seconds)
    print(f"With {name}, the error is {error:.3f}, and a step takes {step * 1e3:.2f} ms.")

figure = Figure((9, 3.3), layout="constrained")
titles = {"the image": "The image", "no features": "From coordinates", "ours": "From features"}
for axes, (name, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
    axes.imshow(pictures[name].view(SIDE, SIDE, 3))
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("fit_image.png")
