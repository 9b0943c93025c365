import pytest

from e2e.sandbox import manifests
from e2e.sandbox.client import ApiError
from spark_kueue.controller.kinds import definitions


def fields(schema, path=""):
    for name, each in (schema.get("properties") or schema.get("items", {}).get("properties", {})).items():
        yield f"{path}.{name}", each
        yield from fields(each, f"{path}.{name}")


@pytest.mark.parametrize("definition", definitions(), ids=lambda each: each["spec"]["names"]["kind"])
def test_every_field_explains_itself(definition):
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert [path for path, each in fields(schema) if not each.get("description")] == []


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_a_template_keeps_fields_that_we_have_never_heard_of(own_tenant, version):
    template = {"podTemplateSpec": {"spec": {"inventedNextYear": {"a": [1]}}}}
    app = manifests.application("pi", driverSpec=template) | {"apiVersion": f"spark.apache.org/{version}"}
    own_tenant.api.create(app)
    assert own_tenant.api.get("SparkApplication", "pi")["spec"]["driverSpec"] == template


def test_a_mistyped_value_is_refused_with_its_field(own_tenant):
    with pytest.raises(ApiError, match=r"spec\.applicationTolerations\.resourceRetainPolicy"):
        own_tenant.submit(applicationTolerations={"resourceRetainPolicy": "always"})
