"""What must be remembered of single requests. It is kept in a temporary database, so that memory stays flat."""

import marshal
import sqlite3
from array import array
from bisect import bisect_left
from collections.abc import Container, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

_BATCH = 20_000
_TABLES = {
    # Requests from bots that have a Crawl-delay, packed: for each, its time and the number of its crawl.
    "paced": "(hour, requests)",
    # Any other lists of requests, packed.
    "kept": "(name, requests)",
    # Hashes of what Googlebot has fetched.
    "fetched": "(page INTEGER PRIMARY KEY)",
    # With --verify: requests from bots that can be verified, and hashes of the browsers seen at each address.
    "claims": "(bot, address)",
    "browsers": "(address, agent, PRIMARY KEY (address, agent)) WITHOUT ROWID",
}


class Ledger:
    def __init__(self) -> None:
        # With an empty name, SQLite makes a file that only this process can open, and removes it again.
        self._database = sqlite3.connect("")
        self._pending: dict[str, list[tuple[Any, ...]]] = {table: [] for table in _TABLES}
        for table, columns in _TABLES.items():
            self._database.execute(f"CREATE TABLE {table} {columns}")

    def add(self, table: str, *row: Any) -> None:
        pending = self._pending[table]
        pending.append(row)
        if len(pending) >= _BATCH:
            self._flush(table)

    def _flush(self, table: str) -> None:
        if pending := self._pending[table]:
            self._database.executemany(
                f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(pending[0]))})", pending
            )
            pending.clear()

    def add_paced(self, requests: list[tuple[float, int]]) -> None:
        """Each is a time and a crawl, which numbers a bot on one site."""
        ordered, start = sorted(requests, key=itemgetter(0)), 0
        while start < len(ordered):
            hour = ordered[start][0] // 3600
            end = bisect_left(ordered, (hour + 1) * 3600, key=itemgetter(0))
            packed, start = array("d", chain.from_iterable(ordered[start:end])).tobytes(), end
            self._database.execute("INSERT INTO paced VALUES (?, ?)", [hour, packed])

    def keep(self, name: object, requests: list[Any]) -> None:
        if requests:
            self._database.execute("INSERT INTO kept VALUES (?, ?)", [repr(name), marshal.dumps(requests)])

    def kept(self, name: object) -> Iterator[Any]:
        for (packed,) in self._database.execute("SELECT requests FROM kept WHERE name = ?", [repr(name)]):
            yield from marshal.loads(packed)

    def gaps(self, crawls: Container[float]) -> Iterator[tuple[int, float]]:
        """The seconds between each request of these crawls and the one before, in whatever order the logs came."""
        last: dict[float, float] = {}
        rows = self._database.execute("SELECT hour, requests FROM paced ORDER BY hour")
        for _, of_one_hour in groupby(rows, key=lambda row: row[0]):
            numbers = array("d", b"".join(packed for _, packed in of_one_hour))
            for time, crawl in sorted(zip(numbers[::2], numbers[1::2], strict=True)):
                if crawl in last:
                    yield int(crawl), time - last[crawl]
                if crawl in crawls:
                    last[crawl] = time

    def was_fetched(self, site: object, target: str) -> bool:
        self._flush("fetched")
        return bool(self._database.execute("SELECT 1 FROM fetched WHERE page = ?", [hash((site, target))]).fetchone())

    def claims(self, most: int) -> list[tuple[str, str, int, int]]:
        """The busiest pairs of bot and address, each with its requests and the number of browsers at that address."""
        self._flush("claims")
        self._flush("browsers")
        browsers = "SELECT count(*) FROM browsers WHERE browsers.address = claims.address"
        query = f"SELECT bot, address, count(*), ({browsers}) FROM claims GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT ?"
        return self._database.execute(query, [most]).fetchall()

    def close(self) -> None:
        self._database.close()
