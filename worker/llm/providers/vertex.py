"""Connects to Gemini and Claude on Google Cloud's Vertex AI, with the user's Application Default Credentials."""

import os
from typing import TYPE_CHECKING

from evidence_board.events import Model
from worker.llm.providers.base import Provider

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Connection


class Vertex(Provider):
    key_variables = ()
    has_a_login = True
    price_list = "google"

    def lacks(self, model: Model) -> str:
        return "" if os.environ.get("GOOGLE_CLOUD_PROJECT") else "a project; set GOOGLE_CLOUD_PROJECT"

    def login_errors(self) -> tuple[type[Exception], ...]:
        from google.auth.exceptions import RefreshError

        return (RefreshError,)

    def connect(self, name: str, key: str, base_url: str | None) -> "Connection":
        import google.auth
        from anthropic import AsyncAnthropicVertex
        from google.auth.exceptions import DefaultCredentialsError
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.google_cloud import GoogleCloudProvider

        from worker.llm.providers.http import http_for

        project, location = os.environ["GOOGLE_CLOUD_PROJECT"], os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        try:
            login, _ = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
        except DefaultCredentialsError as problem:
            raise UserError(f"it has no login; run `gcloud auth application-default login`. ({problem})") from None
        url, http = http_for(base_url)
        if name.startswith("claude"):
            client = AsyncAnthropicVertex(
                project_id=project, region=location, credentials=login, base_url=url, http_client=http, max_retries=0
            )
            return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))
        provider = GoogleCloudProvider(
            credentials=login, project=project, location=location, base_url=url, http_client=http
        )
        return GoogleModel(name, provider=provider)
