"""Runs a kubeconfig's exec plugin once, and reads the credential that it prints.

The package's ExecProvider has no time limit, holds back the prompts of a sign-in, and ignores provideClusterInfo.
"""

import asyncio
import base64
import os
import signal
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import orjson
import yaml
from pydantic import AwareDatetime, Field, ValidationError

from podfit.api.base import ApiModel, Json
from podfit.kube.errors import AccessError, PluginFailed
from podfit.kube.kubeconfig import first_document

UNATTENDED_SECONDS = 30
# At a terminal, someone may be signing in with a browser.
_ATTENDED_SECONDS = 300
_V1, _V1_BETA = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
_EXTENSION = "client.authentication.k8s.io/exec"
_CLUSTER_INFO = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")


class _Variable(ApiModel):
    name: str = ""
    value: str | None = None


class _Exec(ApiModel):
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[_Variable, ...] = ()
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class Issued(ApiModel):
    token: str | None = Field(None, repr=False)
    client_certificate_data: str | None = None
    client_key_data: str | None = Field(None, repr=False)
    expiration_timestamp: AwareDatetime | None = None


class _Answer(ApiModel):
    api_version: str
    status: Issued


class ExecPlugin:
    def __init__(self, raw: Json, cluster: Json) -> None:
        try:
            config = _Exec.model_validate({key: value for key, value in raw.items() if value is not None})
        except ValidationError as error:
            raise AccessError(f"the kubeconfig's exec.{error.errors()[0]['loc'][0]} is wrong", "mend it") from None
        self._config, self._cluster = config, cluster
        self._title = f"the exec plugin {config.command}"
        mode = config.interactive_mode or ("IfAvailable" if config.api_version == _V1_BETA else "")
        if not config.command:
            raise AccessError("the kubeconfig's exec plugin has no command", "set exec.command")
        if config.api_version not in (_V1, _V1_BETA):
            fix = f"update the plugin, and have it write the kubeconfig again with {_V1_BETA} or v1"
            raise AccessError(f"{self._title} has the apiVersion {config.api_version!r}", fix)
        if mode not in ("Never", "IfAvailable", "Always"):
            raise AccessError(f"{self._title} has no valid interactiveMode", "set it to Never, IfAvailable or Always")
        self._interactive = mode != "Never" and os.isatty(0)
        if mode == "Always" and not self._interactive:
            fix = "run podfit at a terminal, or use a login that needs none"
            raise AccessError(f"{self._title} has interactiveMode Always, but standard input is no terminal", fix)

    async def run(self, authority: bytes) -> Issued:
        """No message quotes its arguments or its output, which may hold secrets."""
        output = await self._output(authority)
        try:
            # The AWS CLI prints YAML if its profile says so.
            answer = _Answer.model_validate(first_document(output))
        except (yaml.YAMLError, ValueError):
            raise self._failed("printed no ExecCredential") from None
        issued = answer.status
        if answer.api_version != self._config.api_version:
            problem = f"{self._title} does not answer with the apiVersion {self._config.api_version}"
            raise AccessError(problem, "update the plugin, and have it write the kubeconfig again")
        has_certificate = bool(issued.client_certificate_data)
        if has_certificate != bool(issued.client_key_data) or not (issued.token or has_certificate):
            raise self._failed("gave neither a token, nor a certificate with its key")
        return issued

    async def _output(self, authority: bytes) -> bytes:
        config, attended = self._config, self._interactive or os.isatty(2)
        variables = {each.name: each.value or "" for each in config.env}
        try:
            process = await asyncio.create_subprocess_exec(
                config.command,
                *config.args,
                env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": orjson.dumps(self._info(authority)).decode()},
                stdin=None if self._interactive else DEVNULL,
                stdout=PIPE,
                # So that its children can be ended with it. That would cost it the terminal.
                start_new_session=not attended,
            )
        except (OSError, ValueError) as error:
            fix = " ".join(config.install_hint.split()) or "install it, and put it on PATH"
            cause = error.strerror if isinstance(error, OSError) else "its args or env are malformed"
            raise AccessError(f"cannot run {self._title}: {cause}", fix) from None
        seconds = _ATTENDED_SECONDS if attended else UNATTENDED_SECONDS
        try:
            async with asyncio.timeout(seconds):
                output, _ = await process.communicate()
        except (TimeoutError, asyncio.CancelledError) as error:
            with suppress(ProcessLookupError, TimeoutError):
                (os.kill if attended else os.killpg)(process.pid, signal.SIGKILL)
                await asyncio.wait_for(process.wait(), 1)
            if isinstance(error, TimeoutError):
                raise self._failed(f"did not answer in {seconds:g} s") from None
            raise
        if process.returncode:
            raise self._failed(f"ended with status {process.returncode}")
        return output

    def _info(self, authority: bytes) -> Json:
        cluster = self._cluster
        spec: Json = {"interactive": self._interactive}
        if self._config.provide_cluster_info:
            told = {key: cluster.get(key) for key in _CLUSTER_INFO}
            told["certificate-authority-data"] = base64.b64encode(authority).decode()
            extensions = (each for each in cluster.get("extensions", ()) if each.get("name") == _EXTENSION)
            config = next((each.get("extension") for each in extensions), None)
            spec["cluster"] = {key: value for key, value in told.items() if value} | {"config": config}
        return {"kind": "ExecCredential", "apiVersion": self._config.api_version, "spec": spec}

    def _failed(self, how: str) -> PluginFailed:
        return PluginFailed(f"{self._title} {how}", "see its own messages, and sign in until `kubectl version` works")
