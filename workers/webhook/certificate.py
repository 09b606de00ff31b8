"""The serving certificate, which follows its files."""

import asyncio
import logging
import ssl
from pathlib import Path

from podfit.errors import PodfitError

_log = logging.getLogger(__name__)
_POLL_SECONDS = 1


class Certificate:
    def __init__(self, cert_file: Path, key_file: Path, min_version: ssl.TLSVersion) -> None:
        self._files = {"--tls-cert-file": cert_file, "--tls-private-key": key_file}
        self._min_version = min_version
        self._content = self._read()
        self._current = self.context = self._load()
        # Each handshake moves to the newest context, so a bad pair of files never touches one in use.
        self.context.sni_callback = lambda connection, *_: setattr(connection, "context", self._current)

    async def follow_files(self) -> None:
        reported = ""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if (content := self._read()) != self._content:
                    self._current, self._content, reported = self._load(), content, ""
                    _log.info("reloaded the certificate")
            except PodfitError as error:
                if str(error) != reported:
                    reported = str(error)
                    _log.warning("keeping the former certificate: %s", error)

    def _read(self) -> list[bytes]:
        content = []
        for flag, path in self._files.items():
            try:
                content.append(path.read_bytes())
            except OSError as error:
                raise PodfitError(f"{flag}: cannot read {path}: {error.strerror}") from error
        return content

    def _load(self) -> ssl.SSLContext:
        cert_file, key_file = self._files.values()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = self._min_version
        try:
            # Without a password, an encrypted key would make OpenSSL ask on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            cause = f"{cert_file} and {key_file} are not a PEM certificate and its unencrypted key"
            raise PodfitError(f"{' and '.join(self._files)}: {cause} ({error})") from error
        return context
