"""Feeds log files to a tally, and says what kept any of their lines from being judged."""

import gc
from collections import Counter
from collections.abc import Callable

from ..wording import counted
from .files import blocks_of, sizes_of
from .format_string import LineFormat
from .layouts import Parser
from .privacy import unreadable_line_to_show
from .tally import LONGEST_PATH, Tally

UNREADABLE_SHOWN = 5
_NO_USER_AGENT = (
    "no User-Agent, so bots cannot be told from people. The default logs of uvicorn, Granian, uWSGI and Daphne have "
    "none: use your proxy's log in the combined format, or Policy(on_visit=log_visit). Traefik needs "
    "--accesslog.fields.headers.names.User-Agent=keep, and Cloudflare the field ClientRequestUserAgent."
)
_USE_FORMAT = (
    "For a layout of your own, give the string from the server's configuration, as in "
    '--format \'$remote_addr [$time_local] "$request" $status $body_bytes_sent "$http_user_agent"\'.'
)


class Reading:
    def __init__(self, tally: Tally, line_format: LineFormat | None) -> None:
        self.unreadable = 0
        self.examples: list[str] = []
        self._tally, self._format = tally, line_format
        self.damage: list[str] = []
        self._seen = Counter[str]()
        self._read_without_user_agent = 0

    def read(self, names: list[str], on_progress: Callable[[int, int], object]) -> None:
        # Millions of tuples are made and dropped. Looking for cycles among them would take a tenth of the time.
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000)
        try:
            self._read(names, on_progress)
        finally:
            gc.set_threshold(*thresholds)

    def _read(self, names: list[str], on_progress: Callable[[int, int], object]) -> None:
        tally, sizes, done = self._tally, sizes_of(names), 0
        total = sum(sizes.values())
        for name, size in sizes.items():
            parser, requests_before, empty_before = Parser(self._format), tally.requests, tally.empty_user_agents
            for text in blocks_of(name, self.damage.append, lambda position: on_progress(done + position, total)):  # noqa: B023
                entries, unreadable = parser.read(text)
                tally.add(entries)
                self.unreadable += len(unreadable)
                for line in unreadable[: UNREADABLE_SHOWN - len(self.examples)]:
                    self.examples.append(unreadable_line_to_show(line.strip()[:300])[:LONGEST_PATH])
            done += size
            self._seen += parser.seen
            # Traefik's log looks whole without the header. Only a file in which no line has it gives that away.
            if tally.empty_user_agents - empty_before == tally.requests - requests_before:
                self._read_without_user_agent += tally.requests - requests_before

    @property
    def has_judged(self) -> bool:
        return self._tally.requests > self._read_without_user_agent

    @property
    def has_signers(self) -> bool:
        return bool(self._seen["signers"])

    @property
    def has_people(self) -> bool:
        return self._seen["visits"] < self._tally.requests + self._tally.outside_period or not self._seen["visits"]

    def warnings(self) -> list[str]:
        tally, found = self._tally, list(self.damage)
        if without := self._seen["without User-Agent"] + self._read_without_user_agent:
            found.append(f"{counted(without, 'line')} {'has' if without == 1 else 'have'} {_NO_USER_AGENT}")
        # A few damaged lines are in every log.
        if (unknown := self.unreadable - self._seen["without User-Agent"]) > tally.requests / 100:
            remedy = "Compare them with the string that --format was given." if self._format else _USE_FORMAT
            found.append(
                f"{unknown:,} of {counted(tally.requests + self.unreadable, 'line')} could not be read. {remedy}"
            )
        if tally.of_other_hosts:
            found.append(f"Other hosts had {counted(tally.of_other_hosts, 'request')}, which the report leaves out.")
        if tally.without_host:
            found.append(
                f"The app has a policy for each host, and the log names none in {counted(tally.without_host, 'line')}. "
                "Give --host, or log the host. Until then their figures are by the policy for '*', "
                "and their bots get no advice."
            )
        if self._seen["visits"]:
            found.append(
                "People are not in the lines of log_visit, so they show neither bots' share of traffic nor a swarm."
            )
        if tally.requests and (strays := tally.timeline.span()[2]):
            found.append(f"The charts leave out {counted(strays, 'line')} with a date far from all the others.")
        if not self.has_judged:
            is_outside = tally.outside_period and not tally.requests
            cause = "no request is in that period" if is_outside else "no line gives a request with its User-Agent"
            found.append(f"Nothing could be judged: {cause}.")
        return found
