import json
import sys
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.exceptions import AirflowException, AirflowFailException
from conftest import TOKEN, result

from tripline import Refused
from tripline.airflow import (
    TriplineCheckOperator,
    TriplineGateOperator,
    TriplineGateSensor,
    TriplinePublishOperator,
    connect,
    tripline_load,
)


def failure_of(task):
    with pytest.raises((AirflowException, AirflowFailException)) as caught:
        task.execute({})
    return ("final" if isinstance(caught.value, AirflowFailException) else "retried"), str(caught.value)


@pytest.mark.parametrize("operator", [TriplineGateOperator, TriplineCheckOperator])
def test_only_a_missing_verdict_is_retried(daemon, operator):
    task = operator(task_id="task", contracts="orders")
    task.execute({})
    daemon.add("orders", results=[result("fail", cause={"summary": "city = 'Oslo'"})])
    daemon.gates.update(orders="shut")
    how, message = failure_of(task)
    assert how == "final"
    assert message.endswith("3 rows are below 0. Cause: city = 'Oslo'\n  https://console/orders")
    assert failure_of(operator(task_id="typo", contracts="ordres"))[0] == "final"
    daemon.stop()
    assert failure_of(task)[0] == "retried"


def test_the_sensor_waits_for_a_shut_gate_and_for_a_daemon_that_is_down(daemon):
    sensor = TriplineGateSensor(task_id="gate", tag="sales")
    assert (sensor.mode, sensor.timeout, sensor.poke({})) == ("reschedule", 3600, True)
    daemon.gates.update(orders="shut")
    assert not sensor.poke({})
    daemon.stop()
    assert not sensor.poke({})


@pytest.mark.parametrize(
    ("fields", "url"),
    [
        ({"host": "a.example.com"}, "https://a.example.com"),
        ({"host": "https://a.example.com/base", "port": 8443}, "https://a.example.com:8443/base"),
        ({"host": "localhost", "conn_type": "http", "port": 8470}, "http://localhost:8470"),
        ({"host": "a.example.com", "conn_type": "http", "schema": "https"}, "https://a.example.com"),
    ],
)
def test_reads_a_connection(daemon, monkeypatch, fields, url):
    monkeypatch.setenv("AIRFLOW_CONN_MINE", json.dumps({"conn_type": "generic", "password": "its-token", **fields}))
    assert connect("mine").http.environment() == {"TRIPLINE_URL": url, "TRIPLINE_TOKEN": "its-token"}


def test_a_connection_is_refused_in_the_clear_and_borrows_no_token(daemon, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_MINE", "http://:its-token@a.example.com")
    with pytest.raises(Refused, match="in the clear"):
        connect("mine")
    monkeypatch.setenv("AIRFLOW_CONN_OTHER", "http://a.example.com")
    assert connect("other").http.environment()["TRIPLINE_TOKEN"] == ""


def test_a_load_surrounds_all_its_tasks_and_guards_what_follows(daemon):
    with DAG("night") as dag:
        with tripline_load("load", contracts="orders") as group:
            BaseOperator(task_id="a") >> BaseOperator(task_id="b")
        before, after = BaseOperator(task_id="before"), BaseOperator(task_id="after")
        before >> group >> after
    dag.validate()
    start, end, abandon = (dag.get_task(f"load.tripline_{name}") for name in ("start", "end", "abandon"))
    assert before.downstream_task_ids == {start.task_id}
    assert after.upstream_task_ids == {end.task_id}
    assert abandon.upstream_task_ids == {start.task_id, "load.a", "load.b", end.task_id}
    assert (start.is_setup, end.is_teardown, abandon.is_teardown) == (True, False, True)

    good, bad = ({"ti": SimpleNamespace(dag_id="night", run_id=run, map_index=-1)} for run in ("good", "bad"))
    start.execute(good)
    start.execute(bad)
    abandon.execute(bad)
    assert len(daemon.contracts["orders"]["loads"]) == 1
    end.execute(good)
    abandon.execute(good)
    assert [query["failed"] for _, query in daemon.sent("DELETE")] == ["true", "false"]


@pytest.mark.parametrize(
    ("script", "how", "message"),
    [
        ("import os, sys; sys.exit(os.environ['TRIPLINE_TOKEN'] + ' crashed')", "retried", "[token] crashed"),
        ("import sys; print('No such table.', file=sys.stderr); sys.exit(2)", "final", "No such table."),
        ("pass", "retried", "gave no outcome"),
        ("import time; time.sleep(60)", "retried", "did not end in time"),
    ],
)
def test_a_publish_without_an_outcome_fails(daemon, script, how, message):
    task = TriplinePublishOperator(
        task_id="publish",
        file="orders.yaml",
        staged="staging.orders",
        source="postgres://etl:hunter2@db/shop",
        command=[sys.executable, "-c", script],
        limit=0.1 if "sleep" in script else 60,
    )
    found, said = failure_of(task)
    assert found == how
    assert message in said
    assert TOKEN not in said
    assert "hunter2" not in said
