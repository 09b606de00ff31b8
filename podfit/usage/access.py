"""How podfit proves to Prometheus who it is. Files are read for each request, because secrets rotate."""

import ssl
from base64 import b64encode
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from podfit.errors import PodfitError
from podfit.usage.answer import Unreachable
from podfit.usage.options import PrometheusOptions

if TYPE_CHECKING:
    from podfit.usage.sigv4 import Signer

# That of Mimir and Cortex, and that of Thanos.
_TENANT_HEADERS = ("X-Scope-OrgID", "THANOS-TENANT")


class AuthHeaders(NamedTuple):
    headers: dict[str, str]
    secrets: tuple[str, ...]
    """What no message may show, though a server quotes it."""

    def __repr__(self) -> str:
        return "AuthHeaders(...)"


class Access:
    def __init__(self, options: PrometheusOptions) -> None:
        """Raises PodfitError for options that cannot work."""
        if bool(options.username) != bool(options.password_file):
            raise PodfitError("--prometheus-username and --prometheus-password-file need each other")
        if options.key_file and not options.cert_file:
            raise PodfitError("--prometheus-key-file needs --prometheus-cert-file")
        ways = options.bearer_token or options.bearer_token_file, options.username, options.sigv4_region
        if sum(map(bool, ways)) > 1:
            raise PodfitError("give only one of a bearer token, --prometheus-username and --prometheus-sigv4-region")
        if options.sigv4_region and not find_spec("botocore"):
            raise PodfitError("--prometheus-sigv4-region needs botocore; install podfit with its extra `aws`")
        self._options = options
        self._signer: Signer | None = None
        self._unsigned()
        self.tls()

    def auth_headers(self, url: str, body: bytes) -> AuthHeaders:
        unsigned = self._unsigned()
        if not self._options.sigv4_region:
            return unsigned
        # Imported late, so that only those who sign load botocore.
        from podfit.usage.sigv4 import Signer

        signer = self._signer = self._signer or Signer(self._options.sigv4_region)
        headers = signer.signed(url, body, unsigned.headers)
        return AuthHeaders(headers, (headers["Authorization"], headers.get("X-Amz-Security-Token", "")))

    def refused(self) -> None:
        """botocore renews a role's credentials by itself, but reads a file of keys only once."""
        self._signer = None

    def tls(self) -> ssl.SSLContext:
        options = self._options
        files = {"ca": options.ca_file, "cert": options.cert_file, "key": options.key_file}
        contents = tuple(_read(f"{name}-file", path) for name, path in files.items() if path)
        return _context(options.ca_file, options.cert_file, options.key_file, hash(contents))

    def _unsigned(self) -> AuthHeaders:
        options = self._options
        headers = {"User-Agent": "podfit", "Content-Type": "application/x-www-form-urlencoded"}
        if options.tenant:
            headers |= dict.fromkeys(_TENANT_HEADERS, _one_line("--prometheus-tenant", options.tenant))
        if options.password_file:
            password = _read("password-file", options.password_file).rstrip(b"\r\n")
            pair = b64encode(b"%b:%b" % (options.username.encode(), password)).decode()
            return AuthHeaders(headers | {"Authorization": f"Basic {pair}"}, (pair, password.decode(errors="replace")))
        path = options.bearer_token_file
        token = _read("bearer-token-file", path).decode(errors="replace") if path else options.bearer_token
        if token := _one_line("the Prometheus bearer token", token.strip()):
            headers["Authorization"] = f"Bearer {token}"
        return AuthHeaders(headers, (token,))


def _read(flag: str, path: Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Unreachable(f"--prometheus-{flag}: cannot load {path}: {error.strerror}") from error


def _one_line(what: str, text: str) -> str:
    # http.client would refuse such a header too, but its message quotes the value.
    if not (text.isascii() and text.isprintable()):
        raise Unreachable(f"{what} must be one line of ASCII")
    return text


@lru_cache(maxsize=4)
def _context(ca_file: Path | None, cert_file: Path | None, key_file: Path | None, _contents: int) -> ssl.SSLContext:
    """Loading the system's authorities takes longer than most queries."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise Unreachable(f"--prometheus-ca-file: cannot load {ca_file}: {error}") from error
    try:
        if cert_file:
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise Unreachable(f"--prometheus-cert-file: cannot load {cert_file} with its key: {error}") from error
    return context
