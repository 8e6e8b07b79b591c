"""Varies a recorded call: its arguments, the keywords that it leaves out, and how its objects were made."""

import re
from collections import defaultdict
from random import Random

from msgspec.structs import replace

from verifier.behaviour.calls.change import Change
from verifier.behaviour.calls.guessing import samples_of
from verifier.behaviour.calls.literals import container, literals_in, spelled
from verifier.behaviour.calls.recording import VARIABLE, Call, Parameter, Recording, Step
from verifier.behaviour.calls.texts import Texts
from verifier.behaviour.calls.values import Values

OTHER_TYPES = "it needs a type that neither the tests nor the benchmark pass there"
_ITERABLES = ("list", "tuple", "range", "iterator", "set")
_MOST_EXAMPLES = 300
_LARGE = 5000
"""It is slow to parse a call of more characters."""
_DOTTED = re.compile(r"\w+(?:\.\w+)+")
_RANGE = re.compile(r"range\((\d+), (\d+)\)")


class Variations:
    def __init__(self, random: Random, recording: Recording, change: Change, calls: list[Call]) -> None:
        """`calls` are those that reach the change."""
        self._random, self._recording = random, recording
        self._passed = defaultdict[tuple[str, str], list[str]](list)
        """The values that each parameter of each function has been given."""
        self._uses = defaultdict[str, dict[str, list[Call]]](dict)
        """For each class, the calls that take an object of it first, by their function."""
        self._objects = defaultdict[str, list[Call]](list)
        """For each class, those calls in one list. Their first steps make an object of it."""
        self.slow: set[str] = set()
        """The functions that have run out of time on a variation."""
        for call in recording.calls:
            step = call.steps[-1]
            for parameter, source in zip(step.parameters, step.arguments, strict=True):
                if not call.raised and len(source) < _LARGE and not VARIABLE.search(source):
                    self._passed[step.function, parameter].append(source)
            if step.arguments and VARIABLE.match(step.arguments[0]) and not call.raised and call.size < _LARGE:
                self._uses[class_of(step, 0)].setdefault(step.function, []).append(call)
                self._objects[class_of(step, 0)].append(call)
        calls = [call for call in calls if call.size < _LARGE] or calls
        some = random.sample(calls, min(len(calls), _MOST_EXAMPLES))
        literals = (each for call in some for step in call.steps for a in step.arguments for each in literals_in(a))
        examples = sorted({each.value for each in literals if isinstance(each.value, str)})
        self.values = Values(random, Texts(random, change.texts, examples), change.numbers)

    def varied(self, call: Call, times: int = 0) -> Call:
        self.values.is_modest = call.function in self.slow
        for _ in range(times or self._random.choice([1, 1, 1, 2, 2, 3, 5])):
            call = self._varied_once(call)
        return call

    def cut_down(self, call: Call) -> Call:
        steps = (replace(step, arguments=tuple(map(self.values.cut_down, step.arguments))) for step in call.steps)
        return replace(call, steps=tuple(steps))

    def with_another_type(self, call: Call, is_equal: bool = False) -> Call | None:
        """Return the call with one value of another type. If it `is_equal`, a cache would take it for the same."""
        random, at = self._random, self._step_to_vary(call)
        step = call.steps[at]
        found = [(place, each) for place, source in enumerate(step.arguments) for each in literals_in(source)[:30]]
        if not (
            found := [(place, each) for place, each in found if not is_equal or each.kind in ("int", "float", "bool")]
        ):
            return None
        place, literal = random.choice(found)
        source = step.arguments[place]
        old, value = source[literal.start : literal.end], literal.value
        if isinstance(value, int | float) and value % 1 == 0 and abs(value) < 2**53:
            others = [
                spelled(kind(value)) for kind in (int, float, bool) if kind is not type(value) and kind(value) == value
            ]
        else:
            others = []
        others += ["-0.0", "0.0"] if value == 0 else []
        if not is_equal:
            others += (
                ["None", f"[{old}]", "float('nan')"]
                if not literal.items
                else [f"{kind}({old})" for kind in ("tuple", "iter", "iter")]
            )
        if not others:
            return None
        other = random.choice(others)
        changed = step.with_argument(place, source[: literal.start] + other + source[literal.end :])
        is_whole = literal.end - literal.start == len(source)
        seen = self._recording.types[step.function, step.parameters[place]]
        kinds = {each.partition(" ")[2] for each in seen if each.startswith("0 ") == is_whole}
        is_seen = not (is_equal or literal.items or literal.kind == "tuple") and literals_in(other)[0].kind in kinds - {
            "list"
        }
        return replace(_with_step(call, at, changed), excuse=call.excuse or ("" if is_seen else OTHER_TYPES))

    def use_of(self, variable: str, kind: str, first_number: int, changes: bool = False) -> Call | None:
        """Return a call that was made on another object of the class, as a call on this one."""
        if not (uses := [some for some in self._uses.get(kind, {}).values() if some[0].changes or not changes]):
            return None
        use = self._random.choice(self._random.choice(uses)).numbered_from(first_number)
        last = use.steps[-1].with_argument(0, variable)
        needs_others = any(VARIABLE.search(each) for each in last.arguments[1:])
        return replace(use, steps=(*use.steps[:-1], last) if needs_others else (last,))

    def _varied_once(self, call: Call) -> Call:
        random, at = self._random, self._step_to_vary(call)
        step, luck = call.steps[at], self._random.random()
        if len(call.steps) > 1 and random.random() < 0.3:
            return self._with_another_history(call) if luck < 0.7 else self._with_another_object(call)
        if luck < 0.2 and (longer := self._with_a_keyword(step)):
            return _with_step(call, at, longer)
        if not (places := [place for place, source in enumerate(step.arguments) if not VARIABLE.fullmatch(source)]):
            return call
        place = random.choice(places)
        key, source = (step.function, step.parameters[place]), step.arguments[place]
        named = [found for found in _DOTTED.finditer(source) if found[0] in self._recording.members]
        if named and (luck > 0.6 or not literals_in(source)):
            member = random.choice(named)
            source = (
                source[: member.start()] + random.choice(self._recording.members[member[0]]) + source[member.end() :]
            )
        elif luck < 0.3 or not literals_in(source):
            source = self._another_for(*key) or source
        elif luck < 0.45 and (other := self._in_another_container(source, *key)):
            source = other
        else:
            source = self.values.varied(source, random.choice(call.steps).arguments)
        return _with_step(call, at, step.with_argument(place, source))

    def _step_to_vary(self, call: Call) -> int:
        with_values = [at for at, step in enumerate(call.steps) if any(map(literals_in, step.arguments))]
        return self._random.choice(self._random.choice([with_values[-1:], with_values, range(len(call.steps))]) or [0])

    def _with_another_history(self, call: Call) -> Call:
        """Leave out a step that makes nothing which is used later, or add one to an object."""
        *before, last = call.steps
        step = self._random.choice(before)
        is_needed = any(f"_w{step.number}_" in source for each in call.steps for source in each.arguments)
        if not is_needed and self._random.random() < 0.5:
            return replace(call, steps=tuple(each for each in call.steps if each is not step))
        if not (objects := objects_of(last)):
            return call
        use = self.use_of(*self._random.choice(objects), _next_number(call), changes=True)
        return replace(call, steps=(*before, *self.with_values_of(use, call).steps, last)) if use else call

    def _with_another_object(self, call: Call) -> Call:
        """Take an object that was made for another call. It is of the same class, or of one of its subclasses."""
        last = call.steps[-1]
        if not (objects := objects_of(last)):
            return call
        variable, kind = self._random.choice(objects)
        if not (kinds := [each for each in self._objects if kind in self._recording.bases.get(each, (each,))]):
            return call
        other = self._random.choice(self._objects[self._random.choice(kinds)]).numbered_from(_next_number(call))
        last = last.with_argument(last.arguments.index(variable), other.steps[-1].arguments[0])
        own = call.steps[:-1] if sum(bool(VARIABLE.search(each)) for each in last.arguments) > 1 else ()
        swapped = replace(call, steps=(*own, *other.steps[:-1], last))
        return self.with_values_of(swapped, other) if self._random.random() < 0.5 else swapped

    def with_values_of(self, call: Call, other: Call) -> Call:
        """Give the call some of the other's literals, such as a key that the other's object is likely to know."""
        last, values = call.steps[-1], [each for step in other.steps for each in step.arguments]
        for place, source in enumerate(last.arguments):
            if not VARIABLE.match(source) and self._random.random() < 0.6:
                last = last.with_argument(place, self.values.borrowed(source, values))
        return replace(call, steps=(*call.steps[:-1], last))

    def _with_a_keyword(self, step: Step) -> Step | None:
        signature = self._recording.signatures.get(step.function, {})
        left_out = [name for name, each in signature.items() if each.is_optional and name not in step.parameters]
        if not left_out or not step.form.endswith(")") or "__" in step.function:
            return None
        name = self._random.choice(left_out)
        if not (source := self._another_for(step.function, name)):
            return None
        comma = "" if step.form.endswith("()") else ", "
        return replace(
            step,
            form=f"{step.form[:-1]}{comma}{name}={{{len(step.arguments)}}})",
            arguments=(*step.arguments, source),
            parameters=(*step.parameters, name),
            types=(*step.types, ()),
        )

    def _another_for(self, function: str, name: str) -> str:
        """Return a value that the parameter has had, or one of a type that its default or its annotation names."""
        parameter = self._parameter(function, name)
        own = [*samples_of(parameter.annotation), *filter(None, [parameter.default])]
        passed = self._passed.get((function, name), [])
        if passed and (not own or self._random.random() < 0.7):
            return self._random.choice(passed)
        return self._random.choice([source := self._random.choice(own), self.values.varied(source)]) if own else ""

    def _in_another_container(self, source: str, function: str, name: str) -> str:
        """Put the same items into another kind of iterable, if the parameter is known to take that."""
        seen = {each[2:] for each in self._recording.types[function, name] if each.startswith("0 ")}
        said = f"{name} {self._parameter(function, name).annotation}".lower()
        kinds = seen.intersection(_ITERABLES)
        if "iterable" in said or "iterator" in kinds:
            kinds |= {"list", "tuple", "iterator"}
        elif "sequence" in said or "range" in kinds:
            kinds |= {"list", "tuple"}
        source = source[5:-1] if source.startswith("iter(") else source
        if numbers := _RANGE.fullmatch(source):
            source = str(list(range(int(numbers[1]), min(int(numbers[2]), int(numbers[1]) + 12))))
        whole = next(iter(literals_in(source)), None)
        if not whole or whole.end - whole.start < len(source) or not (kinds := kinds - {"range", "set"}):
            return ""
        items = [source[start:end] for start, end in whole.items]
        if isinstance(whole.value, str) and "iterable" in said and "str" not in said:
            items = list(map(ascii, whole.value[:20]))
        elif whole.kind not in ("list", "tuple"):
            return ""
        kind = self._random.choice(sorted(kinds))
        return f"iter({container('list', items)})" if kind == "iterator" else container(kind, items)

    def _parameter(self, function: str, name: str) -> Parameter:
        return self._recording.signatures.get(function, {}).get(name, Parameter())


def objects_of(step: Step) -> list[tuple[str, str]]:
    """Return the variables that the step takes as whole arguments, each with its class."""
    return [(source, class_of(step, at)) for at, source in enumerate(step.arguments) if VARIABLE.match(source)]


def class_of(step: Step, place: int) -> str:
    return next((each[2:] for each in step.types[place] if each.startswith("0 ")), "")


def _next_number(call: Call) -> int:
    return max(step.number for step in call.steps) + 1


def _with_step(call: Call, at: int, step: Step) -> Call:
    return replace(call, steps=(*call.steps[:at], step, *call.steps[at + 1 :]))
