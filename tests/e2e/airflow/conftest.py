"""One Airflow for all the tests, whose tasks have only the rights that the manual gives them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from e2e.sandbox import kubeflow
from e2e.sandbox.airflow import Airflow
from e2e.sandbox.tenant import Tenant
from e2e.sandbox.waiting import until
from tests.conftest import full_plane

EXAMPLES = Path(__file__).parents[3] / "examples/airflow"
# Gives Airflow's processes the files of a pod's service account.
SETTINGS = """
from pathlib import Path
from spark_kueue.kube.kubeconfig import pod
pod.SERVICE_ACCOUNT = Path(__file__).parent
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A namespace on a plane of its own, since a test stops the API server."""
    with full_plane(tmp_path_factory.mktemp("plane")) as plane, Tenant(plane) as tenant:
        tenant.start_operator(kubeflow.SERVED)
        plane.kubectl("apply", "-n", tenant.name, "-f", EXAMPLES / "rights.yaml")
        yield tenant


def connections(config, namespace, folder):
    """The extras of a connection in each of its forms."""
    [context], [cluster] = config["contexts"], config["clusters"]
    (folder / "kubeconfig").write_text(json.dumps(config | {"current-context": ""}))
    untrusted = config | {"clusters": [cluster | {"cluster": {"server": cluster["cluster"]["server"]}}]}
    elsewhere = config | {"contexts": [context | {"context": context["context"] | {"namespace": "other"}}]}
    prefixed = {"kube_config": yaml.safe_dump(elsewhere), "namespace": namespace, "in_cluster": False}
    return {
        "content": {"kube_config": json.dumps(config)},
        "path": {"kube_config_path": str(folder / "kubeconfig"), "cluster_context": context["name"]},
        "elsewhere": {"kube_config": json.dumps(elsewhere)},
        "prefixed": {f"extra__kubernetes__{key}": value for key, value in prefixed.items()},
        "unverified": {"kube_config": untrusted, "disable_verify_ssl": "true"},
        "in_cluster": {"in_cluster": True},
    }


@pytest.fixture(scope="module")
def airflow(team, tmp_path_factory):
    kubeconfig = team.cluster.service_account_kubeconfig(team.name, "airflow-spark-kueue")
    config, home = yaml.safe_load(kubeconfig.read_text()), tmp_path_factory.mktemp("airflow")
    host, port = config["clusters"][0]["cluster"]["server"].removeprefix("https://").split(":")
    airflow = Airflow(home, {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port})
    token = config["users"][0]["user"]["token"]
    files = {"token": token, "namespace": team.name, "airflow_local_settings.py": SETTINGS}
    for name, text in (files | {"ca.crt": team.cluster.certificate.read_text()}).items():
        (home / "config" / name).write_text(text)
    shutil.copytree(EXAMPLES / "dags", home / "dags", dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("dags.py"), home / "dags")

    def parsed():
        assert not airflow.query("SELECT stacktrace FROM import_error")
        return len(airflow.query("SELECT DISTINCT fileloc FROM dag")) == len(list(home.glob("dags/*.py")))

    with airflow:
        for name, extra in connections(config, team.name, home).items():
            connection = {"connection_id": name, "conn_type": "kubernetes", "extra": json.dumps(extra)}
            airflow.request("POST", "connections", connection)
        until(parsed, timeout=300)
        yield airflow


@pytest.fixture(scope="module")
def scenarios(request, airflow, team):
    """Starts the scenario of every selected test that has one, since each of them mostly waits."""
    chosen = {
        each.name: each.function.play for each in request.session.items if hasattr(each.function, "play")
    }
    with ThreadPoolExecutor(len(chosen)) as threads:
        yield {name: threads.submit(play, airflow, team) for name, play in chosen.items()}
