"""Packs circles by gradient ascent on the sum of radii, against a penalty on overlap that grows stiffer."""

import json
import os
import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CIRCLES = 26

STARTS = 1  # tune: 1..24 log
STEPS = 100  # tune: 100..2000 log
FIRST_RATE = 0.005  # tune: 0.003..0.1 log
LAST_RATE = 0.001  # tune: 0.00001..0.002 log
FIRST_STIFFNESS = 50.0  # tune: 2.0..100.0 log
LAST_STIFFNESS = 100.0  # tune: 100.0..10000.0 log
MOMENTUM = 0.5  # tune: 0.5..0.95

# The judge's arithmetic is exact and ours is not, so every circle keeps this far from contact.
MARGIN = 1e-12

Array = NDArray[np.float64]


def random_packings() -> Array:
    """Returns x, y and r for every start, in the shape (3, STARTS, CIRCLES)."""
    rng = random.Random(0)
    starts = [[(rng.random(), rng.random(), 0.05) for _ in range(CIRCLES)] for _ in range(STARTS)]
    return np.array(starts).transpose(2, 0, 1).copy()


def gradient(packings: Array, stiffness: float) -> Array:
    """Of the sum of radii, less stiffness / 2 times each squared overlap with a circle or a wall."""
    centres, r = packings[:2], packings[2]
    apart = centres[..., :, None] - centres[..., None, :]
    distance = np.sqrt(apart[0] ** 2 + apart[1] ** 2 + 1e-18) + 10 * np.eye(CIRCLES)
    overlap = np.maximum(r[:, :, None] + r[:, None, :] - distance, 0)
    past_low = np.maximum(r - centres, 0)
    past_high = np.maximum(r + centres - 1, 0)
    push = np.einsum("asij,sij->asi", apart, overlap / distance) + past_low - past_high
    squeeze = overlap.sum(axis=2) + (past_low + past_high).sum(axis=0)
    return np.concatenate([stiffness * push, [1 - stiffness * squeeze]])


def ascend(packings: Array) -> Array:
    """Takes Adam steps on all the starts at once."""
    mean, square = np.zeros_like(packings), np.zeros_like(packings)
    rates = np.geomspace(FIRST_RATE, LAST_RATE, STEPS)
    stiffnesses = np.geomspace(FIRST_STIFFNESS, LAST_STIFFNESS, STEPS)
    for step, (rate, stiffness) in enumerate(zip(rates, stiffnesses, strict=True), start=1):
        slope = gradient(packings, stiffness)
        mean += (1 - MOMENTUM) * (slope - mean)
        square += 0.01 * (slope**2 - square)
        move = mean / (1 - MOMENTUM**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-9)
        packings = np.clip(packings + rate * move, 0.001, 0.999)
    return packings


def make_valid(packing: Array) -> Array:
    """Keeps the centres, shrinks the circles until none overlaps, and then grows each until it touches something."""
    x, y, r = packing
    wall = np.min([x, y, 1 - x, 1 - y], axis=0)
    distance = np.hypot(x[:, None] - x, y[:, None] - y) + 10 * np.eye(CIRCLES)
    r = np.minimum(wall, r * np.min(distance / (r[:, None] + r), axis=1))
    for i in range(CIRCLES):
        r[i] = min(wall[i], np.min(distance[i] - r))
    return np.array([x, y, np.maximum(r - MARGIN, 0)])


def main() -> None:
    packings = ascend(random_packings())
    best = max((make_valid(packings[:, start]) for start in range(STARTS)), key=lambda packing: packing[2].sum())
    Path(os.environ["WAGGLE_OUTPUT"], "circles.json").write_text(json.dumps(best.T.tolist()))


if __name__ == "__main__":
    main()
