"""The Held-Karp lower bound on the length of a tour, in integer arithmetic.

A 1-tree is a spanning tree of every city but city 0, plus two edges at city 0. Every tour is one, so the shortest
1-tree is a bound. A penalty on a city's edges adds twice that penalty to every tour but changes which 1-tree is the
shortest, so any penalties give a bound, and we look for ones that give a high bound.
"""

from collections.abc import Iterable
from itertools import combinations

ROUNDS = 120
NEIGHBOURS = 7

Table = list[list[int]]
Edge = tuple[int, int]  # the lower city first


def shortest_one_tree(edges: Iterable[Edge], distance: Table, penalty: list[int]) -> list[Edge]:
    """Kruskal's algorithm, which also takes the first two edges that it meets at city 0."""
    parent = list(range(len(distance)))

    def root(city: int) -> int:
        while parent[city] != city:
            parent[city] = parent[parent[city]]
            city = parent[city]
        return city

    tree: list[Edge] = []
    at_zero: list[Edge] = []
    for a, b in sorted(edges, key=lambda edge: distance[edge[0]][edge[1]] + penalty[edge[0]] + penalty[edge[1]]):
        if a == 0:
            at_zero.append((a, b))
        elif root(a) != root(b):
            parent[root(a)] = root(b)
            tree.append((a, b))
        if len(tree) == len(distance) - 2 and len(at_zero) >= 2:
            break
    return tree + at_zero[:2]


def bound_from(tree: list[Edge], distance: Table, penalty: list[int]) -> int:
    return sum(distance[a][b] + penalty[a] + penalty[b] for a, b in tree) - 2 * sum(penalty)


def lower_bound(distance: Table) -> int:
    cities = range(len(distance))
    every_edge = list(combinations(cities, 2))
    penalty = best_penalty = [0 for _ in cities]
    tree = shortest_one_tree(every_edge, distance, penalty)
    best = bound_from(tree, distance, penalty)
    first_step = 0.2 * best / len(distance)

    # Searching among the short edges alone is cheap, but proves nothing: the bound returned is taken over every edge.
    near = [sorted(cities, key=row.__getitem__)[: NEIGHBOURS + 1] for row in distance]
    short_edges = sorted({(min(a, b), max(a, b)) for a in cities for b in near[a] if a != b}.union(tree))
    for round_number in range(ROUNDS):
        excess_degree = [-2 for _ in cities]
        for a, b in tree:
            excess_degree[a] += 1
            excess_degree[b] += 1
        step = round(first_step * 0.965**round_number)
        penalty = [old + step * excess for old, excess in zip(penalty, excess_degree, strict=True)]
        tree = shortest_one_tree(short_edges, distance, penalty)
        if (bound := bound_from(tree, distance, penalty)) > best:
            best, best_penalty = bound, penalty
    return bound_from(shortest_one_tree(every_edge, distance, best_penalty), distance, best_penalty)
