"""Checks that a tour visits every city once, and scores its length against the instance's lower bound."""

import json
import math
import os
from pathlib import Path

MAX_BYTES = 100_000


class Invalid(Exception):
    """The candidate's output breaks a rule."""


def read_json(path: Path) -> object:
    try:
        if path.is_symlink() or not path.is_file():
            raise Invalid(f"{path.name} is missing from $WAGGLE_OUTPUT, or is not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise Invalid(f"{path.name} is larger than {MAX_BYTES} bytes")
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"{path.name} cannot be read as JSON: {error}") from error


def parse_tour(tour: object, count: int) -> list[int]:
    if not isinstance(tour, list) or len(tour) != count:
        raise Invalid(f"tour.json must hold a list of exactly {count} cities, without the first again at the end")
    visited = set()
    for place, city in enumerate(tour):
        if type(city) is not int or not 0 <= city < count:
            raise Invalid(f"entry {place} of the tour must be an integer in 0..{count - 1}")
        if city in visited:
            raise Invalid(f"city {city} is visited twice")
        visited.add(city)
    return tour


def main() -> None:
    instance = json.loads(Path(os.environ["WAGGLE_INPUT"], "instance.json").read_text())
    cities, bound = instance["cities"], instance["lower_bound"]
    try:
        tour = parse_tour(read_json(Path(os.environ["WAGGLE_OUTPUT"], "tour.json")), len(cities))
    except Invalid as reason:
        print(json.dumps({"invalid": str(reason)}))
        return
    length = sum(round(math.dist(cities[tour[place - 1]], cities[city])) for place, city in enumerate(tour))
    print(json.dumps({"score": length / bound, "metrics": {"length": length, "lower_bound": bound}}))


if __name__ == "__main__":
    main()
