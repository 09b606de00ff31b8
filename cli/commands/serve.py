"""`podfit run`, `worker`, `bridge` and `recommender`. Each imports its own parts, and loads no other's."""

from cli.commands.flags import with_settings
from workers.runtime.settings import Settings
from workers.runtime.settings.recommender import RecommenderSettings


@with_settings("vpa_object_namespace", "dry_run", "prometheus_url", "context")
def run(settings: Settings) -> None:
    """Run the bridge, a worker and the recommender. Outside a cluster, with no Temporal configured, start one."""
    from workers.run import serve_all
    from workers.runtime.process import run_process

    run_process(settings, lambda process: serve_all(process, settings))


@with_settings("vpa_object_namespace", "dry_run", "context")
def worker(settings: Settings) -> None:
    """Run workflows and their activities. Start as many as you like."""
    from workers.runtime.process import run_process
    from workers.runtime.service import serve
    from workers.worker.role import WorkerRole

    run_process(settings, lambda process: serve(process, settings, [WorkerRole]))


@with_settings("vpa_object_namespace", "dry_run", "context")
def bridge(settings: Settings) -> None:
    """Watch the cluster, and signal a workflow when there is work."""
    from workers.bridge.role import BridgeRole
    from workers.runtime.process import run_process
    from workers.runtime.service import serve

    run_process(settings, lambda process: serve(process, settings, [BridgeRole]))


@with_settings("recommender_name", "prometheus_url", "dry_run", "context")
def recommender(settings: RecommenderSettings) -> None:
    """Recommend sizes from usage. Start as many as you like: one leads. It needs no Temporal."""
    from workers.recommender.service import serve
    from workers.runtime.process import run_process

    run_process(settings, lambda process: serve(process, settings))
