"""See the properties of the sinusoidal encoding. Writes properties.png, and needs matplotlib."""

import numpy as np
from matplotlib.figure import Figure

import sinpe_fast as sp
from sinpe_fast import analysis

LENGTH, DIM = 200, 64

table = sp.table(LENGTH, DIM, dtype="float64")
wavelengths = analysis.wavelengths(DIM)
moved = analysis.shift(table[:-7], 7)

print(f"Wavelengths run from {wavelengths[0]:.2f} to {wavelengths[-1]:,.0f} positions.")
print(
    f"Every row has the length {np.linalg.norm(table, axis=1).mean():.4f}, the root of {DIM // 2}."
)
print(f"One rotation moves every row on by 7, to within {np.abs(moved - table[7:]).max():.0e}.")
print(f"No two of a million rows are nearer than {analysis.min_distance(10**6, DIM):.2f}.")

figure = Figure((11, 8), layout="constrained")
(values, waves), (circle, products) = figure.subplots(2, 2)

values.imshow(table, aspect="auto", cmap="RdBu_r")
values.set(title="Each row encodes a position", xlabel="channel", ylabel="position")

for pair in (4, 8, 12):
    waves.plot(table[:, 2 * pair], label=f"pair {pair}: {wavelengths[pair]:.0f} positions")
waves.set(title="Each pair has its own wavelength", xlabel="position", ylabel="sine")
waves.legend(loc="lower right")

sines, cosines = table[:16, 8], table[:16, 9]
circle.plot(sines, cosines, "o-")
for position, point in enumerate(zip(sines, cosines, strict=True)):
    circle.annotate(str(position), point, xytext=(5, 5), textcoords="offset points")
circle.set(title="Each step turns pair 4 by the same angle", xlabel="sine", ylabel="cosine")
circle.set_aspect("equal")

products.imshow(table @ table.T)
products.set(
    title="A dot product depends on the offset alone", xlabel="position", ylabel="position"
)

figure.savefig("properties.png", dpi=90)
print("Wrote properties.png.")
