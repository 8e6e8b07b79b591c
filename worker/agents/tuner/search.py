"""Searches the knobs for one group: it learns from scores, and chooses which point to try next."""

import bisect
import itertools
import math
import random
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from evidence_board.events import Goal, Knobs
from tasks.fs.knobs import Knob, Range, Value
from worker.agents.tuner import directions

_RANDOM_START = 4
_ALL_MODEL = 12
"""Until the search knows this many points, there is nothing to step from, and every direction asks Optuna."""
_YOUNG = 40
"""Until the search knows this many points, its steps are long, and start from the best point on its board, whichever
group found it."""
_DRAWS = 30
_ELITE = 6
_MODELLED = 100
"""Optuna's cost grows with its trials, so it gets only this many of the best and of the latest, and those since."""
_NEVER_RESTS = 30
_REST = 10
"""Once more than `_NEVER_RESTS` points are known, Optuna is left alone for this many times as long as its last answer
took. That matters if evaluations are nearly free."""

Key = tuple[Value, ...]
"""A key is a point in hashable form: the knobs' values, in order."""

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Search:
    """Proposes points in the way that a group's direction says. A point is one value for each knob."""

    def __init__(self, knobs: Sequence[Knob], goal: Goal, direction: str, seed: str) -> None:
        self._knobs, self._direction = knobs, direction
        self._sign = 1 if goal == "maximize" else -1
        self._random = random.Random(seed)
        self._scores: dict[Key, float | None] = {}
        self._space = {knob.name: distribution(knob) for knob in knobs}
        self._goal = goal
        self._best: list[tuple[float, Key]] = []
        self._latest: deque[Key] = deque(maxlen=_MODELLED)
        self._rested = 0.0
        self._new_study([])

    def key(self, point: Knobs) -> Key:
        return tuple(point[knob.name] for knob in self._knobs)

    def learn(self, point: Knobs, score: float | None) -> None:
        """Take in a point's score, which is None if the point was invalid."""
        if point.keys() != self._space.keys() or self.key(point) in self._scores:
            return
        key = self.key(point)
        self._scores[key] = score
        self._latest.append(key)
        if score is not None:
            bisect.insort(self._best, (self._sign * score, key), key=lambda scored: -scored[0])
            del self._best[_MODELLED:]
        if not self._uses_optuna:
            return
        self._untold.append(key)
        if self._told + len(self._untold) > 4 * _MODELLED:
            self._new_study(dict.fromkeys([*(key for _, key in self._best), *self._latest]))

    def _new_study(self, keys: Iterable[Key]) -> None:
        sampler = optuna.samplers.TPESampler(seed=self._random.getrandbits(32), n_startup_trials=_RANDOM_START)
        self._study = optuna.create_study(direction=self._goal, sampler=sampler)
        self._told, self._untold = 0, list(keys)

    def _ask_optuna(self) -> Key:
        began = time.thread_time()
        for key in self._untold:
            # A pruned trial counts as the worst; a failed one would teach the sampler nothing.
            score, point = self._scores[key], dict(zip(self._space, key, strict=True))
            state = TrialState.PRUNED if score is None else TrialState.COMPLETE
            self._study.add_trial(
                optuna.create_trial(state=state, value=score, params=point, distributions=self._space)
            )
        self._told, self._untold = self._told + len(self._untold), []
        trial = self._study.ask(self._space)
        self._study.tell(trial, state=TrialState.FAIL)  # The result comes back through `learn`.
        if len(self._scores) > _NEVER_RESTS:
            self._rested = time.monotonic() + _REST * (time.thread_time() - began)
        return tuple(_tidy(knob, trial.params[knob.name]) for knob in self._knobs)

    @property
    def _uses_optuna(self) -> bool:
        return self._direction == directions.MODEL_THE_SPACE or len(self._scores) < _ALL_MODEL

    @property
    def may_ask_optuna(self) -> bool:
        """Return whether `propose` may now ask Optuna, which is slow enough to need a thread."""
        return self._uses_optuna and time.monotonic() >= self._rested

    def propose(self, best: Knobs, pending: Collection[Key]) -> Knobs | None:
        """Return a point that is neither known nor pending, or None if there is none left."""
        starting = len(self._scores) + len(pending) <= _RANDOM_START
        # A point near the baseline takes about as long as it does, so the run's first result comes soon.
        opening = [self._nudge(self.key(best), 0.1, 0)] if len(self._scores) == 1 and not pending else []
        start = self._best[0][1] if self._best and len(self._scores) < _YOUNG else self.key(best)
        guided = (self._step(start) for _ in range(0 if starting else 3))
        nearby = (self._nudge(start, 0.3, 0.5) for _ in range(0 if starting else _DRAWS))
        anywhere = (tuple(map(self._any, self._knobs)) for _ in range(_DRAWS))
        for key in itertools.chain(opening, guided, nearby, anywhere, _every_point(self._knobs)):
            if key not in self._scores and key not in pending:
                return dict(zip(self._space, key, strict=True))
        return None

    def _step(self, best: Key) -> Key:
        if self.may_ask_optuna:
            return self._ask_optuna()
        # Steps of many sizes: the same search must first cross the space, and later polish a point.
        age = min(len(self._scores) / _YOUNG, 1)
        shrink = 10 ** -self._random.uniform(0, 1.5 * age)
        match self._direction:
            case directions.ONE_KNOB:
                return self._nudge(best, 0.7 * shrink, 0)
            case directions.COMBINE:
                elite = [key for _, key in self._best[:_ELITE]] or [best]
                parents = zip(self._random.choice(elite[:2]), self._random.choice(elite), strict=True)
                return self._nudge(tuple(map(self._random.choice, parents)), 0.2 * shrink, 0)
            case directions.LEAP if age < 1 and len(self._best) > 1:
                return self._nudge(self._beyond(best, self._random.choice(self._best[1:_ELITE])[1]), 0.2 * shrink, 0)
            case directions.LEAP:
                return self._nudge(best, 0.5, 0.6)
        return self._nudge(best, 0.25 * shrink, 0.4)

    def _beyond(self, best: Key, worse: Key) -> Key:
        """Return a point further along the way that led from the worse point to the best."""
        stride = self._random.uniform(0.3, 1)
        return tuple(
            _tidy(knob, float(here) + stride * (float(here) - float(there))) if isinstance(knob.domain, Range) else here
            for knob, here, there in zip(self._knobs, best, worse, strict=True)
        )

    def _nudge(self, key: Key, size: float, share: float) -> Key:
        """Move one knob, and this share of the others, by about `size` of their ranges."""
        chosen = self._random.randrange(len(key))
        return tuple(
            self._near(knob, value, size) if index == chosen or self._random.random() < share else value
            for index, (knob, value) in enumerate(zip(self._knobs, key, strict=True))
        )

    def _near(self, knob: Knob, value: Value, size: float) -> Value:
        domain = knob.domain
        if not isinstance(domain, Range):
            return self._any(knob)
        step = self._random.gauss(0, size)
        start = float(value)
        moved = start * (domain.high / domain.low) ** step if domain.log else start + step * (domain.high - domain.low)
        if domain.whole and round(moved) == start:
            moved = start + math.copysign(1, step)
        return _tidy(knob, moved)

    def _any(self, knob: Knob) -> Value:
        domain = knob.domain
        if not isinstance(domain, Range):
            return self._random.choice(domain)
        if domain.log:
            return _tidy(knob, domain.low * (domain.high / domain.low) ** self._random.random())
        edge = 0.5 if domain.whole else 0.0
        return _tidy(knob, self._random.uniform(domain.low - edge, domain.high + edge))


def _tidy(knob: Knob, value: Value) -> Value:
    """Clamp the value to its range, with no more digits than the range calls for: people will read it in their code."""
    domain = knob.domain
    if not isinstance(domain, Range):
        return value
    number = float(value)
    if domain.whole:
        return int(min(max(round(number), domain.low), domain.high))
    span = domain.high - domain.low
    scale = min(span, number) if domain.log and number > 0 else span
    return min(max(round(number, 4 - math.floor(math.log10(scale))), domain.low), domain.high)


def distribution(knob: Knob) -> BaseDistribution:
    """Return the knob's domain in Optuna's terms."""
    domain = knob.domain
    if not isinstance(domain, Range):
        return CategoricalDistribution(domain)
    if domain.whole:
        return IntDistribution(int(domain.low), int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def _every_point(knobs: Sequence[Knob]) -> Iterator[Key]:
    """Yield every point, lazily, since a range can be huge.

    Yield none if a knob is real-valued: its values have no end, and random draws serve it.
    """
    if not knobs:
        yield ()
        return
    domain = knobs[0].domain
    if isinstance(domain, Range) and not domain.whole:
        return
    for value in range(int(domain.low), int(domain.high) + 1) if isinstance(domain, Range) else domain:
        found = False
        for rest in _every_point(knobs[1:]):
            found = True
            yield (value, *rest)
        if not found:
            return
