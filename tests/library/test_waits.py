"""Waits share their connections, and outlast what happens around them. The tests write each status."""

import asyncio
import gc
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import spark_kueue
from e2e.sandbox.manifests import application
from e2e.sandbox.tenant import APPLICATION, Tenant
from e2e.sandbox.waiting import PATIENCE, until
from spark_kueue.kube.kubeconfig import connections
from spark_kueue.library.connection import MOST_REQUESTS

NAMES = [f"pi-{number}" for number in range(20)]


def end(tenant, name, **status):
    tenant.api.patch(APPLICATION, name, {"status": {"phase": "Succeeded"} | status}, "status")


@pytest.fixture
def sockets(monkeypatch):
    """Every socket that the library opens."""
    opened, new_socket = [], connections.new_socket
    monkeypatch.setattr(
        connections, "new_socket", lambda where: opened.append(new_socket(where)) or opened[-1]
    )
    return opened


@pytest.fixture
def ending_once_awaited(own_tenant, caplog):
    """Lets each job succeed once a wait has logged that it has not."""
    caplog.set_level(logging.INFO, "spark_kueue")
    with ThreadPoolExecutor(1) as thread:
        handler = logging.Handler()
        handler.emit = lambda record: thread.submit(end, own_tenant, record.args[0])
        logging.getLogger("spark_kueue").addHandler(handler)
        yield
        logging.getLogger("spark_kueue").removeHandler(handler)


def in_a_loop(content):
    with spark_kueue.Client(kubeconfig_content=content) as client:
        return [job.wait(PATIENCE) for job in [client.submit(application(name)) for name in NAMES]]


def in_threads(content):
    with spark_kueue.Client(kubeconfig_content=content) as client, ThreadPoolExecutor(len(NAMES)) as threads:
        return list(threads.map(lambda name: client.submit(application(name)).wait(PATIENCE), NAMES))


def in_tasks(content):
    client = spark_kueue.AsyncClient(kubeconfig_content=content)

    async def run(name):
        return await (await client.submit(application(name))).wait(PATIENCE)

    async def run_all():
        return await asyncio.gather(*map(run, NAMES))

    return asyncio.run(run_all())


@pytest.mark.parametrize("form", [in_a_loop, in_threads, in_tasks])
def test_many_jobs_need_few_connections(own_tenant, sockets, ending_once_awaited, form):
    results = form(own_tenant.api.login.kubeconfig(own_tenant.name))
    assert [(each.name, each.phase) for each in results] == [(name, "Succeeded") for name in NAMES]
    assert len(sockets) <= MOST_REQUESTS + 2  # The watch of the first job, and that of the namespace.
    until(lambda: all(each.fileno() == -1 for each in sockets), "the sockets to close")


async def test_closing_leaves_no_socket_open_not_even_that_of_an_ended_watch(own_tenant, sockets):
    async with spark_kueue.AsyncClient(
        kubeconfig_content=own_tenant.api.login.kubeconfig(own_tenant.name)
    ) as client:
        states = (await client.submit(application("pi"))).watch()
        await anext(states)
        for phase in ("Admitted", "Running"):  # The second can only come through the watch.
            end(own_tenant, "pi", phase=phase)
            assert (await anext(states)).phase == phase
        await states.aclose()
    assert {each.fileno() for each in sockets} == {-1}


def test_a_dropped_client_closes_its_connections(own_tenant, sockets):
    spark_kueue.Client(kubeconfig_content=own_tenant.api.login.kubeconfig(own_tenant.name)).list()
    gc.collect()
    assert sockets
    until(lambda: all(each.fileno() == -1 for each in sockets), "the sockets to close")


async def test_the_blocking_client_works_inside_an_event_loop(own_client, ending_once_awaited):
    assert own_client.submit(application("pi")).wait(PATIENCE).phase == "Succeeded"


def test_a_job_that_was_deleted_after_its_end_still_has_its_result(own_client, own_tenant):
    ended, unfinished, given_up = (own_client.submit(application(name)) for name in NAMES[:3])
    end(own_tenant, ended.name)
    end(own_tenant, given_up.name, phase="Suspended", reason="DeactivatedDueToAdmissionCheck")
    for job in (ended, unfinished):
        own_tenant.api.delete(APPLICATION, job.name)
        own_client.submit(application(job.name))
    assert ended.wait(PATIENCE).succeeded
    for _ in range(2):
        with pytest.raises(spark_kueue.JobDeletedError):
            unfinished.wait(0)
    result = given_up.wait(PATIENCE)
    assert result.phase == "Suspended" and "DeactivatedDueToAdmissionCheck" in result.cause


def test_closing_ends_the_waits_of_other_threads_and_the_client_can_be_used_again(own_client, own_tenant):
    job = own_client.submit(application("pi"))
    states = job.watch()
    assert next(states).phase == "New"
    end(own_tenant, "pi", phase="Running")
    assert next(states).phase == "Running"
    threading.Thread(target=own_client.close).start()
    with pytest.raises(spark_kueue.ClientError, match="closed"):
        next(states)
    assert job.refresh().phase == "Running"


def test_waits_outlast_an_outage(new_plane, caplog):
    plane = new_plane(kueue=None, simulated_node=False)
    with Tenant(plane) as tenant, ThreadPoolExecutor(2) as threads:
        client = spark_kueue.Client(kubeconfig_content=tenant.api.login.kubeconfig(tenant.name))
        early, late = (client.submit(application(name)) for name in ("early", "late"))
        waits = [threads.submit(early.wait, 3 * PATIENCE)]
        plane.stop_api_server()
        until(lambda: "trying again" in caplog.text, "a warning")
        with pytest.raises(spark_kueue.ClusterError) as raised:
            late.refresh()
        assert (raised.value.code, raised.value.transient) == (None, True)
        waits.append(threads.submit(late.wait, 3 * PATIENCE))
        plane.start_api_server()
        for job in (early, late):
            end(tenant, job.name)
        assert [each.result().phase for each in waits] == ["Succeeded"] * 2


PROGRAM = f"""
import asyncio, logging, os, signal, sys, threading, spark_kueue

client = spark_kueue.Client()
job = client.submit({application("pi")})

# Ctrl-C, as soon as the wait has begun.
handler, log = logging.Handler(), logging.getLogger("spark_kueue")
handler.emit = lambda _: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
log.setLevel("INFO"), log.addHandler(handler)
try:
    job.wait()
except KeyboardInterrupt:
    log.removeHandler(handler)
    print("interrupted", job.refresh().phase, flush=True)

if (child := os.fork()) == 0:
    print("child", job.refresh().phase)
    sys.exit()
print("parent", os.waitpid(child, 0)[1], job.refresh().phase)

unclosed = spark_kueue.AsyncClient()
print("async", *(asyncio.run(unclosed.get("pi")).name for _ in range(2)))

def after_the_main_thread():
    threading.main_thread().join()
    print("late", client.submit("local:///a.py", name="late", image="spark").name)

half_read = job.watch()
next(half_read)
threading.Thread(target=job.wait, daemon=True).start()
threading.Thread(target=after_the_main_thread).start()
"""


def test_ctrl_c_a_fork_and_the_exit_leave_no_warning_and_no_hang(own_tenant, python):
    expected = ["interrupted New", "child New", "parent 0 New", "async pi pi", "late late"]
    assert python(own_tenant, PROGRAM).splitlines() == expected
