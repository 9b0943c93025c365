"""A user with exactly the manual's Role, and a stand-in for Spark behind the simulated drivers' port."""

import re
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import spark_kueue
from e2e.sandbox import steering
from e2e.sandbox.waiting import until
from spark_kueue.library.spark_session import import_pyspark
from tests.cli.conftest import offline  # noqa: F401

MANUAL = Path(__file__).parents[2] / "docs/spark-connect.md"


@pytest.fixture
def stand_in():
    """A gRPC server that knows Spark's version. It records the tokens that it sees, and released sessions."""
    import_pyspark()
    import grpc
    from pyspark.sql.connect.proto import base_pb2, base_pb2_grpc

    seen = SimpleNamespace(tokens=set(), released=[])

    class Spark(base_pb2_grpc.SparkConnectServiceServicer):
        def AnalyzePlan(self, request, context):
            seen.tokens.add(dict(context.invocation_metadata())["authorization"].removeprefix("Bearer "))
            return base_pb2.AnalyzePlanResponse(
                session_id=request.session_id, spark_version={"version": "4.2.0"}
            )

        def ReleaseSession(self, request, context):
            seen.released.append(request.session_id)
            return base_pb2.ReleaseSessionResponse(session_id=request.session_id)

    server = grpc.server(ThreadPoolExecutor(2))
    base_pb2_grpc.add_SparkConnectServiceServicer_to_server(Spark(), server)
    seen.conf = steering.spark_conf("driver", ports={15002: server.add_insecure_port("127.0.0.1:0")})
    server.start()
    yield seen
    server.stop(None).wait()


def grant(tenant, account, without=None):
    """Returns a kubeconfig with the manual's Role, but for one resource."""
    role = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    rules = [rule for rule in role["rules"] if without not in rule["resources"]]
    tenant.api.create(role | {"metadata": {"name": account}, "rules": rules})
    tenant.api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}})
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": account},
        "subjects": [{"kind": "ServiceAccount", "name": account}],
    }
    tenant.api.create(
        {"apiVersion": role["apiVersion"], "kind": "RoleBinding", "metadata": {"name": account}} | binding
    )
    user = {"user": f"system:serviceaccount:{tenant.name}:{account}"}
    review = {"resourceAttributes": {"namespace": tenant.name, "verb": "get", "resource": "pods"}} | user
    asked = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "metadata": {},
        "spec": review,
    }
    until(lambda: tenant.api.create(asked)["status"]["allowed"], "the rights")
    return tenant.cluster.service_account_kubeconfig(tenant.name, account)


def asks(spark):
    """Asks the server for its version. `spark.version` does that only once."""
    return spark.client._analyze("spark_version").spark_version


def token_of(tenant, job):
    """Returns the token in the one Secret that the job owns."""
    owner = job["metadata"]["uid"]
    [secret] = [s for s in tenant.api.list("Secret") if s["metadata"]["ownerReferences"][0]["uid"] == owner]
    return b64decode(secret["data"]["token"]).decode()


@pytest.fixture
def kubeconfig(tenant, monkeypatch):
    for variable in ("HADOOP_CONF_DIR", "SPARK_CONF_DIR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv(
        "SPARK_CONNECT_MODE_ENABLED", "1"
    )  # PySpark sets it, and later tests must not have it.
    return grant(tenant, "analyst")


@pytest.fixture
def client(kubeconfig):
    with spark_kueue.Client(kubeconfig=kubeconfig) as client:
        yield client
