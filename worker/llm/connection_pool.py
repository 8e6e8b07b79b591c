"""Keeps enough connections to a model for all the agents of a host."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from pydantic_ai.exceptions import DeprecatedModelWarning
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from evidence_board import events as ev
from worker.llm.providers.registry import provider_of, split_name

_TIMEOUT = 600
_REQUESTS_EACH = 32

warnings.filterwarnings("ignore", category=DeprecatedModelWarning)  # `ConnectionPool.retirement` reports it instead.


class ConnectionPool:
    """Spreads requests over several HTTP clients, since a client looks through all its connections for each one."""

    def __init__(self, model: ev.Model, key: str) -> None:
        self._model, self._key = model, key
        self._free = [_connect(model, key)] * _REQUESTS_EACH
        self.retirement = _retirement(model, self._free[0])
        """This is a warning if the provider has announced the model's retirement, and is otherwise empty."""

    @contextmanager
    def one(self) -> Iterator[Model]:
        """Lend a client for one request. Make a new one if all are fully in use."""
        if not self._free:
            self._free = [_connect(self._model, self._key)] * _REQUESTS_EACH
        backend = self._free.pop()
        try:
            yield backend
        finally:
            self._free.append(backend)


def settings(model: ev.Model, run: str) -> ModelSettings:
    return cast(ModelSettings, {"timeout": _TIMEOUT, **provider_of(model).settings(model, run)})


def _retirement(model: ev.Model, backend: Model) -> str:
    if not (notice := backend.profile.get("deprecation")):
        return ""
    when = f" as of {notice.retirement_date}" if notice.retirement_date else ""
    instead = f", and recommends {notice.replacement}" if notice.replacement else ""
    return f"The provider of {model.name} retires it{when}{instead}."


def _connect(model: ev.Model, key: str) -> Model:
    return provider_of(model).connect(split_name(model.name)[1], key, model.base_url)
