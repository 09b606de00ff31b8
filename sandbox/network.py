"""The API server's way to a pod's address, which here leads to a port on loopback.

An Endpoints object may not name loopback, so the API server is told to dial through a tunnel, as it is in clusters
whose control plane has no route to the pods.
"""

import asyncio
import contextlib
from pathlib import Path
from typing import Self

import orjson

from podfit.api.kinds import POD, SERVICE, Kind
from podfit.kube.client import KubeClient
from podfit.local.process import LOOPBACK

_ENDPOINTS = Kind("", "v1", "endpoints", "Endpoints")


class PodNetwork:
    """An async context manager."""

    def __init__(self, directory: Path) -> None:
        self._socket, config = directory / "pods.sock", directory / "egress.json"
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self._socket)}}}
        head = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
        config.write_bytes(orjson.dumps(head | {"egressSelections": [{"name": "cluster", "connection": connection}]}))
        self.flag = f"--egress-selector-config-file={config}"
        self._ports: dict[str, int] = {}

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_unix_server(self._tunnel, self._socket)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()

    async def expose(
        self, kube: KubeClient, namespace: str, service: str, pod: str, port: int, local_port: int
    ) -> None:
        """Makes a Service whose one pod is, in truth, the server on `local_port`."""
        address = f"10.244.0.{len(self._ports) + 2}"
        self._ports[f"{address}:{port}"] = local_port
        await kube.patch(POD, namespace, pod, {"status": {"podIP": address, "podIPs": [{"ip": address}]}}, "status")
        metadata, ports = {"name": service}, [{"name": "http", "port": port}]
        await kube.create(SERVICE, namespace, {"metadata": metadata, "spec": {"ports": ports}})
        endpoint = {"ip": address, "targetRef": {"kind": POD.name, "namespace": namespace, "name": pod}}
        await kube.create(
            _ENDPOINTS, namespace, {"metadata": metadata, "subsets": [{"addresses": [endpoint], "ports": ports}]}
        )

    async def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """It leads nowhere but to loopback."""
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, KeyError, asyncio.CancelledError):
            target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            host, _, port = target.rpartition(":")
            far_reader, far_writer = await asyncio.open_connection(
                LOOPBACK, port if host == LOOPBACK else self._ports[target]
            )
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
