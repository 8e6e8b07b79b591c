"""Connects to Amazon Bedrock's Converse API."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from evidence_board.events import Model
from worker.llm.providers.base import Provider

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Connection


class Bedrock(Provider):
    key_variables = ("AWS_BEARER_TOKEN_BEDROCK",)
    has_a_login = True
    price_list = "aws"

    def lacks(self, model: Model) -> str:
        return "" if find_spec("boto3") else "boto3; install Waggle with its extra, as in pip install '.[bedrock]'"

    def login_errors(self) -> tuple[type[Exception], ...]:
        from botocore.exceptions import NoCredentialsError, PartialCredentialsError

        return NoCredentialsError, PartialCredentialsError

    def connect(self, name: str, key: str, base_url: str | None) -> "Connection":
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models.bedrock import BedrockConverseModel
        from pydantic_ai.providers.bedrock import BedrockProvider

        region = os.environ.get("AWS_REGION")  # boto3 reads only AWS_DEFAULT_REGION, and the user's profile.
        try:
            provider = BedrockProvider(api_key=key, base_url=base_url, region_name=region, aws_read_timeout=3600)
        except UserError:
            raise UserError("it has no region; set AWS_REGION") from None
        # The provider takes no setting for botocore's retries.
        provider.client.meta.events.unregister("needs-retry.bedrock-runtime", unique_id="retry-config-bedrock-runtime")
        return BedrockConverseModel(name, provider=provider)
