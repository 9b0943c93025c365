"""When the finalizer of a cleanup RoleBinding is added and removed, with a scripted API server."""

import asyncio

import pytest

from spark_kueue.controller.loop.caches import WatchSpec
from spark_kueue.controller.process.cleanup_bindings import FINALIZER, CleanupBindings
from spark_kueue.controller.runtime.store import Store
from spark_kueue.models import keys
from spark_kueue.models.kinds import WORKLOAD
from spark_kueue.models.settings import PREFIX, Settings
from tests.runtime.stand_ins import Puppet, error, page, pod, virtual


def start(watched="team"):
    """With an empty cache of Workloads."""
    api, settings = Puppet(), Settings.model_validate({f"{PREFIX}watchedNamespaces": watched})
    watch_specs = [WatchSpec(Store(WORKLOAD, dict), "job", required=False)]
    api.task = asyncio.create_task(CleanupBindings(api, watch_specs, lambda: settings).run())
    return api


HELD = pod("binding", 7, finalizers=["other", FINALIZER])


@pytest.mark.parametrize(
    "first",
    [page(8, pod("uncached", 8, finalizers=[keys.RESOURCE_IN_USE])), error(503)],
    ids=["one", "unknown"],
)
@pytest.mark.parametrize("then", [page(9), error(404)], ids=["none", "no Kueue"])
@virtual
async def test_the_finalizer_stays_until_a_live_list_shows_no_workload(first, then):
    api = start()
    for workloads in (first, then):
        (await api.next("GET")).reply(HELD)
        (await api.next("GET")).reply(workloads)
    patch = await api.next("PATCH")
    assert patch.body == {"metadata": {"finalizers": ["other"], "resourceVersion": "7"}}
    patch.reply({})
    assert await api.is_quiet(3600)


@pytest.mark.parametrize("code", [403, 404])
@virtual
async def test_an_idle_namespace_without_the_binding_costs_one_request(code):
    api = start()
    (await api.next("GET")).reply(error(code))
    assert await api.is_quiet(3600)


@virtual
async def test_an_operator_of_all_namespaces_looks_for_no_binding():
    assert await start("*").is_quiet(3600)
