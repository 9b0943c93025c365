"""The simulated cluster, and what users, administrators and accidents can do to it."""

from e2e.sandbox.kueue import API_VERSION
from e2e.sandbox.manifests import bare_workload, kueue_object, resource_groups
from spark_kueue.models import keys
from tests.simulation.collector import Collector
from tests.simulation.competition import Competition
from tests.simulation.invariants import Invariants
from tests.simulation.kubelet import Kubelet
from tests.simulation.kueue import Kueue
from tests.simulation.objects import (
    APPLICATION,
    CLUSTER,
    JOBS,
    KUBEFLOW,
    NAMESPACE,
    SCHEDULES,
    is_deleting,
    is_extra,
    is_gated,
    is_live,
    kind_of,
    name_of,
    owner_of,
    phase_of,
    role_of,
    state_of,
    uid_of,
)
from tests.simulation.process import Operator
from tests.simulation.runs import Runs
from tests.simulation.scheduler import FLAVOR, QUEUE
from tests.simulation.server import Server
from tests.simulation.spark import Spark
from tests.simulation.stateful_sets import StatefulSets
from tests.simulation.trace import Trace
from tests.simulation.usage import Accounts

_CLASS = "WorkloadPriorityClass"
QUOTA = 4  # The CPUs of the queue, unless a scenario changes them.


def queue_spec(cpus=QUOTA, *, preempts=True, strict=False):
    return {
        "resourceGroups": resource_groups({FLAVOR: {"cpu": cpus}}),
        "preemption": {"withinClusterQueue": "LowerPriority" if preempts else "Never"},
        "queueingStrategy": "StrictFIFO" if strict else "BestEffortFIFO",
    }


_SET_UP = (
    {"kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": {keys.NAMESPACE_NAME: NAMESPACE}}},
    kueue_object("ResourceFlavor", FLAVOR, nodeLabels={"example.com/pool": "spark"}),
    kueue_object("ClusterQueue", QUEUE, **queue_spec()),
    kueue_object("LocalQueue", QUEUE, clusterQueue=QUEUE),
)


class World:
    def __init__(self, clock, pace, faults, decide):
        self.server = server = Server(clock)
        for manifest in _SET_UP:
            server.create(manifest)
        self.set_up = [f"{manifest['kind']} {name_of(manifest)}" for manifest in _SET_UP]
        self.trace = Trace(clock, server)
        self.kubelet = Kubelet(clock, server, pace)
        self.invariants = Invariants(clock, server, self.kubelet)
        self.kueue = Kueue(clock, server, pace)
        # Nodes are added in the end, or a job that finds no room would be evicted for ever.
        self.kueue.on_readiness_timeout += [
            self.invariants.note_timeout,
            lambda _: self.kubelet.set_room(None),
        ]
        self.spark = Spark(clock, server, pace, self.kubelet)
        Collector(clock, server, pace)
        StatefulSets(clock, server, pace)
        self.operator = Operator(clock, server, pace, self.trace, faults, decide)
        self.competition = Competition(clock, server, self.invariants.lives, self.kueue, self.operator)
        self.runs = Runs(clock, server, self.kubelet, self.operator, self.invariants.lives)
        self.accounts = Accounts(clock, server, self.operator, self.invariants.lives)
        self.jobs = []
        for kind in JOBS:
            server.listeners[kind].append(self._note_job)
        self._clock, self._time_to_vacate = clock, pace.of("stopping")
        self.kueue.on_preemption.append(self._vacate_if_preempted)

    def _note_job(self, change):
        if change.old is None:
            self.jobs.append(Job(self, change.new))

    def _vacate_if_preempted(self, _, victim):
        self._clock.call_later(self._time_to_vacate(), self.vacate, name_of(victim))

    def set_queue(self, cpus, **policies):
        self.server.patch("ClusterQueue", QUEUE, {"spec": queue_spec(cpus, **policies)})

    def priority_class(self, value):
        """Returns the name of the class that began with this value, which is created at its first use."""
        if not self.server.find(_CLASS, name := f"class{value}"):
            self.server.create(
                {"apiVersion": API_VERSION, "kind": _CLASS, "metadata": {"name": name}, "value": value}
            )
        return name

    def revalue(self, priority_class, value):
        self.server.patch(_CLASS, priority_class, {"value": value})

    @property
    def others(self):
        """The names of the Workloads that are no Spark job's."""
        return [name for name, each in self.server.objects["Workload"].items() if not owner_of(each)]

    def submit(self, manifest):
        """Returns None while the name is taken."""
        if self.server.find(kind_of(manifest), name_of(manifest)):
            return None
        self.server.create(manifest)
        return self.jobs[-1]

    def set_clock(self, error):
        """Sets the operator's clock wrong, unless that would shorten a wait for a pod."""
        if all(job.has_no_pods() for job in self.jobs):
            self.operator.clock_error = error
            self.operator.has_had_wrong_clock |= bool(error)
            self.operator.furthest_ahead = max(self.operator.furthest_ahead, error)

    def occupy(self, pods, priority=0, name="other"):
        """Another tenant asks for quota, and with a priority preempts."""
        if name not in self.others:
            workload = bare_workload(name, QUEUE, priority=priority)
            workload["spec"]["podSets"][0]["count"] = pods
            self.server.create(workload)
            ready = {
                "type": "PodsReady",
                "status": "True",
                "reason": "Started",
                "lastTransitionTime": self._clock.stamp(),
            }
            self.server.patch("Workload", name, {"status": {"conditions": [ready]}}, status=True)

    def inject_sidecars(self, *roles):
        """From now on, admission gives new pods of these roles a second container of one CPU."""
        proxy = {"name": "proxy", "resources": {"requests": {"cpu": "1"}}}

        def admit(pod):
            containers = [proxy] * (role_of(pod) in roles) + pod["spec"]["containers"]
            return pod | {"spec": pod["spec"] | {"containers": containers}}

        self.server.admit_pod = admit

    def vacate(self, name="other"):
        if name in self.others:
            self.server.delete("Workload", name)

    def clear(self):
        for name in self.others:
            self.vacate(name)
        for name in list(self.server.objects[_CLASS]):
            self.server.delete(_CLASS, name)
        self.kubelet.remove_lost_pods()
        for kind in SCHEDULES:
            for name in list(self.server.objects[kind]):
                self.server.delete(kind, name)
        for job in self.jobs:
            job.delete()


class Job:
    """One resource. An action that does not apply at the moment does nothing."""

    def __init__(self, world, resource):
        self.world, self._server = world, world.server
        self._kind, self._name, self._uid = kind_of(resource), name_of(resource), uid_of(resource)
        self.life = world.invariants.lives[self._uid]

    @property
    def resource(self):
        found = self._server.find(self._kind, self._name)
        return found if found and uid_of(found) == self._uid else None

    @property
    def workload(self):
        return next((each for each in self.workloads() if not is_extra(each)), None)

    @property
    def is_running_cluster(self):
        """Its StatefulSets will replace lost pods, for which it keeps its quota."""
        resource = self.resource
        if self._kind != CLUSTER or not resource or is_deleting(resource):
            return False
        return state_of(resource).get("currentStateSummary") == "RunningHealthy"

    @property
    def has_lost_pod(self):
        return any(uid_of(pod) in self.world.kubelet.lost for pod in self.pods())

    @property
    def is_starved(self):
        """Whether its driver or master runs, and all its other pods wait for quota."""
        scaled = [pod for pod in self.pods("executor", "worker") if is_live(pod)]
        return self.runs() and bool(scaled) and all(map(is_gated, scaled))

    def gated(self):
        return [pod for pod in self.pods() if is_gated(pod) and is_live(pod)]

    def workloads(self):
        return list(self.life.workloads.values())

    def pods(self, *roles):
        return [pod for pod in self.life.pods.values() if not roles or role_of(pod) in roles]

    def running(self, *roles):
        return [pod for pod in self.pods(*roles) if self.world.kubelet.runs(pod) and not is_deleting(pod)]

    # Conditions to wait for.

    def runs(self):
        return bool(self.running("driver", "master"))

    def runs_with(self, count):
        return lambda: self.runs() and len(self.running("executor", "worker")) == count

    def has_no_pods(self):
        return not any(map(is_live, self.pods()))

    def has_unknown_outcome(self):
        return (self.resource or {}).get("status", {}).get("reason") == "OutcomeUnknown"

    def is_gone(self):
        return self.resource is None

    def says(self, phase, *, runs=None):
        """`runs` is how often Spark has been started."""
        return lambda: phase_of(self.resource or {}) == phase and runs in (None, len(self.life.runs))

    # What a user does.

    def edit(self, **change):
        if self.resource:
            self._server.patch(self._kind, self._name, change)

    def suspend(self, suspend=True):
        self.edit(spec={"suspend": suspend})

    def set_priority(self, value):
        self.edit(metadata={"labels": {keys.PRIORITY_CLASS: self.world.priority_class(value)}})

    def finish(self):
        """Its work is done: a driver exits, and a cluster is deleted."""
        if self._kind != CLUSTER:
            self.end()
        else:
            self.delete()

    def resize(self, count):
        counts = dict.fromkeys(("initWorkers", "minWorkers", "maxWorkers"), count)
        if self._kind == APPLICATION:
            self.edit(spec={"sparkConf": {"spark.executor.instances": str(count)}})
        elif self._kind == KUBEFLOW:
            self.edit(spec={"executor": {"instances": count}})
        else:
            self.edit(spec={"clusterTolerations": {"instanceConfig": counts}})

    def delete(self, policy="Background"):
        if self.resource and not is_deleting(self.resource):
            self.life.deleted_by_user = True
            self._server.delete(self._kind, self._name, propagationPolicy=policy)

    def delete_pod(self, *roles, **options):
        for pod in self.pods(*roles)[-1:]:
            self._server.delete("Pod", name_of(pod), **options)

    # What Kueue and its administrators do.

    def evict(self, reason):
        if workload := self.workload:
            self.world.kueue.evict(workload, reason)

    def evict_extra(self):
        for workload in self.workloads()[-1:]:
            if workload is not self.workload:
                self.world.kueue.evict(workload, "Preempted")

    def activate(self, active=True):
        if workload := self.workload:
            self._server.patch("Workload", name_of(workload), {"spec": {"active": active}})

    def delete_workload(self):
        for workload in self.workloads()[-1:]:
            self._server.delete("Workload", name_of(workload))

    # What happens by itself.

    def end(self, how="Completed", roles=("driver", "master")):
        for pod in self.running(*roles)[-1:]:
            self.world.kubelet.end(uid_of(pod), how)

    def drain(self, *roles):
        for pod in [pod for pod in self.pods(*roles) if "nodeName" in pod["spec"] and not is_deleting(pod)][
            -1:
        ]:
            self.world.kubelet.drain(pod)

    def lose_node(self, *roles):
        for pod in self.running(*roles)[-1:]:
            self.world.kubelet.lose(pod)

    def scale(self, count, large=()):
        """As dynamic allocation or the HorizontalPodAutoscaler would. `large` is that of Spark.demand."""
        if self._kind != CLUSTER:
            self.world.spark.demand(self._uid, count, large)
        elif self._uid in map(owner_of, self._server.objects["HorizontalPodAutoscaler"].values()):
            for name, stateful_set in list(self._server.objects["StatefulSet"].items()):
                if (
                    owner_of(stateful_set) == self._uid
                    and role_of(stateful_set["spec"]["template"]) == "worker"
                ):
                    self._server.patch("StatefulSet", name, {"spec": {"replicas": max(count, 1)}})
