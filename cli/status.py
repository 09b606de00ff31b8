"""`podfit status`."""

from cli.shared.flags import with_settings
from cli.shared.live_cluster import plan_live
from cli.shared.names import title_of
from cli.shared.options import AllNamespaces, Name, Namespace, Output, PlanSettings
from cli.shared.output import counted, print_json, print_list, print_notes, table
from cli.shared.plan_output import status_json, total_cells
from cli.shared.vpa_plan import Totals, VpaPlan, grand_totals


@with_settings("context")
def status(
    settings: PlanSettings,
    name: Name = "",
    namespace: Namespace = "",
    everywhere: AllNamespaces = False,
    output: Output = "text",
) -> None:
    plans, notes = plan_live(settings, name, namespace, everywhere)
    if output == "json":
        print_json(status_json(plans, notes))
        return
    if plans:
        print_status(plans, with_namespace=everywhere)
    print_notes(notes)


def print_status(plans: list[VpaPlan], *, with_namespace: bool) -> None:
    rows = [
        [each.vpa.namespace, each.vpa.key, each.vpa.mode_name, *total_cells(Totals.of(each.own_pods)), each.state[0]]
        for each in plans
    ]
    header = ["NAMESPACE", "NAME", "MODE", "ON TARGET", "CPU", "MEMORY", "STATE"]
    total = ["TOTAL", "", ""] if with_namespace else ["", "TOTAL", ""]
    rows.append([*total, *total_cells(grand_totals(plans)), ""])
    table(header, rows, first_column=with_namespace)
    held = [
        f"{title_of(found.vpa) if with_namespace else found.vpa.key}, {counted(pods, 'pod')}: {reason}: {detail}"
        for found in plans
        for reason, pods, detail in found.eviction_holds
    ]
    print_list("Evictions and restarts that are held:", held)
