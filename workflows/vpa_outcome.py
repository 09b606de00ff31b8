"""What a VPA's pass came to, and whether another has to follow."""

from dataclasses import replace

from temporalio import workflow

from workflows.sync import OK, Done, Outcome, Retry, Wait

with workflow.unsafe.imports_passed_through():
    from activities.interceptor import REFUSED
    from activities.vpa.payloads import BatchResult, Report
    from podfit.rules.model.plan import only, with_failures
    from podfit.rules.model.reasons import Obstacle, Reason

# A rollout with no deadline in sight waits for a signal, but not on one that may never come.
_LONGEST_WAIT_SECONDS = 4 * 3600
# Its status cannot be written while its target is, and the bridge signals when that has stopped.
_FLAPPING_RETRY_SECONDS = 30
_BLOCKING = (Reason.FORBIDDEN, Reason.REFUSED, Reason.RESTORE_REFUSED, Reason.POD_DISRUPTION_BUDGET)
_WORTH_RETRYING = frozenset(
    {
        Reason.CONFLICT,
        Reason.TERMINATED,
        Reason.SERVER_ERROR,
        Reason.RATE_LIMITED,
        Reason.POD_DISRUPTION_BUDGET,
    }
)


def summary_of(report: Report) -> str:
    plan = report.planned.plan
    plan = replace(plan, tally=with_failures(plan.tally, report.failures), trouble=_trouble_of(report))
    return report.failure or report.context.match.problem or plan.describe()


def what_next(report: Report, results: list[BatchResult], left_undone: str, *, flapping: bool) -> Outcome:
    """`left_undone` is a recommendation, a link, an event or a condition that failed for a passing cause."""
    found = _trouble_of(report)
    trouble = REFUSED if report.failure else str(found.reason) if found else OK
    outcome = replace(_next(report, results, left_undone), trouble=trouble)
    if flapping and isinstance(outcome, Retry) and not report.failures:
        return replace(outcome, at_least=_FLAPPING_RETRY_SECONDS)
    return outcome


def _trouble_of(report: Report) -> Obstacle | None:
    blocking = only(report.failures, _BLOCKING).items()
    return report.planned.plan.trouble or next((Obstacle(reason, count.example) for reason, count in blocking), None)


def _next(report: Report, results: list[BatchResult], left_undone: str) -> Outcome:
    plan, summary = report.planned.plan, summary_of(report)
    if _WORTH_RETRYING & report.failures.keys():
        at_least = max(result.retry_after for result in results)
        # Waiting for the rate limit while others are served is not failing.
        if report.done or report.failures.keys() == {Reason.RATE_LIMITED}:
            return Wait(summary, min(max(at_least, 0.25), _LONGEST_WAIT_SECONDS))
        retry = Retry(summary, min(at_least, _LONGEST_WAIT_SECONDS))
        # A budget can block for weeks, and the bridge signals when it changes.
        blocked = report.failures.keys() == {Reason.POD_DISRUPTION_BUDGET}
        return replace(retry, longest_backoff=_LONGEST_WAIT_SECONDS) if blocked else retry
    if report.planned.more and results and not report.failures:
        return Wait(summary, 0)
    if left_undone:
        return Retry(f"{summary}; {left_undone}")
    if plan.stay_open and not report.failure:
        seconds = plan.look_again_at - workflow.time() if plan.look_again_at else _LONGEST_WAIT_SECONDS
        return Wait(summary, min(max(seconds, 0.1), _LONGEST_WAIT_SECONDS))
    return Done(summary)
