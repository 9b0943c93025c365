"""Every benchmark by name, with its full size and what it needs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from e2e.bench.arena import Arena, Figures, Setup
from e2e.bench.cases import (
    command_line,
    contention,
    crowd,
    elastic,
    failures,
    footprint,
    growth,
    library,
    page,
    real_spark,
    schedules,
    spark_connect,
    throughput,
)
from e2e.bench.cases.local_script import local_script
from e2e.bench.cases.real_spark import RealSparkCase
from e2e.bench.contenders import Ability
from e2e.sandbox.tenant import QUEUE


@dataclass(frozen=True)
class Case:
    summary: str  # N stands for the size.
    size: int
    measure: Callable[[Arena, int], Awaitable[Figures]]
    setup: Setup
    needs: Ability = Ability.NONE
    # Builds a state that the measurement leaves as it is, so repeats and like cases share it.
    prepare: Callable[[Arena, int], Awaitable[None]] | None = None
    # Has an arena to itself in every run, since clearing up would cost more than starting afresh.
    alone: bool = False


PLAIN, QUEUED = Setup(), Setup(kueue=True)
WITH_EXECUTORS = Setup(kueue=True, simulated_node=True)
FULL_QUEUE = Setup(kueue=True, simulated_node=True, leader_election=True, new_etcd=True)
SCHEDULED = Setup(kueue=True, simulated_node=True, scheduler=True)
KUEUE, WHOLE_API = Ability.KUEUE, Ability.WHOLE_API
BOTH = KUEUE | WHOLE_API
EVERY_KIND, FURTHER_KINDS = Setup(every_kind=True), Ability.FURTHER_KINDS

# Neighbours with one setup share an arena.
CASES: dict[str, Case | RealSparkCase] = {
    "burst": Case("N applications at once", 1000, throughput.burst, PLAIN),
    "calm": Case("N applications, two a second", 60, throughput.calm, PLAIN),
    "delete": Case("N running applications are deleted", 1000, throughput.delete, PLAIN),
    "large-spec": Case(
        "N conf keys and large templates, against a quarter", 500, growth.large_spec, PLAIN, WHOLE_API
    ),
    "cli": Case("--help and render, N times each", 5, command_line.start_up, PLAIN, Ability.COMMAND_LINE),
    "local-script": Case(
        "from Enter to a created driver, N times", 5, local_script, PLAIN, Ability.COMMAND_LINE
    ),
    "queued-burst": Case("burst, through Kueue", 1000, partial(throughput.burst, queue=QUEUE), QUEUED, KUEUE),
    "queued-calm": Case("calm, through Kueue", 60, partial(throughput.calm, queue=QUEUE), QUEUED, KUEUE),
    "finish-in-burst": Case(
        "jobs end during N submissions", 2000, throughput.finish_in_burst, QUEUED, KUEUE, alone=True
    ),
    "fail-at-once": Case("N running applications fail at once", 1000, failures.fail_at_once, SCHEDULED, BOTH),
    "flood": Case("jobs start while another namespace submits N", 2000, throughput.flood, PLAIN, alone=True),
    "kubeflow": Case(
        "a burst of N of Kubeflow's API, against one of Apache's",
        1000,
        throughput.both_apis,
        EVERY_KIND,
        FURTHER_KINDS,
        alone=True,
    ),
    "kubeflow-paced": Case(
        "the same, with 20 ms between two submissions",
        1000,
        partial(throughput.both_apis, gap=0.02),
        EVERY_KIND,
        FURTHER_KINDS,
        alone=True,
    ),
    "schedules": Case(
        "N schedules wait, and then fire in one minute",
        1000,
        schedules.fire_at_once,
        replace(EVERY_KIND, kueue=True),  # Without Kueue, an idle operator keeps looking for its CRDs.
        FURTHER_KINDS,
        alone=True,
    ),
    "clusters": Case(
        "N clusters, against a quarter", 200, growth.clusters, Setup(simulated_node=True), WHOLE_API
    ),
    "scale-up": Case(
        "N applications at once, which add 20 executors each",
        100,
        growth.scale_up,
        Setup(simulated_node=True),
        WHOLE_API,
        alone=True,
    ),
    **{
        f"library-{form}": Case(
            f"one process submits and awaits N jobs, {how}",
            1000,
            partial(library.many_jobs, form=form),
            Setup(simulated_node=True),
            WHOLE_API,
            alone=True,
        )
        for form, how in {"loop": "in a loop", "threads": "in N threads", "async": "in N tasks"}.items()
    },
    "executors-burst": Case(
        "queued-burst, with two executors each", 300, throughput.burst_with_executors, WITH_EXECUTORS, BOTH
    ),
    "ungate": Case(
        "an elastic job adds N executors, one at a time", 40, elastic.ungate, WITH_EXECUTORS, BOTH
    ),
    "jump": Case(
        "an elastic job adds N executors, against N bare Workloads", 500, elastic.jump, WITH_EXECUTORS, BOTH
    ),
    "executors": Case(
        "one application of N executors, against a tenth",
        2000,
        growth.executors,
        WITH_EXECUTORS,
        BOTH,
        alone=True,
    ),
    "mix": Case("N bursty jobs, elastic and with their maximum reserved", 12, elastic.mix, SCHEDULED, BOTH),
    "share": Case(
        "two equal jobs each want all N executors of a queue", 40, contention.share, SCHEDULED, BOTH
    ),
    "short-job": Case(
        "a job of N short tasks arrives beside one that has all N executors",
        40,
        contention.short_job,
        SCHEDULED,
        BOTH,
    ),
    "preempt": Case("a higher priority takes half of N executors", 40, contention.preempt, SCHEDULED, BOTH),
    "spark-preempted": RealSparkCase(
        "real Spark loses N of 3 executors in a reduce stage (needs root)", 2, real_spark.lose_executors
    ),
    "spark-idle": RealSparkCase(
        "real Spark idles after a shuffle, for at most N seconds (needs root)",
        330,
        real_spark.idle_after_shuffle,
    ),
    "spark-connect": RealSparkCase(
        "a Spark Connect server starts, and N MiB are forwarded (needs root)",
        256,
        spark_connect.connect_and_forward,
        BOTH | FURTHER_KINDS,  # Release 0.1.0 takes no local files.
    ),
    "scaling": Case("a burst of N, against a tenth", 10_000, throughput.scaling, PLAIN, alone=True),
    "unrelated": Case(
        "N foreign pods, and large ConfigMaps", 50_000, footprint.unrelated, PLAIN, WHOLE_API, alone=True
    ),
    "crowd": Case(
        "the commands' answers where N jobs hold or await quota",
        10_000,
        crowd.answer,
        WITH_EXECUTORS,
        Ability.ALL,
        crowd.fill,
    ),
    "crowd-page": Case(
        "the web page's loads and updates in the state of crowd, in Chromium",
        10_000,
        page.load_and_update,
        WITH_EXECUTORS,
        Ability.ALL,
        crowd.fill,
    ),
    "steady": Case(
        "N applications wait and N/10 run with 2N executors",
        10_000,
        footprint.steady,
        FULL_QUEUE,
        BOTH,
        footprint.fill_queue,
    ),
    "restart": Case(
        "a restart in the state of steady", 10_000, footprint.restart, FULL_QUEUE, BOTH, footprint.fill_queue
    ),
    "restart-old-etcd": Case(
        "restart, where the API server has to read each list from etcd",
        10_000,
        footprint.restart,
        replace(FULL_QUEUE, new_etcd=False),
        BOTH,
        footprint.fill_queue,
    ),
}
