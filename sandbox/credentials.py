"""Throw-away certificates, tokens and kubeconfigs for one sandbox."""

import secrets
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from podfit.local.process import LOOPBACK
from podfit.yaml_writer import as_yaml

# All have every right. They differ in name so that the audit log tells their writes apart.
USERS = ("admin", "podfit", "node", "controller-manager", "scheduler")


class Credentials:
    """`cert_file` and `key_file` suit any server on loopback; `ca_file` verifies them."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.ca_file = directory / "ca.crt"
        self.cert_file = directory / "server.crt"
        self.key_file = directory / "server.key"
        self.service_account_key_file = directory / "service-account.key"
        self.token_file = directory / "tokens.csv"
        self.tokens = {user: secrets.token_hex(16) for user in USERS}

        lines = (f"{token},{user},{user},system:masters\n" for user, token in self.tokens.items())
        self.token_file.write_text("".join(lines))
        _write_key(self.service_account_key_file, _new_key())
        self._write_certificates()

    def kubeconfig(self, server: str, token: str) -> Path:
        cluster = {"server": server, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        path = self._directory / f"kubeconfig-{secrets.token_hex(4)}"
        path.touch(mode=0o600)
        path.write_text(as_yaml(config))
        return path

    def _write_certificates(self) -> None:
        ca_key, key = _new_key(), _new_key()
        signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        authority = (
            _certificate("podfit sandbox CA", ca_key, ca_key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        names = [x509.IPAddress(ip_address(LOOPBACK)), x509.DNSName("localhost")]
        server = (
            _certificate("localhost", key, ca_key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        )
        for path, builder in ((self.ca_file, authority), (self.cert_file, server)):
            path.write_bytes(builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
        _write_key(self.key_file, key)


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _write_key(path: Path, key: ec.EllipticCurvePrivateKey) -> None:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    path.write_bytes(key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()))


def _certificate(
    subject: str, key: ec.EllipticCurvePrivateKey, ca_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, subject)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "podfit sandbox CA")]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
    )
