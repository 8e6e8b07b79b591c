"""Gives each call the few variations that most often show a mistake. Chance would find them only now and then."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from verifier.behaviour.calls.literals import Literal, literals_in
from verifier.behaviour.calls.recording import Call

_LONGEST = 120
_MOST_LITERALS = 3
_EDGES: tuple[Callable[[str], str], ...] = (
    lambda text: text + "\n",  # A pattern's `$` lets it through.
    lambda text: text + text[-1:],
    lambda text: re.sub(r"(\d\.\d+)(?![.\d])", r"\1.0", text),
    lambda text: text[:1] + "\u2028\x0c" + text[1:] + "\r\n",
    lambda text: " " + text,
    lambda text: re.sub(r"\d", "\u0663", text, count=1),
    lambda text: re.sub(r"[A-Za-z]", "\u0130", text, count=1),
    str.swapcase,
    lambda text: re.sub(r"\d+", lambda digits: "0" * len(digits[0]), text),
    lambda text: re.sub(r"(?<!\d)\d", r"0\g<0>", text),
    lambda text: text.replace(" ", "\xa0", 1),
    lambda text: "",
)


def edges_of(calls: Sequence[Call]) -> Iterator[Call]:
    """Yield the first edge of every call, and then the second, since the time may not reach to the last."""
    places = [(call, *place) for call in calls for place in _texts_in(call)[:_MOST_LITERALS]]
    for edge in _EDGES:
        for call, at, place, literal in places:
            if (text := edge(str(literal.value))) != literal.value:
                step, source = call.steps[at], call.steps[at].arguments[place]
                step = step.with_argument(place, source[: literal.start] + ascii(text) + source[literal.end :])
                yield replace(call, steps=(*call.steps[:at], step, *call.steps[at + 1 :]))


def _texts_in(call: Call) -> list[tuple[int, int, Literal]]:
    """Return each short text, after its step and its argument. Those of the last step come first."""
    return [
        (at, place, literal)
        for at, step in reversed(list(enumerate(call.steps)))
        for place, source in enumerate(step.arguments)
        for literal in literals_in(source)
        if isinstance(literal.value, str) and len(literal.value) <= _LONGEST
    ]
