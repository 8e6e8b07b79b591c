"""Connects to Google's Gemini API."""

from typing import TYPE_CHECKING

from evidence_board.events import Model
from worker.llm.providers.base import Provider

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Connection


class Google(Provider):
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")

    def connect(self, name: str, key: str, base_url: str | None) -> "Connection":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        from worker.llm.providers.http import http_for

        url, http = http_for(base_url)
        return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=url, http_client=http))

    def settings(self, model: Model, run: str) -> dict[str, object]:
        return {"cache": True, "max_retries": 0}
