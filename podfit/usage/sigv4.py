"""Signs requests for Amazon Managed Service for Prometheus."""

import logging
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.session import Session

from podfit.usage.answer import Unreachable

# Its debug lines hold the session token.
logging.getLogger("botocore").setLevel(logging.INFO)


class Signer:
    def __init__(self, region: str) -> None:
        self._region = region
        self._credentials: Any = None

    def signed(self, url: str, body: bytes, headers: dict[str, str]) -> dict[str, str]:
        request = AWSRequest("POST", url, headers, body)
        try:
            credentials = self._credentials = self._credentials or Session().get_credentials()
            if credentials is None:
                raise NoCredentialsError
            SigV4Auth(credentials.get_frozen_credentials(), "aps", self._region).add_auth(request)
        except (BotoCoreError, ClientError, OSError) as error:
            raise Unreachable(f"--prometheus-sigv4-region: no AWS credentials: {error}") from error
        return dict(request.headers)
