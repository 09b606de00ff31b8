"""Who podfit is to the API server, and what in the kubeconfig may surprise."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from cli.doctor.finding import Finding, ok, problem
from cli.doctor.setup import Setup
from podfit.api.base import Json
from podfit.errors import PodfitError
from podfit.kube.errors import AccessError, NotServed, Refused

_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_EXPIRY_NOTICE = timedelta(days=7)


def cannot_connect(error: PodfitError) -> Finding:
    if isinstance(error, AccessError):
        return problem(error.problem, error.fix)
    if "cannot impersonate" in str(error):
        return problem(str(error), "allow the verb `impersonate`, or remove `as` from the kubeconfig's user")
    if '"system:anonymous"' in str(error):
        return problem(str(error), "sign in: the kubeconfig's context names no user that has credentials")
    if "through the proxy" in str(error):
        return problem(str(error), "check proxy-url or HTTPS_PROXY, or add the API server to NO_PROXY")
    return problem(str(error), "check KUBECONFIG and --context: `kubectl version` must work too")


async def check_credentials(setup: Setup) -> list[Finding]:
    target, findings = setup.kube.target, []
    with suppress(Refused, NotServed):  # A gateway in front of the API server may not pass the question on.
        review = await setup.kube.request("POST", _WHO_AM_I, body={})
        origin = f"the context {target.context}" if target.context else "the pod's service account"
        verb = "impersonates" if "as" in target.user else "signs in as"
        findings.append(ok(f"{origin} {verb} {review['status']['userInfo']['username']}"))
    if target.ambiguous:
        message = f"the files in KUBECONFIG differ on the {' and the '.join(target.ambiguous)}, and the first wins"
        findings.append(problem(message, "give each a name of its own, or use --kubeconfig", fatal=False))
    if target.cluster.get("insecure-skip-tls-verify"):
        fix = "replace insecure-skip-tls-verify by certificate-authority"
        findings.append(problem("the API server's certificate is not verified", fix, fatal=False))
    if (expiry := _expiry(target.user)) and expiry < datetime.now(UTC) + _EXPIRY_NOTICE:
        message = f"the client certificate is valid only until {expiry:%Y-%m-%d %H:%M} UTC"
        findings.append(problem(message, "renew it", fatal=False))
    return findings


def _expiry(user: Json) -> datetime | None:
    with suppress(KeyError, OSError, ValueError):  # It has none.
        pem = user.get("client-certificate-data") or Path(user["client-certificate"]).read_bytes()
        return x509.load_pem_x509_certificate(pem).not_valid_after_utc
    return None
