"""Checks a packing in exact arithmetic, and scores it by the sum of its radii."""

import json
import os
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

CIRCLES = 26
MAX_BYTES = 100_000
MAX_NUMBER_LENGTH = 100
MAX_EXPONENT = 400


class Invalid(Exception):
    """The candidate's output breaks a rule."""


class Circle(NamedTuple):
    x: Fraction
    y: Fraction
    r: Fraction


def exact_number(text: str) -> Fraction:
    # Checked on the text, because building the fraction for 1e999999999 would not end in time.
    if len(text) > MAX_NUMBER_LENGTH:
        raise Invalid(f"a number has {len(text)} characters; the limit is {MAX_NUMBER_LENGTH}")
    if abs(int(text.lower().partition("e")[2] or 0)) > MAX_EXPONENT:
        raise Invalid(f"the exponent of {text} is outside -{MAX_EXPONENT}..{MAX_EXPONENT}")
    return Fraction(text)


def read_json(path: Path) -> object:
    try:
        if path.is_symlink() or not path.is_file():
            raise Invalid(f"{path.name} is missing from $WAGGLE_OUTPUT, or is not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise Invalid(f"{path.name} is larger than {MAX_BYTES} bytes")
        return json.loads(path.read_text(encoding="utf-8"), parse_float=exact_number, parse_int=exact_number)
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"{path.name} cannot be read as JSON: {error}") from error


def parse_circles(rows: object) -> list[Circle]:
    if not isinstance(rows, list) or len(rows) != CIRCLES:
        raise Invalid(f"circles.json must hold a list of exactly {CIRCLES} circles")
    for i, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != 3 or not all(isinstance(value, Fraction) for value in row):
            raise Invalid(f"circle {i} must be [x, y, r], three finite numbers")
    return [Circle(*row) for row in rows]


def check(circles: list[Circle]) -> None:
    for i, (x, y, r) in enumerate(circles):
        if r < 0:
            raise Invalid(f"circle {i} has a negative radius")
        if r > min(x, y, 1 - x, 1 - y):
            raise Invalid(f"circle {i} reaches outside the unit square")
    for (i, a), (j, b) in combinations(enumerate(circles), 2):
        excess = (a.r + b.r) ** 2 - (a.x - b.x) ** 2 - (a.y - b.y) ** 2
        if excess > 0:
            raise Invalid(f"circles {i} and {j} overlap: (r{i} + r{j})^2 - distance^2 is {float(excess):.3g}")
    if not any(circle.r for circle in circles):
        raise Invalid("every radius is zero")


def main() -> None:
    try:
        circles = parse_circles(read_json(Path(os.environ["WAGGLE_OUTPUT"], "circles.json")))
        check(circles)
    except Invalid as reason:
        print(json.dumps({"invalid": str(reason)}))
        return
    radii = [circle.r for circle in circles]
    metrics = {"smallest_radius": float(min(radii)), "largest_radius": float(max(radii))}
    print(json.dumps({"score": float(sum(radii)), "metrics": metrics}))


if __name__ == "__main__":
    main()
