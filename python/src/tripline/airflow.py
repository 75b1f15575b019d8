"""A sensor and operators for Airflow 3.

Each talks to the daemon of the connection `conn_id`, or without one to that of `TRIPLINE_URL` and `TRIPLINE_TOKEN`.
A breach or a refusal fails the task at once. Only a missing verdict, such as from a daemon that is down, is retried.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from airflow.sdk import BaseHook, BaseOperator, BaseSensorOperator, Context, TaskGroup
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSensorTimeout
from airflow.sdk.log import mask_secret

from tripline._publish import publish
from tripline.client import WAIT, Client, Duration
from tripline.errors import Breach, NoVerdict, Refused
from tripline.model import Json

__all__ = [
    "TriplineCheckOperator",
    "TriplineGateOperator",
    "TriplineGateSensor",
    "TriplineLoadAbandonOperator",
    "TriplineLoadEndOperator",
    "TriplineLoadStartOperator",
    "TriplinePublishOperator",
    "connect",
    "tripline_load",
]

#: The ids of contracts, or the names of tables.
Names = str | Sequence[str]


def connect(conn_id: str | None = None) -> Client:
    """A connection's host is the daemon's address, and its password is the token."""
    if conn_id is None:
        url, token = None, os.environ.get("TRIPLINE_TOKEN", "")
    else:
        connection = BaseHook.get_connection(conn_id)
        url, token = connection.host, connection.password or ""
        if not url:
            raise Refused(f"The connection {conn_id} has no host.")
        if "://" not in url:
            # An HTTP connection keeps its scheme in the field `schema`. One that was given as a URI has it as its type.
            given = [each for each in (connection.schema, connection.conn_type) if each in ("http", "https")]
            url = f"{given[0] if given else 'https'}://{url}"
        if connection.port:
            scheme, _, rest = url.partition("://")
            host, slash, path = rest.partition("/")
            url = f"{scheme}://{host.removesuffix(f':{connection.port}')}:{connection.port}{slash}{path}"
    if token:
        mask_secret(token)
    return Client(url, token)


@contextmanager
def _as_airflow_errors() -> Iterator[None]:
    try:
        yield
    except (Breach, Refused) as error:
        raise AirflowFailException(str(error)) from None
    except NoVerdict as error:
        raise AirflowException(str(error)) from None


class _OnContracts(BaseOperator):
    template_fields: Sequence[str] = ("contracts", "tag", "contract_owner")

    # `owner` is taken: every task has one.
    def __init__(
        self,
        *,
        contracts: Names = (),
        tag: str | None = None,
        contract_owner: str | None = None,
        conn_id: str | None = None,
        wait: Duration = WAIT,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.contracts = contracts
        self.tag = tag
        self.contract_owner = contract_owner
        self.conn_id = conn_id
        self.wait = wait

    @property
    def _names(self) -> Sequence[str]:
        return [self.contracts] if isinstance(self.contracts, str) else self.contracts


class _OnGates(_OnContracts):
    def __init__(self, *, upstream: bool = False, max_age: Duration = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.upstream = upstream
        self.max_age = max_age

    def _ask(self) -> None:
        for gate in connect(self.conn_id).gate(
            *self._names,
            tag=self.tag,
            owner=self.contract_owner,
            upstream=self.upstream,
            max_age=self.max_age,
            wait=self.wait,
        ):
            self.log.info("%s", gate.reason)


class TriplineGateOperator(_OnGates):
    """Checks the data as it is now, and fails unless it may be read."""

    def execute(self, context: Context) -> None:
        with _as_airflow_errors():
            self._ask()


class TriplineGateSensor(_OnGates, BaseSensorOperator):
    """Waits until the data may be read, by default for an hour, and holds no worker meanwhile."""

    def __init__(self, *, mode: str = "reschedule", timeout: Duration = timedelta(hours=1), **kwargs: Any) -> None:
        super().__init__(mode=mode, timeout=timeout, **kwargs)
        self._why = ""

    def poke(self, context: Context) -> bool:
        with _as_airflow_errors():
            try:
                self._ask()
            except (Breach, NoVerdict) as error:
                self._why = str(error)
                self.log.info("%s", self._why)
                return False
        return True

    def execute(self, context: Context) -> None:
        try:
            BaseSensorOperator.execute(self, context)
        except AirflowSensorTimeout:
            raise AirflowSensorTimeout(f"The gate did not open in time.\n{self._why}") from None


class TriplineCheckOperator(_OnContracts):
    """Runs every check now, and fails unless they pass or warn."""

    def execute(self, context: Context) -> None:
        with _as_airflow_errors():
            checked = connect(self.conn_id).check(*self._names, tag=self.tag, owner=self.contract_owner, wait=self.wait)
        self.log.info("Passed: %s.", ", ".join(contract.id for contract in checked))


class _OnLoad(_OnContracts):
    """The tasks of one load have the same `load`."""

    def __init__(self, *, load: str = "load", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.load = load

    def _name(self, context: Context) -> str:
        """Runs of a DAG may overlap, and so may the members of a mapped group."""
        task = context["ti"]
        identity = repr((task.dag_id, task.run_id, task.map_index, self.load))
        return f"airflow {task.dag_id[:60]} {hashlib.sha256(identity.encode()).hexdigest()[:8]}"


class TriplineLoadStartOperator(_OnLoad):
    """Puts off the checks until the load ends, or `lasts` is over."""

    def __init__(self, *, lasts: Duration = timedelta(hours=1), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.lasts = lasts

    def execute(self, context: Context) -> None:
        with _as_airflow_errors():
            ids = connect(self.conn_id).start_load(
                *self._names, tag=self.tag, owner=self.contract_owner, name=self._name(context), lasts=self.lasts
            )
        self.log.info("Loading: %s.", ", ".join(ids))


class TriplineLoadEndOperator(_OnLoad):
    """Ends a load that went well, and fails unless its checks pass or warn."""

    def __init__(self, *, appends: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.appends = appends

    def execute(self, context: Context) -> None:
        with _as_airflow_errors():
            checked = connect(self.conn_id).end_load(
                *self._names,
                tag=self.tag,
                owner=self.contract_owner,
                name=self._name(context),
                appends=self.appends,
                wait=self.wait,
            )
        self.log.info("Passed: %s.", ", ".join(contract.id for contract in checked))


class TriplineLoadAbandonOperator(_OnLoad):
    """Ends a load as failed, if it is still under way."""

    def execute(self, context: Context) -> None:
        with _as_airflow_errors():
            ids = connect(self.conn_id).abandon_load(
                *self._names, tag=self.tag, owner=self.contract_owner, name=self._name(context)
            )
        if ids:
            self.log.warning("The load has ended as failed on: %s.", ", ".join(ids))


@contextmanager
def tripline_load(
    group_id: str,
    *,
    contracts: Names = (),
    tag: str | None = None,
    contract_owner: str | None = None,
    conn_id: str | None = None,
    lasts: Duration = timedelta(hours=1),
    appends: bool = False,
    wait: Duration = WAIT,
) -> Iterator[TaskGroup]:
    """A task group whose tasks are one load. What follows the group runs only if the load has passed its checks.

    The check is an ordinary task, because a teardown's failure would stop neither the tasks after it nor the run.
    """
    with TaskGroup(group_id=group_id) as group:
        yield group
        work = list(group.iter_tasks())
        if not work:
            raise ValueError(f"The load {group_id} has no tasks.")
        roots = list(group.get_roots())
        shared: dict[str, Any] = {
            "contracts": contracts,
            "tag": tag,
            "contract_owner": contract_owner,
            "conn_id": conn_id,
            "load": group.group_id,
        }
        start = TriplineLoadStartOperator(task_id="tripline_start", lasts=lasts, **shared)
        end = TriplineLoadEndOperator(
            task_id="tripline_end", appends=appends, wait=wait, trigger_rule="none_failed_min_one_success", **shared
        )
        abandon = TriplineLoadAbandonOperator(task_id="tripline_abandon", **shared)
        start.set_downstream(roots)
        # After every task, and not only the last: that one may hide a failure, or be given up while others still write.
        end.set_upstream(work)
        abandon.set_upstream([*work, end])
        abandon.as_teardown(setups=start)


class TriplinePublishOperator(BaseOperator):
    """Runs `tripline publish`, which must be installed on the worker. Give `staged` or `branch`.

    Keep passwords out of `source`, and in `env`. `options` are further arguments, such as `["--table", "orders"]`.
    """

    template_fields: Sequence[str] = ("file", "staged", "branch", "source", "options", "env")

    def __init__(
        self,
        *,
        file: str,
        staged: str | None = None,
        branch: str | None = None,
        replace: bool = False,
        source: str | None = None,
        options: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        conn_id: str | None = None,
        command: Names = "tripline",
        limit: Duration = timedelta(hours=1),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.file = file
        self.staged = staged
        self.branch = branch
        self.replace = replace
        self.source = source
        self.options = options
        self.env = env
        self.conn_id = conn_id
        self.command = command
        self.limit = limit

    def execute(self, context: Context) -> Json:
        named = {"--staged": self.staged, "--branch": self.branch, "--source": self.source}
        command = [
            *([self.command] if isinstance(self.command, str) else self.command),
            *("publish", os.path.abspath(self.file)),
            *(f"{option}={value}" for option, value in named.items() if value is not None),
            *(["--replace"] if self.replace else []),
            *self.options,
        ]
        with _as_airflow_errors():
            client = connect(self.conn_id) if self.conn_id or os.environ.get("TRIPLINE_URL") else None
            attempt = publish(command, client, self.env or {}, self.limit)
        self.log.info("The batch is %s. %s", attempt["outcome"], attempt["message"])
        if client and not attempt["reported"]:
            self.log.warning("The daemon could not be told of it.")
        return attempt
