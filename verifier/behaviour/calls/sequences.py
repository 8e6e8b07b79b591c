"""Turns a call into a script: by itself, or in a sequence that would show a cache, an alias or a changed layout."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from random import Random

from msgspec.structs import replace

from verifier.behaviour.calls.answers import Node
from verifier.behaviour.calls.recording import VARIABLE, Call, Recording, Step
from verifier.behaviour.calls.script import Line, Script
from verifier.behaviour.calls.variations import Variations, objects_of

MODULES = ("asyncio", "copy", "pickle", "weakref")
_MAY_CHANGE = re.compile(r"[\[{]|\(.*[\[{]|(?:iter|set|list|bytearray)\(|(?:io|numpy|pandas|collections)\.")
_NEW_ATTRIBUTE = "it needs an attribute that the class does not have"
_PRIVATE = "the class is private"
_CALLBACK = "it needs a function that remembers how it was called"
_OF_ONE = {
    "copy.copy({0})": "copy",
    "copy.deepcopy({0})": "copy",
    "pickle.loads(pickle.dumps({0}))": "pickle",
    "pickle.loads(pickle.dumps({0})) == {0}": "pickle",
    "pickle.loads(pickle.dumps({0}, 0))": "pickle",
    "weakref.ref({0})() is {0}": "weakref",
    "len({{{0}, copy.deepcopy({0})}})": "hash",
    "bool({0})": "state",
    "len({0})": "state",
    "list(reversed({0}))": "state",
    "{0}": "state",
}
_OF_TWO = ("{0} == {1}", "{0} != {1}", "{0} < {1}", "{0} <= {1}", "{0} > {1}", "{0} >= {1}", "len({{{0}, {1}}})")
_PLAIN = ("str", "int", "bool", "float")


class Writer:
    """Writes one script."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._numbers = count(1000, 100)
        self._excuse = ""

    def fresh_number(self) -> int:
        return next(self._numbers)

    def add(self, code: str, subject: str, how: str = "result", *, excuse: str = "", is_an_edit: bool = False) -> None:
        self.lines.append(Line(code, subject, how, excuse or self._excuse, is_an_edit))

    def prepare(self, call: Call) -> Step:
        """Make the call's objects, and put each argument that could be changed into a variable. Return the call."""
        self._excuse = call.excuse
        *before, last = call.steps
        for step in before:
            self.add(step.line, step.function)
        for place, source in enumerate(last.arguments):
            if _MAY_CHANGE.match(source) and not source.startswith("(lambda"):
                self.add(f"{(name := f'_w{self.fresh_number()}_')} = {source}", last.function)
                last = last.with_argument(place, name)
        return last

    def ask(self, step: Step) -> str:
        """Make the call, and return the variable of its result."""
        name = f"_w{self.fresh_number()}_"
        self.add(step.code if step.is_a_statement else f"({name} := {step.code})", step.function)
        return name

    def look_at_arguments(self, step: Step) -> None:
        for source in dict.fromkeys(filter(VARIABLE.match, step.arguments)):
            self.add(source, step.function, "argument")


def by_itself(call: Call, looks_at_objects: bool = True) -> Script:
    """To look at an object can take far longer than the call does."""
    writer = Writer()
    writer.ask(step := writer.prepare(call))
    objects = () if looks_at_objects else call.steps[-1].arguments
    writer.look_at_arguments(replace(step, arguments=tuple(each for each in step.arguments if each not in objects)))
    return tuple(writer.lines)


class Sequences:
    """Each sequence takes a call, and the old version's result for a call like it."""

    def __init__(self, random: Random, recording: Recording, variations: Variations) -> None:
        self._random, self._recording, self._variations = random, recording, variations
        self._kinds: list[Callable[[Writer, Call, Node], None]] = [
            self._after_a_near_call,
            self._after_an_equal_call,
            self._after_editing_the_result,
            self._after_editing_a_part,
            self._after_editing_an_argument,
            self._one_item_at_a_time,
            self._after_changing_its_object,
            self._with_a_watched_callback,
            *[self._on_an_object] * 3,
        ]

    def of(self, call: Call, result: Node) -> Script:
        """Return a sequence of a kind that suits the call."""
        for kind in self._random.sample(self._kinds, len(self._kinds)):
            kind(writer := Writer(), call, result)
            if writer.lines:
                return tuple(writer.lines)
        return by_itself(call)

    def _after_a_near_call(self, writer: Writer, call: Call, result: Node) -> None:
        """A cache may leave a part of the input out of its key, or a buffer may keep something of the last call."""
        near, first = self._variations.varied(call, times=1), writer.ask(writer.prepare(call))
        is_on_the_same_objects = near.steps[:-1] == call.steps[:-1]
        writer.ask(near.steps[-1] if is_on_the_same_objects else writer.prepare(near))
        if result.type not in _PLAIN and not call.steps[-1].is_a_statement:
            writer.add(first, call.function, "shared")

    def _after_an_equal_call(self, writer: Writer, call: Call, result: Node) -> None:
        """A cache takes 9.0 for 9. The later call has the usual types, so what it answers counts."""
        if equal := self._variations.with_another_type(call, is_equal=True):
            writer.ask(writer.prepare(equal))
            is_on_the_same_objects = equal.steps[:-1] == call.steps[:-1]
            writer.ask(writer.prepare(Call(call.steps[-1:], excuse=call.excuse) if is_on_the_same_objects else call))

    def _after_editing_the_result(self, writer: Writer, call: Call, result: Node) -> None:
        if not (edits := list(self._edits_of(result, "{0}"))):
            return
        name = writer.ask(step := writer.prepare(call))
        writer.add(self._random.choice(edits).replace("{0}", name), call.function, is_an_edit=True)
        writer.look_at_arguments(step)
        writer.ask(step)
        writer.ask(writer.prepare(call))

    def _after_editing_a_part(self, writer: Writer, call: Call, result: Node) -> None:
        """Two parts of a result may now be one."""
        if result.type in ("list", "tuple", "dict") and (edits := list(self._edits_of(result, "{0}"))):
            name = writer.ask(writer.prepare(call))
            writer.add(self._random.choice(edits).replace("{0}", name), call.function, "edit")
            writer.add(name, call.function, "shared")

    def _after_editing_an_argument(self, writer: Writer, call: Call, result: Node) -> None:
        """The result, or an object, may hold the caller's list where it held a copy. Or a cache may go by its id."""
        at = self._random.randrange(len(call.steps))
        step = call.steps[at]
        if not (places := [place for place, source in enumerate(step.arguments) if source[:1] in "[{"]):
            return
        place, own = self._random.choice(places), f"_w{writer.fresh_number()}_"
        source = step.arguments[place]
        writer.add(f"{own} = {source}", step.function)
        steps = (*call.steps[:at], step.with_argument(place, own), *call.steps[at + 1 :])
        name = writer.ask(last := writer.prepare(Call(steps, excuse=call.excuse)))
        if step is call.steps[-1] and self._random.random() < 0.4:
            other = self._variations.values.varied(source)
            writer.add(f"{own}[:] = {other}" if source[0] == "[" else f"{own}.update({other})", step.function)
            writer.ask(last)
            return
        inner = "[0]" if source.startswith(("[[", "[{")) and self._random.random() < 0.5 else ""
        writer.add(f"{own}{inner}.clear()", step.function, is_an_edit=True)
        for each in [name] * (not last.is_a_statement) + [variable for variable, _ in objects_of(call.steps[-1])]:
            writer.add(each, step.function, "shared")
        if step is not call.steps[-1]:
            writer.ask(last)

    def _one_item_at_a_time(self, writer: Writer, call: Call, result: Node) -> None:
        if result.type == "iterator" and any(source.startswith("iter(") for source in call.steps[-1].arguments):
            step = writer.prepare(call)
            writer.add(f"(_w{writer.fresh_number()}_ := next({step.code}))", call.function)
            writer.look_at_arguments(step)

    def _after_changing_its_object(self, writer: Writer, call: Call, result: Node) -> None:
        """What a call has returned may now be a part of the object, where it was a copy."""
        if result.type in _PLAIN or call.steps[-1].is_a_statement or not (objects := objects_of(call.steps[-1])):
            return
        name = writer.ask(writer.prepare(call))
        for _ in range(3):
            if use := self._variations.use_of(*self._random.choice(objects), writer.fresh_number(), changes=True):
                step = writer.prepare(self._variations.with_values_of(use, call))
                writer.add(step.code, step.function, is_an_edit=True)
        writer.add(name, call.function, "shared")

    def _with_a_watched_callback(self, writer: Writer, call: Call, result: Node) -> None:
        last = call.steps[-1]
        if places := [place for place, source in enumerate(last.arguments) if source.startswith("(lambda")]:
            place, seen = self._random.choice(places), f"_w{writer.fresh_number()}_"
            writer.add(f"{seen} = []", call.function)
            watched = f"(lambda *given: {seen}.append(given) or {last.arguments[place]}(*given))"
            step = writer.prepare(Call((*call.steps[:-1], last.with_argument(place, watched)), excuse=call.excuse))
            writer.add(f"list({step.code})" if result.type == "iterator" else step.code, call.function)
            writer.add(seen, call.function, "callback", excuse=_CALLBACK)

    def _on_an_object(self, writer: Writer, call: Call, result: Node) -> None:
        """Do other things to an object, and then ask the first thing again."""
        random, objects = self._random, objects_of(call.steps[-1])
        if not (objects or call.returned):
            return
        name = writer.ask(step := writer.prepare(call))
        made = [(name, call.returned.rpartition(".")[2])] * bool(call.returned and not step.is_a_statement)
        variable, kind = random.choice([*objects, *made])
        owner = next((each for each in self._recording.methods if each.endswith(f".{kind}")), kind)
        for _ in range(random.randint(1, 3)):
            luck, methods = random.random(), self._recording.methods.get(owner)
            if luck < 0.5 and (use := self._variations.use_of(variable, kind, writer.fresh_number(), luck < 0.25)):
                use = self._variations.with_values_of(use, call) if random.random() < 0.6 else use
                writer.ask(writer.prepare(Call(use.steps, excuse=call.excuse)))
            elif luck < 0.6 and methods:
                writer.add(f"{variable}.{(method := random.choice(methods))}()", f"{owner}.{method}")
            elif luck < 0.7 and variable == name and (edits := list(self._edits_of(result, "{0}", deepest=1))):
                writer.add(f"len({{{variable}}})", owner, "hash")
                writer.add(random.choice(edits).replace("{0}", variable), owner, "edit")
            elif luck < 0.8:
                self._beside_another(writer, call, variable, variable == name, owner)
            elif luck < 0.81:
                writer.add(f"setattr({variable}, 'note', 1)", owner, "layout", excuse=_NEW_ATTRIBUTE)
                return
            elif luck < 0.86:
                self._on_a_copy(writer, variable, kind, owner)
            else:
                for form in random.sample(list(_OF_ONE), 2):
                    is_private = "._" in owner and _OF_ONE[form] in ("pickle", "weakref")
                    writer.add(form.format(variable), owner, _OF_ONE[form], excuse=_PRIVATE * is_private)
        writer.add(variable, owner, "state")
        writer.ask(step)
        if variable == name:
            self._beside_another(writer, call, variable, True, owner)

    def _beside_another(self, writer: Writer, call: Call, variable: str, is_the_result: bool, owner: str) -> None:
        first = writer.fresh_number()
        twin = (self._variations.varied(call, times=1) if self._random.random() < 0.7 else call).numbered_from(first)
        step = writer.prepare(twin)
        others = [writer.ask(step)] if is_the_result else [name for name, _ in objects_of(step)]
        for form in self._random.sample(_OF_TWO, 3) if others else ():
            writer.add(form.format(variable, others[0]), owner, "comparison")

    def _on_a_copy(self, writer: Writer, variable: str, kind: str, owner: str) -> None:
        """What is done to a copy must leave the original as it did before."""
        name = f"_w{writer.fresh_number()}_"
        own = [f"{variable}.copy()"] * ("copy" in self._recording.methods.get(owner, ()))
        ways = [f"copy.deepcopy({variable})", f"pickle.loads(pickle.dumps({variable}))", *own, *own]
        writer.add(f"{name} = {self._random.choice(ways)}", owner, "copy")
        if use := self._variations.use_of(name, kind, writer.fresh_number(), changes=True):
            writer.ask(writer.prepare(use))
        writer.add(name, owner, "copy")

    def _edits_of(self, node: Node, here: str, deepest: int = 4) -> Iterator[str]:
        """Yield statements with which a caller could change the value."""
        if node.type in ("list", "dict", "set", "bytearray", "deque", "OrderedDict", "defaultdict", "Counter"):
            filled = {"list": f"{here}.append('x')", "set": f"{here}.add('x')"}.get(node.type, f"{here}.update(x='x')")
            yield f"{here}.clear()" if node.items else filled
        elif node.type == "ndarray":
            yield f"{here}.fill(1)"
        elif (use := self._variations.use_of("_w0_", node.type, 1, changes=True)) and len(use.steps) == 1:
            yield from [use.steps[0].code.replace("_w0_", here)] * 2
        if not deepest:
            return
        if node.type in ("list", "tuple") and node.items:
            for at in {0, self._random.randrange(len(node.items))}:
                yield from self._edits_of(node.items[at], f"{here}[{at}]", deepest - 1)
        elif node.type == "dict":
            for key, value in (pair.items for pair in node.items[:4] if len(pair.items) == 2):
                if key.type in _PLAIN:
                    yield from self._edits_of(value, f"{here}[{key.text}]", deepest - 1)
        for name, value in node.attributes.items():
            if name.isidentifier() and value.type in _PLAIN and len(value.text) < 200:
                yield f"{here}.{name} = {self._variations.values.varied(value.text)}"
            elif name.isidentifier():
                yield from self._edits_of(value, f"{here}.{name}", deepest - 1)
