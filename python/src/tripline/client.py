"""What a pipeline asks of the daemon."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TypeVar
from urllib.parse import quote

from tripline._http import Http
from tripline.errors import Breach, NoVerdict, Refused, TriplineError, Unknown
from tripline.model import Contract, Gate, Json, describe_failures

#: A number is in seconds.
Duration = timedelta | float
Answer = TypeVar("Answer")

WAIT = timedelta(minutes=10)
_AT_ONCE = 10

_log = logging.getLogger("tripline")


def seconds(length: Duration) -> float:
    value = length.total_seconds() if isinstance(length, timedelta) else length
    if not 0 <= value <= 24 * 3600:
        raise Refused(f"A length of time must be from nothing to a day, and {length} is not.")
    return value


def _path(contract: str, *rest: str) -> str:
    return "/".join(["/contracts", *(quote(part, safe="") for part in (contract, *rest))])


def _each(ids: Sequence[str], ask: Callable[[str], Answer]) -> list[Answer]:
    """Asks for every one, even if some fail."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        futures = [pool.submit(ask, each) for each in ids]
        for future in futures:
            future.exception()
        return [future.result() for future in futures]
    finally:
        # An interrupt does not wait for the daemon.
        pool.shutdown(wait=False, cancel_futures=True)


def _countdown(wait: Duration) -> Callable[[], float]:
    deadline = time.monotonic() + seconds(wait)
    return lambda: max(0.0, deadline - time.monotonic())


def _read_run(json: Json) -> tuple[Contract, bool]:
    return Contract.read(json), json["finished"] is True


class Client:
    """The daemon at `url`, by default `TRIPLINE_URL`, called with `token`, by default `TRIPLINE_TOKEN`.

    The methods take the ids of contracts or the names of tables, and a `tag` or an `owner` in their place or to narrow
    them. `timeout` limits each request, on top of any `wait` for checks.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, timeout: Duration = 60) -> None:
        self.http = Http(
            url or os.environ.get("TRIPLINE_URL") or "http://127.0.0.1:8470",
            os.environ.get("TRIPLINE_TOKEN", "") if token is None else token,
            seconds(timeout),
        )

    def status(self, *names: str, tag: str | None = None, owner: str | None = None) -> list[Contract]:
        """The contracts as they stand, or all of them if none is named. It runs no check."""
        views = self._select(names, tag, owner) if names or tag or owner else self._list()
        return _each([view["id"] for view in views], self._contract)

    def gate(
        self,
        *names: str,
        tag: str | None = None,
        owner: str | None = None,
        upstream: bool = False,
        max_age: Duration = 0,
        wait: Duration = WAIT,
    ) -> list[Gate]:
        """Checks the data as it is now, unless its verdict is no older than `max_age`. Returns only if all are open."""
        left = _countdown(wait)
        query = {"upstream": str(upstream).lower(), "maxAge": f"{round(seconds(max_age) * 1000)}ms"}
        gates = _each(
            self._ids(names, tag, owner, for_gate=True),
            lambda each: self.http.call("POST", _path(each, "gate"), Gate.read, query=query, wait=left()),
        )
        closed = [gate for gate in gates if gate.gate != "open"]
        if not closed:
            return gates
        lines = [line for gate in closed for line in (gate.reason, *self._causes(gate), f"  {gate.link}")]
        error = Breach if any(gate.gate == "shut" for gate in closed) else NoVerdict
        raise error("\n".join(lines), [gate.contract for gate in closed])

    def check(
        self, *names: str, tag: str | None = None, owner: str | None = None, wait: Duration = WAIT
    ) -> list[Contract]:
        """Runs every check now. Returns only if they pass or warn."""
        left = _countdown(wait)
        ids = self._ids(names, tag, owner)
        return self._judge(_each(ids, lambda each: self.http.call("POST", _path(each, "runs"), _read_run, wait=left())))

    @contextmanager
    def load(
        self,
        *names: str,
        tag: str | None = None,
        owner: str | None = None,
        appends: bool = False,
        lease: Duration = timedelta(minutes=5),
        wait: Duration = WAIT,
    ) -> Iterator[None]:
        """Puts off the checks while the block runs, and then does as `check`.

        If the block raises, the load ends as failed. The load is renewed meanwhile, so `lease` is only how long it
        outlives a killed process. Say `appends` if it leaves old rows, so that it ends no hold from upstream.
        """
        name = f"python {uuid.uuid4().hex[:8]}"
        ids = self.start_load(*names, tag=tag, owner=owner, name=name, lasts=lease)
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(seconds(lease) / 5):
                try:
                    self._declare(ids, name, lease)
                except TriplineError as error:
                    _log.warning("The load could not be renewed. %s", error)

        renewer = threading.Thread(target=renew, name="tripline load", daemon=True)
        renewer.start()
        try:
            try:
                yield
            finally:
                ended.set()
                # A renewal that arrived after the end would begin the load anew.
                renewer.join()
        except BaseException:
            self._abandon_quietly(ids, name)
            raise
        self._judge(self._end(ids, name, appends, wait))

    def start_load(
        self,
        *names: str,
        tag: str | None = None,
        owner: str | None = None,
        name: str,
        lasts: Duration = timedelta(hours=1),
    ) -> list[str]:
        """Begins or renews a load that another process may end. Returns the ids of its contracts."""
        views = self._live(names, tag, owner)
        ids = [view["id"] for view in views]
        try:
            self._declare(ids, name, lasts)
        except BaseException:
            # A load that was only to be renewed is still under way.
            self._abandon_quietly([view["id"] for view in views if not _has_load(view, name)], name)
            raise
        return ids

    def end_load(
        self,
        *names: str,
        tag: str | None = None,
        owner: str | None = None,
        name: str,
        appends: bool = False,
        wait: Duration = WAIT,
    ) -> list[Contract]:
        """Ends a load that went well, and then does as `check`."""
        return self._judge(self._end(self._ids(names, tag, owner), name, appends, wait))

    def abandon_load(self, *names: str, tag: str | None = None, owner: str | None = None, name: str) -> list[str]:
        """Ends a load as failed wherever it is still under way, and waits for no check. Returns those contracts."""
        views = self._select(names, tag, owner)
        ids = [view["id"] for view in views if _has_load(view, name)]
        self._end(ids, name, True, 0)
        return ids

    def link(self, contract: str) -> str | None:
        """The contract's page in the console, if the daemon says."""
        with suppress(TriplineError):
            return self.http.call("GET", _path(contract, "gate"), Gate.read).link
        return None

    def _contract(self, contract: str) -> Contract:
        return self.http.call("GET", _path(contract), Contract.read)

    def _declare(self, ids: Sequence[str], name: str, lasts: Duration) -> None:
        body = {"for": f"{round(seconds(lasts) * 1000)}ms"}
        _each(ids, lambda each: self.http.call("PUT", _path(each, "loads", name), Contract.read, body=body))

    def _end(self, ids: Sequence[str], name: str, failed: bool, wait: Duration) -> list[tuple[Contract, bool]]:
        left = _countdown(wait)
        query = {"failed": str(failed).lower()}
        return _each(
            ids, lambda each: self.http.call("DELETE", _path(each, "loads", name), _read_run, query=query, wait=left())
        )

    def _abandon_quietly(self, ids: Sequence[str], name: str) -> None:
        """Another error is on its way to the caller, and this one must not hide it."""
        try:
            self._end(ids, name, True, 0)
        except TriplineError as error:
            _log.warning("The load could not be ended, and will expire. %s", error)

    def _judge(self, runs: list[tuple[Contract, bool]]) -> list[Contract]:
        lines: list[str] = []
        breached: list[str] = []
        unjudged: list[str] = []
        for contract, finished in runs:
            statuses = {result.status for result in contract.results}
            if not finished:
                why = (
                    f"other loads are under way ({', '.join(contract.loads)})" if contract.loads else "its run is late"
                )
                lines.append(f"There is no verdict on {contract.id}: {why}.")
                unjudged.append(contract.id)
            elif "fail" in statuses:
                lines += [f"{contract.id} is breached.", *describe_failures(contract.id, contract.results)]
                breached.append(contract.id)
            elif "error" in statuses or not statuses & {"pass", "warn"}:
                lines += [f"There is no verdict on {contract.id}.", *describe_failures(contract.id, contract.results)]
                unjudged.append(contract.id)
            else:
                continue
            if link := self.link(contract.id):
                lines.append(f"  {link}")
        if lines:
            raise (Breach if breached else NoVerdict)("\n".join(lines), breached + unjudged)
        return [contract for contract, _ in runs]

    def _causes(self, gate: Gate) -> list[str]:
        """The failures behind a gate, and behind the holds among them, as far as the token may see them."""
        ids = list(gate.blocked_by or [gate.contract])
        lines = []
        for each in ids:
            with suppress(TriplineError):
                contract = self._contract(each)
                lines += describe_failures(each, contract.results)
                ids += {hold.contract for hold in contract.holds if hold.contract}.difference(ids)
        return lines

    def _ids(self, names: Sequence[str], tag: str | None, owner: str | None, for_gate: bool = False) -> list[str]:
        return [view["id"] for view in self._live(names, tag, owner, for_gate)]

    def _live(self, names: Sequence[str], tag: str | None, owner: str | None, for_gate: bool = False) -> list[Json]:
        """A contract that is not run counts only where it is named, or has a say in a gate."""
        views = [
            view
            for view in self._select(names, tag, owner)
            if view["nextRunAt"] or view["id"] in names or (for_gate and _has_a_say(view))
        ]
        if not views:
            raise Refused("No contract that matches has a check that can run.")
        return views

    def _select(self, names: Sequence[str], tag: str | None, owner: str | None) -> list[Json]:
        if not all(isinstance(name, str) and name for name in names) or not (names or tag or owner):
            raise Refused("Give contracts or tables, each as a text, or in their place a tag or an owner.")
        found = [view for some in _each(names, self._named) for view in some] if names else self._list(tag, owner)
        matching = {
            view["id"]: view
            for view in found
            if (not tag or tag in view["tags"]) and (not owner or owner in view["owners"])
        }
        if not matching:
            raise Refused("No contract matches.")
        return list(matching.values())

    def _named(self, name: str) -> list[Json]:
        """An id comes before a table's name."""
        with suppress(Unknown):
            return [self.http.call("GET", _path(name), _read_view)]
        if covering := self._list(table=name):
            return covering
        raise Unknown(f'There is no contract with the id "{name}", and none on a table of that name.')

    def _list(self, tag: str | None = None, owner: str | None = None, table: str | None = None) -> list[Json]:
        views: list[Json] = []
        query = {"tag": tag or None, "owner": owner or None, "table": table, "limit": "1000"}
        while True:
            page, query["cursor"] = self.http.call("GET", "/contracts", _read_page, query=query)
            views += page
            if query["cursor"] is None:
                return views


def _has_a_say(view: Json) -> bool:
    """One that is retired or gone has none, unless it still blocks."""
    return bool(view["access"] == "blocked" or (view["status"] != "retired" and view["file"] is not None))


def _has_load(view: Json, name: str) -> bool:
    return any(load["name"] == name for load in view["loads"])


def _read_view(json: Json) -> Json:
    return {key: json[key] for key in ("id", "status", "file", "tags", "owners", "access", "loads", "nextRunAt")}


def _read_page(json: Json) -> tuple[list[Json], str | None]:
    return [_read_view(view) for view in json["contracts"]], json["next"]
