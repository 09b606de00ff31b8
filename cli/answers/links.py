"""Where Temporal's UI shows a workflow."""

from urllib.parse import quote

from podfit.errors import PodfitError

_LOCAL_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_CLOUD_SUFFIXES = (".tmprl.cloud", ".api.temporal.io")
# The development server puts its UI this far above its own port, unless told otherwise.
_UI_PORT_OFFSET = 1000


def run_url(workflow_id: str, ui_url: str) -> str:
    """Empty if the UI's address is neither given nor evident. With no run id, the UI shows the latest run."""
    from workers.runtime.temporal import connect_config

    try:
        config = connect_config()
    except PodfitError:
        config = {}
    base = ui_url.rstrip("/") or _usual_ui(config.get("target_host") or "127.0.0.1:7233")
    namespace = quote(config.get("namespace") or "default", safe="")
    return base and f"{base}/namespaces/{namespace}/workflows/{quote(workflow_id, safe='')}"


def _usual_ui(address: str) -> str:
    host, _, port = address.rpartition(":")
    if host.endswith(_CLOUD_SUFFIXES):
        return "https://cloud.temporal.io"
    return f"http://{host}:{int(port) + _UI_PORT_OFFSET}" if host in _LOCAL_HOSTS and port.isdecimal() else ""
