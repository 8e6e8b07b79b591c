"""Makes up calls to a public function that has changed, and that neither a test nor the benchmark calls."""

import ast
import re
from collections.abc import Iterator
from itertools import cycle, islice

from verifier.behaviour.calls.change import Change, Function
from verifier.behaviour.calls.recording import VARIABLE, Call, Recording, Step

_SAMPLES = {"bool": "True", "int": "2", "float": "1.5", "str": "'a <b> 1'", "bytes": "b'a 1'", "None": "None"}
_ANYTHING = ("Any", "object")
_OF_ITEMS = re.compile(r"(?:[\w.]*\.)?(?:[Ll]ist|Iterable|Sequence|Collection)\[(.*)\]")
_CALLS_A_FUNCTION = 6


def samples_of(annotation: str) -> list[str]:
    """Return a value of each plain type that the annotation allows."""
    if items := _OF_ITEMS.fullmatch(annotation.strip("'\"")):
        return [f"[{each}, {each}]" for each in samples_of(items[1]) if each != "None"]
    if re.search(r"Literal|Callable|(?<!Optional)(?<!Union)\[", annotation):
        return []
    words = re.findall(r"\w+", annotation)
    return list(_SAMPLES.values()) if set(words) & set(_ANYTHING) else [_SAMPLES[w] for w in words if w in _SAMPLES]


def guessed_calls(change: Change, recording: Recording) -> list[Call]:
    """An argument is of a type that is declared, or is what a parameter of that name has had in the same file."""
    called = {(recording.files.get(call.function), call.function.rpartition(".")[2]) for call in recording.calls}
    return [
        call
        for file, module, owner, node in change.functions
        if (file, node.name) not in called and "._" not in f".{module}.{owner}.{node.name}"
        for call in _calls_to(node, module, owner, file, recording)
    ]


def _calls_to(node: Function, module: str, owner: str, file: str, recording: Recording) -> Iterator[Call]:
    required = [*node.args.posonlyargs, *node.args.args][bool(owner) : -len(node.args.defaults) or None]
    choices = [_values_for(each, file, recording) for each in required]
    objects = [call.steps for call in recording.calls if call.returned.rpartition(".")[2] == owner] if owner else [()]
    if not (objects and all(choices)) or (owner and node.decorator_list) or None in node.args.kw_defaults:
        return
    for before, *values in islice(zip(cycle(objects), *map(cycle, choices), strict=False), _CALLS_A_FUNCTION):
        receiver = [f"_w{before[-1].number}_"] if before else []
        places = ", ".join(f"{{{place + len(receiver)}}}" for place in range(len(values)))
        name = ".".join(filter(None, [module, owner, node.name]))
        form = f"{{0}}.{node.name}({places})" if owner else f"{name}({places})"
        parameters = (*["self"] * len(receiver), *(each.arg for each in required))
        types = (*[(f"0 {owner}",)] * len(receiver), *[()] * len(values))
        yield Call((*before, Step(len(before), name, form, (*receiver, *values), parameters, types, (module,))))


def _values_for(parameter: ast.arg, file: str, recording: Recording) -> list[str]:
    if declared := samples_of(ast.unparse(parameter.annotation)) if parameter.annotation else []:
        return declared
    steps = (
        call.steps[-1] for call in recording.calls if not call.raised and recording.files.get(call.function) == file
    )
    given = (
        source
        for step in steps
        for name, source in zip(step.parameters, step.arguments, strict=True)
        if name == parameter.arg
    )
    return list(islice((source for source in given if not VARIABLE.search(source)), _CALLS_A_FUNCTION))
