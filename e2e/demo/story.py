"""What the demo does to a cluster. Every line that it shows is read back from that cluster."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import yaml

from e2e.demo.screen import Screen
from e2e.sandbox import steering
from e2e.sandbox.client import Object, is_true
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.kueue import merged
from e2e.sandbox.manifests import bare_workload
from e2e.sandbox.waiting import until
from spark_kueue.models import keys

EXAMPLES = Path(__file__).parents[2] / "examples"
ELASTIC_JOB = Path(__file__).parents[1] / "chainsaw/fixtures/steered.yaml"
QUOTA = 4  # CPUs, in examples/queues/single.yaml.
KEEP_DRIVER = {"spec": {"applicationTolerations": {"resourceRetainPolicy": "Always"}}}
PATIENCE = 600


class Story:
    def __init__(self, cluster: Cluster, screen: Screen) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._screen = screen
        self._shown: dict[str, str] = {}

    def tell(self) -> None:
        for name in ("single", "priorities"):
            for resource in yaml.safe_load_all((EXAMPLES / f"queues/{name}.yaml").read_text()):
                self._api.create(resource)
        self._wait_for_quota()
        self._make_room()

    def _wait_for_quota(self) -> None:
        self._screen.chapter("1. A job waits for quota, runs, and gives the quota back")
        self._api.create(bare_workload("other-team", "spark", cpu=3))
        self._follow(self._holders)
        self._show("other-team", "holds most of the queue")
        self._submit("queued-pi", EXAMPLES / "kueue/pi.yaml")
        self._follow(lambda: "queued-pi" in self._shown)
        self._api.delete("Workload", "other-team")
        self._show("other-team", "is done")
        self._follow(lambda: self._status("queued-pi").get("phase") == "Succeeded")
        self._show_output("queued-pi", "Pi is roughly")
        self._follow(lambda: not self._holders())
        self._show("queued-pi", "its quota is back")

    def _make_room(self) -> None:
        self._screen.chapter("2. An elastic job shrinks for a more important one, and grows back")
        self._submit("elastic", ELASTIC_JOB)
        self._follow(lambda: self._ready_executors("elastic") == QUOTA - 1)
        self._submit("high-priority", EXAMPLES / "kueue/high-priority.yaml")
        self._follow(lambda: self._status("high-priority").get("phase") == "Succeeded")
        self._show_output("high-priority", "Pi is roughly")
        self._follow(lambda: self._ready_executors("elastic") == QUOTA - 1)
        self._finish_elastic_job()
        self._follow(lambda: self._status("elastic").get("phase") == "Succeeded" and not self._holders())
        self._show_output("elastic", "The sum of the squares")
        attempts = self._status("elastic")["currentAttemptSummary"]["attemptInfo"]["id"] + 1
        self._show("elastic", f"ended in attempt {attempts}; the queue is empty")

    def _submit(self, name: str, manifest: Path) -> None:
        application = merged(
            yaml.safe_load(manifest.read_text()), {"metadata": {"name": name}, **KEEP_DRIVER}
        )
        self._api.create(self._prepared(application))

    def _prepared(self, application: Object) -> Object:
        return application

    def _finish_elastic_job(self) -> None:
        self._cluster.kubectl("exec", "elastic-0-driver", "--", "touch", "/tmp/finish", "/tmp/exit")

    def _show_output(self, name: str, start: str) -> None:
        log = self._cluster.kubectl("logs", f"{name}-0-driver")
        (line,) = re.findall(f"^{start}.*", log, re.MULTILINE)
        self._show(name, f"> {line}", "bold")

    def _follow(self, done: Callable[[], object]) -> None:
        """Shows each change of an application until `done`."""

        def look() -> object:
            reached = done()  # Asked first, so that the state that ends the wait is shown too.
            for application in self._api.list("SparkApplication"):
                name, status = application["metadata"]["name"], application.get("status", {})
                if status.get("phase") == "Failed":
                    raise RuntimeError(f"{name} failed: {status.get('message')}")
                if (text := _described(status)) not in ("", self._shown.get(name)):
                    self._shown[name] = text
                    self._show(name, text)
            return reached

        until(look, f"the demo's next step (logs are in {self._cluster.home})", PATIENCE)

    def _show(self, name: str, text: str, style: str = "") -> None:
        self._screen.line(self._holders(), QUOTA, name, text, style)

    def _holders(self) -> Counter[str]:
        cpus: Counter[str] = Counter()
        for workload in self._api.list("Workload"):
            metadata, status = workload["metadata"], workload.get("status", {})
            if not is_true(workload, "Finished"):
                holder = metadata.get("labels", {}).get(keys.APP_NAME, metadata["name"])
                for assignment in status.get("admission", {}).get("podSetAssignments", ()):
                    cpus[holder] += int(assignment["resourceUsage"]["cpu"])
        return cpus

    def _status(self, name: str) -> Object:
        status: Object = self._api.get("SparkApplication", name).get("status", {})
        return status

    def _ready_executors(self, name: str) -> int:
        return int(self._status(name).get("executors", {}).get("ready", 0))


class SimulatedStory(Story):
    """The same steps on a node that runs nothing, whose drivers must be told what to pretend."""

    def _prepared(self, application: Object) -> Object:
        if application["metadata"]["name"] == "elastic":
            conf = steering.spark_conf("driver", start_seconds=1, demand=5)
        else:
            conf = steering.spark_conf("driver", start_seconds=1, run_seconds=5)
        conf |= steering.spark_conf("executor", start_seconds=1, stop_seconds=1)
        return merged(application, {"spec": {"sparkConf": conf}})

    def _finish_elastic_job(self) -> None:
        ending = {"metadata": {"annotations": steering.annotations(run_seconds=0)}}
        self._api.patch("Pod", "elastic-0-driver", ending)

    def _show_output(self, name: str, start: str) -> None:
        self._show(name, "(simulated: no Spark ran, so there is no output)", "yellow")


def _described(status: Object) -> str:
    executors = status.get("executors", {})
    match status.get("phase", ""):
        case "Submitted" if "insufficient" in status.get("message", ""):
            return "waits for quota"
        case "Admitted":
            return "is admitted; its driver starts"
        case "Running" if executors.get("ready"):
            waiting = executors["requested"] > executors["admitted"]
            noun = "executor" if executors["ready"] == 1 else "executors"
            return f"runs with {executors['ready']} {noun}{', and wants more' if waiting else ''}"
        case "Submitted" | "Running":
            return ""  # Kueue has yet to answer, or no executor is there yet, or none any more.
        case phase:
            return str(phase).lower()
