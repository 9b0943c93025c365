"""Queues Workloads from two namespaces, and compares the order shown with that of their admission."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[4]
sys.path.insert(0, str(ROOT))

from e2e.sandbox.client import Object, is_true  # noqa: E402
from e2e.sandbox.manifests import bare_workload, kueue_object, resource_groups  # noqa: E402
from e2e.sandbox.waiting import until  # noqa: E402

STRATEGY = sys.argv[1]
QUEUE = STRATEGY.lower()
OURS, THEIRS = f"{QUEUE}-ours", f"{QUEUE}-theirs"
WAITERS = {"a": (OURS, 0), "b": (THEIRS, 0), "c": (OURS, -5), "d": (THEIRS, 7), "e": (OURS, 3)}


def run(*words: str, stdin: object = None) -> str:
    return subprocess.check_output(words, input=json.dumps(stdin), text=True)


def apply(namespace: str, *objects: Object) -> None:
    run(
        "kubectl",
        "apply",
        "-n",
        namespace,
        "-f-",
        stdin={"apiVersion": "v1", "kind": "List", "items": objects},
    )


def set_quota(cpus: int) -> None:
    groups = resource_groups({QUEUE: {"cpu": cpus}})
    spec = {"namespaceSelector": {}, "queueingStrategy": STRATEGY, "resourceGroups": groups}
    apply(OURS, kueue_object("ClusterQueue", QUEUE, **spec))


def workloads() -> dict[str, Object]:
    listed = json.loads(run("kubectl", "get", "workloads", "-A", "-ojson"))["items"]
    return {each["metadata"]["name"]: each for each in listed if each["spec"]["queueName"] == QUEUE}


def shown(*flags: str) -> Object:
    view: Object = json.loads(run("spark-kueue", "queue", QUEUE, "-n", OURS, "-ojson", *flags))["queues"][0]
    assert view["orderFrom"] == "VisibilityAPI" and view["positionsExact"], view
    return view


def as_user() -> str:
    """Returns the flag for a user who has only the manual's Role."""
    [role] = re.findall(r"## Rights\n\n```yaml\n(.*?)```", (ROOT / "docs/cli.md").read_text(), re.DOTALL)
    apply(OURS, yaml.safe_load(role))
    run("kubectl", "create", "rolebinding", "user", "-n", OURS, "--role=spark-submitter", "--user=ada")
    configuration = json.loads(run("kubectl", "config", "view", "--minify", "--flatten", "-ojson"))
    configuration["users"][0]["user"]["as"] = "ada"
    (file := Path(os.environ["SCRATCH"]) / "ada.kubeconfig").write_text(json.dumps(configuration))
    return f"--kubeconfig={file}"


def admit_one(admitted: list[str]) -> str:
    if STRATEGY == "BestEffortFIFO":
        # Quota that comes while Kueue goes down the line is for whoever is next, so wait until it is through.
        last = f"last-{len(admitted)}"
        apply(THEIRS, bare_workload(last, QUEUE, cpu=100 + len(admitted), priority=-100))
        until(lambda: "insufficient" in str(workloads()[last].get("status")))
    set_quota(len(admitted) + 1)
    [name] = until(
        lambda: {name for name, each in workloads().items() if is_true(each, "Admitted")} - {*admitted}
    )
    return name


def main() -> None:
    apply(OURS, kueue_object("ResourceFlavor", QUEUE))
    set_quota(0)
    for namespace in (OURS, THEIRS):
        run("kubectl", "create", "namespace", namespace)
        apply(namespace, kueue_object("LocalQueue", QUEUE, clusterQueue=QUEUE))
    user = as_user()
    for name, (namespace, priority) in WAITERS.items():
        apply(namespace, bare_workload(name, QUEUE, priority=priority))
    until(lambda: sum(bool(each["position"]) for each in shown()["waiting"]) == len(WAITERS))
    order = [each["name"] for each in shown()["waiting"]]
    own = [(place, name) for place, name in enumerate(order, 1) if WAITERS[name][0] == OURS]
    assert [(each["position"], each["name"]) for each in shown(user)["waiting"]] == own
    admitted: list[str] = []
    for _ in WAITERS:
        admitted.append(admit_one(admitted))
    assert admitted == order, (admitted, order)


try:
    main()
finally:
    run("kubectl", "delete", "namespace", OURS, THEIRS, "--ignore-not-found")
    run("kubectl", "delete", "clusterqueue,resourceflavor", QUEUE, "--ignore-not-found")
