"""`podfit webhook`."""

from cli.commands.flags import with_settings
from workers.runtime.settings.webhook import WebhookSettings


@with_settings("port", "tls_cert_file", "tls_private_key", "dry_run")
def webhook(settings: WebhookSettings) -> None:
    """Size new pods and validate VPAs at admission."""
    # Imported late, so that the other commands start without the HTTP server.
    from workers.runtime.process import run_process
    from workers.webhook.service import serve

    run_process(settings, lambda process: serve(process, settings))
