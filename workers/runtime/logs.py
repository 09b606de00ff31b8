"""Log lines: JSON for collectors, text for people."""

import logging
import sys
from datetime import UTC, datetime

import orjson
from opentelemetry import trace
from temporalio import activity, workflow


def configure_logs(level: str, style: str) -> None:
    handler = logging.StreamHandler()
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%X") if as_text else _Json())
    # Libraries stay at warnings even when podfit is verbose: their debug lines can hold credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("asyncio").addFilter(is_worth_logging)
    for name in ("podfit", "activities", "workers", "cli", "sandbox"):
        logging.getLogger(name).setLevel(level.upper())
    workflow.logger.workflow_info_on_message = False
    activity.logger.activity_info_on_message = False


def is_worth_logging(record: logging.LogRecord) -> bool:
    """uvloop calls it fatal when its own late read meets a TLS connection that was closed, as on the way out."""
    error = record.exc_info[1] if record.exc_info else None
    closed = isinstance(error, RuntimeError) and str(error).endswith("the handler is closed")
    return not (closed and record.getMessage().startswith("Fatal error on SSL protocol"))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        workflow_id = getattr(record, "workflow_id", None) or getattr(record, "temporal_workflow", {}).get(
            "workflow_id"
        )
        if not workflow_id and activity.in_activity():
            workflow_id = activity.info().workflow_id
        if workflow_id:
            line |= {"object": workflow_id.partition("/")[2], "workflow_id": workflow_id}
        if (span := trace.get_current_span().get_span_context()).is_valid:
            line |= {"trace_id": trace.format_trace_id(span.trace_id), "span_id": trace.format_span_id(span.span_id)}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()
