"""Range queries against Prometheus's HTTP API. It blocks, which a plugin's thread allows."""

import http.client
import time
import urllib.request
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode, urlsplit

from podfit.errors import PodfitError
from podfit.usage.access import Access
from podfit.usage.answer import Answer, QueryFailed, Reply, Unreachable, read_answer
from podfit.usage.options import PrometheusOptions
from podfit.usage.queries import empty_query

TIMEOUT_SECONDS = 30
RANGE_PATH = "/api/v1/query_range"
_POINTS_PER_QUERY, _FEWEST_POINTS_PER_QUERY = 1100, 8
_MOST_POINTS = 20_000
# Whatever the query is, these would be the answer.
_REFUSALS = (*range(300, 400), 401, 403, 404, 405, 407, 429)
_OVER_A_LIMIT = (400, 422)
# After each 429 that names no time.
_PAUSES = (1, 2, 4)
_LONGEST_WAIT_SECONDS = 60


class PrometheusClient:
    """Threads may share one, and then share what it has learnt of the server's limits."""

    def __init__(self, options: PrometheusOptions, timeout: int | None = None) -> None:
        parts = urlsplit(options.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
            raise PodfitError("--prometheus-url must look like http://prometheus.monitoring:9090")
        if "@" in parts.netloc:
            raise PodfitError("--prometheus-url must hold no credentials; use --prometheus-password-file")
        if options.step.total_seconds() < 1 or not 1 <= options.history / options.step <= _MOST_POINTS:
            raise PodfitError(
                f"--prometheus-step must be at least 1s, and --prometheus-history 1 to {_MOST_POINTS} steps"
            )
        self.options, self._access = options, Access(options)
        self.step = int(options.step.total_seconds())
        self.reach = int(options.history / options.step) * self.step
        """How far back usage counts."""
        self.name = self._url = options.url.rstrip("/")
        self._timeout = timeout or TIMEOUT_SECONDS
        self._quiet_until = 0.0
        self._points: dict[int, int] = {}
        """By step, how many the server allows in a query."""

    def query_range(self, query: str, start: int, end: int, step: int) -> Answer:
        """Raises QueryFailed only if Prometheus would answer another query, and otherwise Unreachable."""
        parts = []
        while start <= end:
            points = min(self._points.get(step, _POINTS_PER_QUERY), (end - start) // step + 1)
            try:
                parts.append(self.ask(query, start, points, step))
                start += points * step
            except QueryFailed:
                if (allowed := self._points_allowed(start, points, step)) == points:
                    raise
                self._points[step] = allowed
        return Answer([each for part in parts for each in part.series], max((p.warning for p in parts), default=""))

    def _points_allowed(self, start: int, points: int, step: int) -> int:
        """Each product words its errors differently, so a query that selects nothing tells what was at fault.

        If it passes, that was the query. If it passes over less time, that was the range. Otherwise it is the server.
        """
        while True:
            try:
                self.ask(empty_query(self.options.selector, step), start, points, step)
                return points
            except QueryFailed as error:
                points //= 2
                if error.status not in _OVER_A_LIMIT or points < min(_FEWEST_POINTS_PER_QUERY, 3600 / step):
                    raise Unreachable(str(error), error.status) from error

    def ask(self, query: str, start: int, points: int, step: int) -> Answer:
        """One request, with no search for the cause of a failure."""
        form = {"query": query, "start": start, "end": start + (points - 1) * step, "step": step}
        reply = self._send_in_turn(urlencode(form))
        if reply.status in (401, 403):
            self._access.refused()
        if reply.status != 200:
            family = Unreachable if reply.status in _REFUSALS else QueryFailed
            raise family(f"Prometheus at {self.name} answered {reply.status}: {reply.cause()}", reply.status)
        try:
            answer = read_answer(reply.content)
        except ValueError as error:
            raise QueryFailed(f"{self.name} does not answer like Prometheus", reply.status) from error
        return answer._replace(warning=reply.fit_to_show(answer.warning))

    def _send_in_turn(self, form: str) -> Reply:
        """Nothing is sent before the time that a 429 has named."""
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        for pause in (*_PAUSES, 0):
            if self._quiet_until > deadline:
                raise Unreachable(f"Prometheus at {self.name} answered 429, and asks for a long pause", 429)
            time.sleep(max(self._quiet_until - time.monotonic(), 0))
            reply = self._send(form)
            if reply.status != 429:
                break
            self._quiet_until = max(self._quiet_until, time.monotonic() + reply.pause(time.time(), pause))
        return reply

    def _send(self, form: str) -> Reply:
        url, body = self._url + RANGE_PATH, form.encode()
        headers, secrets = self._access.auth_headers(url, body)
        opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=self._access.tls()), _NoRedirects)
        try:
            try:
                response = opener.open(urllib.request.Request(url, body, headers), timeout=self._timeout)
            except HTTPError as refusal:
                response = refusal
            with response:
                return Reply(response.status, response.read(), response.headers.get("Retry-After", ""), secrets)
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, TimeoutError):
                raise QueryFailed(f"Prometheus at {self.name} gave no answer within {self._timeout} s") from error
            # urllib wraps only what goes wrong before the query has been sent.
            family, cause = (Unreachable, error.reason) if isinstance(error, URLError) else (QueryFailed, error)
            raise family(f"cannot reach Prometheus at {self.name}: {cause}") from error


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would lose the query and hand the token to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
