"""Keeps enough connections to a model for all the agents of a host."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pydantic_ai.exceptions import DeprecatedModelWarning, UnsupportedSettingWarning
from pydantic_ai.models import Model

from evidence_board import events as ev
from worker.llm.credentials import Credentials
from worker.llm.providers.registry import provider_of, split_name

_REQUESTS_EACH = 32

warnings.filterwarnings("ignore", category=DeprecatedModelWarning)  # `ConnectionPool.retirement` reports it instead.
warnings.filterwarnings("ignore", "The `timeout`", UnsupportedSettingWarning)  # `read_reply` keeps its own.


class ConnectionPool:
    """Spreads requests over several HTTP clients, since a client looks through all its connections for each one."""

    def __init__(self, model: ev.Model, credentials: Credentials) -> None:
        name, url = split_name(model.name)[1], credentials.complete(model.base_url)
        self._connect = partial(provider_of(model).connect, name, credentials.key, url)
        self._free = [self._connect()] * _REQUESTS_EACH
        self.profile = self._free[0].profile
        """What pydantic-ai knows about the model."""
        self.retirement = _retirement(model, self._free[0])
        """A warning, if the provider has announced the model's retirement."""

    @contextmanager
    def one(self) -> Iterator[Model]:
        """Lend a client for one request. Make a new one if all are fully in use."""
        if not self._free:
            self._free = [self._connect()] * _REQUESTS_EACH
        backend = self._free.pop()
        try:
            yield backend
        finally:
            self._free.append(backend)


def _retirement(model: ev.Model, backend: Model) -> str:
    if not (notice := backend.profile.get("deprecation")):
        return ""
    when = f" as of {notice.retirement_date}" if notice.retirement_date else ""
    instead = f", and recommends {notice.replacement}" if notice.replacement else ""
    return f"The provider of {model.name} retires it{when}{instead}."
