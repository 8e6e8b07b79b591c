"""Builds a tour by iterated local search: nearest neighbour, then 2-opt, then kicks that 2-opt repairs."""

import json
import math
import os
import random
from collections.abc import Iterable
from pathlib import Path

NEIGHBOURS = 2  # tune: 2..16
KICKS = 1  # tune: 1..600 log
KICK_SPAN = 5  # tune: 3..60 log
SLACK = 0.0  # tune: 0.0..0.01

Table = list[list[int]]


def length(tour: list[int], distance: Table) -> int:
    return sum(distance[a][b] for a, b in zip(tour, tour[1:] + tour[:1], strict=True))


def nearest_neighbour_tour(distance: Table) -> list[int]:
    tour, unvisited = [0], list(range(1, len(distance)))
    while unvisited:
        tour.append(min(unvisited, key=distance[tour[-1]].__getitem__))
        unvisited.remove(tour[-1])
    return tour


def improve_at(a: int, tour: list[int], distance: Table, near: Table) -> tuple[int, ...]:
    """Makes the first 2-opt move that joins city a to a near city and shortens the tour. Returns its four cities."""
    i = tour.index(a)
    for side in (1, -1):
        b = tour[(i + side) % len(tour)]
        for c in near[a]:
            if distance[a][c] >= distance[a][b]:
                break
            j = tour.index(c)
            d = tour[(j + side) % len(tour)]
            if distance[a][c] + distance[b][d] < distance[a][b] + distance[c][d]:
                low, high = sorted((i + 1, j + 1) if side == 1 else (i, j))
                tour[low:high] = reversed(tour[low:high])
                return a, b, c, d
    return ()


def two_opt(tour: list[int], cities: Iterable[int], distance: Table, near: Table) -> None:
    """Improves the tour in place, looking only at these cities and at those whose edges change."""
    waiting = set(cities)
    while waiting:
        waiting.update(improve_at(waiting.pop(), tour, distance, near))


def kick(tour: list[int], rng: random.Random) -> tuple[list[int], list[int]]:
    """Swaps two adjacent stretches of up to KICK_SPAN cities. Returns the new tour, and the cities at the cuts."""
    start = rng.randrange(len(tour))
    tour = tour[start:] + tour[:start]
    middle = rng.randint(1, KICK_SPAN)
    end = middle + rng.randint(1, KICK_SPAN)
    cuts = [tour[i] for i in (-1, 0, middle - 1, middle, end - 1, end)]
    return tour[middle:end] + tour[:middle] + tour[end:], cuts


def solve(cities: Table) -> list[int]:
    distance = [[round(math.dist(a, b)) for b in cities] for a in cities]
    near = [sorted(range(len(cities)), key=row.__getitem__)[1 : NEIGHBOURS + 1] for row in distance]
    best = current = nearest_neighbour_tour(distance)
    two_opt(best, best, distance, near)
    best_length = length(best, distance)
    rng = random.Random(0)
    for _ in range(KICKS):
        trial, cuts = kick(current, rng)
        two_opt(trial, cuts, distance, near)
        trial_length = length(trial, distance)
        if trial_length <= best_length * (1 + SLACK):
            current = trial
        if trial_length < best_length:
            best, best_length = trial, trial_length
    return best


def main() -> None:
    cities = json.loads(Path(os.environ["WAGGLE_INPUT"], "instance.json").read_text())["cities"]
    Path(os.environ["WAGGLE_OUTPUT"], "tour.json").write_text(json.dumps(solve(cities)))


if __name__ == "__main__":
    main()
