"""Spark's feature steps that give the driver its service account, its Secrets and its Hadoop settings."""

from base64 import b64encode

from spark_kueue.controller.spark import names, objects
from spark_kueue.controller.spark.conf import K8S, Conf, conf_error
from spark_kueue.controller.spark.submission import Build
from spark_kueue.models import kinds

_AUTHENTICATE = f"{K8S}authenticate.driver."
_CREDENTIALS_PATH = "/mnt/secrets/spark-kubernetes-credentials"
_TOKENS_PATH = "/mnt/secrets/hadoop-credentials"
_OPERATOR_FILE = "names a file on the operator's own disk, which it never reads for a job. "


def kubernetes_credentials(build: Build) -> None:
    """Gives the driver an OAuth token or a service account, and redacts tokens from its properties."""
    conf = build.job.conf
    for file in ("caCertFile", "clientKeyFile", "clientCertFile"):
        if _AUTHENTICATE + file in conf:
            raise conf_error(
                _AUTHENTICATE + file, f"{_OPERATOR_FILE}Mount a Secret and set {_AUTHENTICATE}mounted.{file}"
            )
    token = conf.values.get(f"{_AUTHENTICATE}oauthToken")
    if token is not None:
        name = build.job.name("-kubernetes-credentials")
        data = {"oauth-token": b64encode(token.encode()).decode()}
        build.dependents.append(objects.manifest(kinds.SECRET, name, data=data))
        build.pod.mount("kubernetes-credentials", {"secret": {"secretName": name}}, _CREDENTIALS_PATH)
        conf.values.setdefault(f"{_AUTHENTICATE}mounted.oauthTokenFile", f"{_CREDENTIALS_PATH}/oauth-token")
    elif account := conf.text(f"{_AUTHENTICATE}serviceAccountName"):
        build.pod.spec |= {"serviceAccount": account, "serviceAccountName": account}
    conf.values |= {key: "<present_but_redacted>" for key in conf.values if key.endswith("oauthToken")}


def mount_secrets(build: Build) -> None:
    """Mounts the Secrets that `spark.kubernetes.driver.secrets.*` names."""
    for secret, path in build.job.conf.under(f"{K8S}driver.secrets.").items():
        build.pod.mount(names.volume_name(secret), {"secret": {"secretName": secret}}, path)


def env_secrets(build: Build) -> None:
    """Adds the environment variables that `spark.kubernetes.driver.secretKeyRef.*` takes from Secrets."""
    prefix = f"{K8S}driver.secretKeyRef."
    for variable, reference in build.job.conf.under(prefix).items():
        name, _, key = reference.partition(":")
        if not name or not key or ":" in key:
            raise conf_error(prefix + variable, "must have the form name:key")
        source = {"secretKeyRef": {"name": name, "key": key}}
        objects.extend(build.pod.container, "env", [{"name": variable, "valueFrom": source}])


def hadoop_conf(build: Build) -> None:
    """Mounts the ConfigMap that holds Hadoop's configuration."""
    conf = build.job.conf
    if name := conf.text(f"{K8S}hadoop.configMapName"):
        build.pod.mount("hadoop-properties", {"configMap": {"name": name}}, "/opt/hadoop/conf")
        build.pod.set_env("HADOOP_CONF_DIR", "/opt/hadoop/conf")
        conf.values[f"{K8S}executor.hadoopConfigMapName"] = name


def kerberos(build: Build) -> None:
    """Mounts krb5.conf and Hadoop's delegation tokens. Refuses files on the operator's disk."""
    conf, prefix = build.job.conf, f"{K8S}kerberos."
    if f"{prefix}krb5.path" in conf:
        raise conf_error(f"{prefix}krb5.path", f"{_OPERATOR_FILE}Set {prefix}krb5.configMapName instead")
    # Spark still reads the names that these keys had before 3.0.
    principal, keytab = (
        f"spark.yarn.{word}" if f"spark.yarn.{word}" in conf else f"spark.kerberos.{word}"
        for word in ("principal", "keytab")
    )
    _require_both(conf, principal, keytab)
    if keytab in conf and not conf.text(keytab).startswith("local:"):
        raise conf_error(keytab, f"{_OPERATOR_FILE}Mount a Secret and use local:///path")
    _require_both(conf, f"{prefix}tokenSecret.name", f"{prefix}tokenSecret.itemKey")
    if name := conf.text(f"{prefix}krb5.configMapName"):
        build.pod.mount("krb5-file", {"configMap": {"name": name}}, "/etc/krb5.conf", subPath="krb5.conf")
    if name := conf.text(f"{prefix}tokenSecret.name"):
        build.pod.mount("hadoop-secret", {"secret": {"secretName": name}}, _TOKENS_PATH)
        item = conf.text(f"{prefix}tokenSecret.itemKey")
        build.pod.set_env("HADOOP_TOKEN_FILE_LOCATION", f"{_TOKENS_PATH}/{item}")


def _require_both(conf: Conf, first: str, second: str) -> None:
    for given, missing in ((first, second), (second, first)):
        if given in conf and missing not in conf:
            raise conf_error(missing, f"is required with {given}")
