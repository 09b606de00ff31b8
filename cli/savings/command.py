"""`podfit savings`."""

import time
from functools import partial

from cli.savings.settings import SavingsSettings
from cli.shared.clusters import on_clusters
from cli.shared.flags import with_settings
from cli.shared.options import AllNamespaces, Namespace, ReportOutput


@with_settings("since", "month", "by", "prometheus_url", "prices", "context")
def savings(
    settings: list[SavingsSettings],
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: ReportOutput = "text",
) -> None:
    """With --since or --month it adds up what Prometheus has recorded, in all namespaces unless -n names one."""
    # Imported late, so that `--help` needs no numpy.
    from cli.savings.ledger import Question, read_ledger
    from cli.savings.ledger_output import print_ledgers
    from cli.savings.rate import read_rate
    from cli.savings.rate_output import print_rates

    common, file = settings[0], settings[0].price_file()
    if not (common.since or common.month or common.by):
        rates = on_clusters(settings, namespace, everywhere, partial(read_rate, file), reads_usage=False)
        print_rates(rates, common, output, by_namespace=everywhere)
        rates.raise_if_failed()
        return
    only = "" if everywhere else namespace
    by = common.by or ("workload" if only else "namespace")
    question = Question(common.period(int(time.time())), common.zone, by, only)
    read = partial(read_ledger, question, file, {})
    ledgers = on_clusters(settings, namespace, not only, read, reads_usage=False)
    print_ledgers(ledgers, question, common, output)
    ledgers.raise_if_failed()
