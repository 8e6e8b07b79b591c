"""Says what a provider of models is. The rest of Waggle knows each one only through this class."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from evidence_board.events import Model

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Connection


class Provider(ABC):
    """Describes one provider of models. To add a provider, subclass this and list it in `registry.py`."""

    key_variables: ClassVar[tuple[str, ...]]
    """The key is read from the first of these environment variables that is set."""
    takes_cache_points: ClassVar[bool] = False
    """A request may mark the end of the part that the provider should look for in its cache."""
    has_a_login: ClassVar[bool] = False
    """Without a key, the provider's library finds the user's login itself."""
    may_be_local: ClassVar[bool] = False
    """A server at a base URL may be a local one, which can be asked for its context size."""
    price_list: ClassVar[str] = ""
    """The provider's name in genai-prices, if that differs from its name in `registry.py`."""

    @abstractmethod
    def connect(self, name: str, key: str, base_url: str | None) -> "Connection":
        """Return pydantic-ai's model of this name.

        Import the provider's library in here, since that takes about a second. Turn its own retries off, since they
        would send requests that no grant covers.
        """

    def settings(self, model: Model, run: str) -> dict[str, object]:
        """Return the settings of pydantic-ai that go with every request of the run."""
        return {"cache": True}

    def lacks(self, model: Model) -> str:
        """Return what this machine lacks, besides a key, and how to get it. It must be quick."""
        return ""

    def login_errors(self) -> tuple[type[Exception], ...]:
        """Return the library's errors for a login that is missing or has expired, which pydantic-ai passes on."""
        return ()

    def optional_fields(self, model: Model) -> tuple[str, ...]:
        """Return the fields of a request that `fields` can leave out, if the server refuses them."""
        return ()

    def fields(self, model: Model, room: int, refused: frozenset[str]) -> dict[str, object]:
        """Return the settings that limit a reply to `room` tokens, and leave the `refused` fields out."""
        return {"max_tokens": room}
