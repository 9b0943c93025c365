"""The operator's properties. A field's docstring is its entry in the reference."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Final, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from spark_kueue.models.base import Model
from spark_kueue.models.links import is_web_link
from spark_kueue.models.names import is_dns_label
from spark_kueue.models.selectors import Selector

PREFIX: Final = "spark.kubernetes.operator."
REDACTED: Final = "*********(redacted)"


def _key(name: str, *, live: bool = False, **bounds: Any) -> Any:
    """Declares a property's name and bounds. A `live` property can be changed without a restart."""
    alias = name if name.startswith("spark.") else PREFIX + name
    return Field(alias=alias, json_schema_extra={"live": live}, **bounds)


def _split(value: object) -> object:
    return [word for part in value.split(",") if (word := part.strip())] if isinstance(value, str) else value


def _from_json(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


def _selector(text: str) -> str:
    Selector.parse(text)
    return text


def _namespaces(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if name != "*" and not is_dns_label(name):
            raise ValueError(f"{name!r} is not the name of a namespace")
    return names


def _urls(texts: tuple[str, ...]) -> tuple[str, ...]:
    for number, text in enumerate(texts, 1):
        try:
            url = urlsplit(text)
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid:  # The message leaves the URL out, since it may hold a password.
            raise ValueError(f"entry {number} is not an http: or https: URL with a valid host and port")
    return texts


def _public_url(text: str) -> str:
    if text and not is_web_link(text.replace("{namespace}", "default")):
        raise ValueError("is not an http: or https: URL without spaces or a password")
    if "?" in text or "#" in text:
        raise ValueError("must not have a query or a fragment")
    return text.rstrip("/")


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Namespaces = Annotated[Names, AfterValidator(_namespaces)]
Urls = Annotated[Names, AfterValidator(_urls)]
Patterns = Annotated[tuple[re.Pattern[str], ...], BeforeValidator(_split)]
SelectorText = Annotated[str, AfterValidator(_selector)]


class Settings(Model):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: Annotated[str, _key("name")] = "spark-kubernetes-operator"
    """The `spark.operator/name` label of what the operator creates."""
    namespace: Annotated[str, _key("namespace")] = "default"
    """Where the lease and the dynamic configuration live."""
    watched_namespaces: Annotated[Namespaces, _key("watchedNamespaces", live=True)] = ("default",)
    """Comma-separated namespaces. `*` or nothing means all."""
    label_selector: Annotated[SelectorText, _key("reconciler.labelSelector")] = ""
    """Only applications and clusters that match are handled."""
    cluster_domain: Annotated[str, _key("clusterDomain")] = "cluster.local"
    """The DNS suffix of Services."""
    spark_user: Annotated[str, _key("sparkUser")] = "spark"
    """`SPARK_USER` of drivers. The operator's own `SPARK_USER` variable sets it too."""

    job_defaults: Annotated[str, _key("jobDefaults", live=True)] = ""
    """The defaults for all namespaces: part of an application's spec, as JSON."""
    driver_account: Annotated[str, _key("driverServiceAccount.name", live=True)] = ""
    """The service account of a driver for which neither its job nor the defaults name one."""
    driver_account_namespaces: Annotated[Namespaces, _key("driverServiceAccount.namespaces", live=True)] = ()
    """Comma-separated namespaces that have that account. `*` or nothing means all."""

    history_server_url: Annotated[str, AfterValidator(_public_url), _key("historyServer.url", live=True)] = ""
    """Where users' browsers find Spark's history server. `{namespace}` stands for the job's namespace."""

    kueue_enabled: Annotated[bool, _key("kueue.enabled")] = True
    """Whether resources with a queue label wait for Kueue."""
    manage_jobs_without_queue_name: Annotated[bool, _key("kueue.manageJobsWithoutQueueName", live=True)] = (
        False
    )
    """Whether resources without a queue label wait for one. Mirror Kueue's setting of that name."""
    managed_jobs_namespace_selector: Annotated[
        SelectorText, _key("kueue.managedJobsNamespaceSelector", live=True)
    ] = "kubernetes.io/metadata.name notin (kube-system,kueue-system)"
    """Only namespaces that match are queued. Mirror Kueue's setting of that name."""
    max_waiting_extras: Annotated[int, _key("kueue.maxWaitingExtras", live=True, ge=1)] = 32
    """How many extra Workloads of one job may wait in a queue."""
    share_extras: Annotated[bool, _key("kueue.shareExtras", live=True)] = True
    """Whether elastic jobs of equal priority share quota. If false, the first to ask for it keeps it."""

    kubeflow_enabled: Annotated[bool, _key("kubeflow.enabled")] = False
    """Whether Kubeflow's API is served too. Stop Kubeflow's own operator first."""
    kubeflow_ui_service: Annotated[bool, _key("kubeflow.uiService.enabled", live=True)] = True
    """Whether each application of Kubeflow's API gets a Service for Spark's UI."""
    kubeflow_ingress_url_format: Annotated[str, _key("kubeflow.ingress.urlFormat", live=True)] = ""
    """The URL of that Service's Ingress, with `{{$appName}}`, `{{$appNamespace}}` or `{{$appId}}`."""
    kubeflow_ingress_class: Annotated[str, _key("kubeflow.ingress.className", live=True)] = ""
    """The IngressClass of the Ingresses of such applications."""
    kubeflow_ingress_annotations: Annotated[
        dict[str, str], BeforeValidator(_from_json), _key("kubeflow.ingress.annotations", live=True)
    ] = {}
    """A JSON object with the annotations of the UI's Ingress, for an application that has none."""
    kubeflow_ingress_tls: Annotated[
        tuple[dict[str, Any], ...], BeforeValidator(_from_json), _key("kubeflow.ingress.tls", live=True)
    ] = ()
    """A JSON list with the TLS settings of the UI's Ingress, for an application that has none."""
    kubeflow_disruption_budgets: Annotated[bool, _key("kubeflow.disruptionBudgets.enabled", live=True)] = (
        False
    )
    """Whether `driverPodDisruptionBudget` is obeyed. Such a budget keeps its node from being drained."""
    kubeflow_coschedulers: Annotated[Names, _key("kubeflow.coschedulerNames", live=True)] = (
        "scheduler-plugins-scheduler",
        "kube-scheduler",
    )
    """Comma-separated values of `batchScheduler` that get a PodGroup of scheduler-plugins."""

    template_folders: Annotated[Names, _key("podTemplates.allowedFolders", live=True)] = ()
    """Comma-separated folders that a `podTemplateFile` may be read from."""
    template_url_prefixes: Annotated[Urls, _key("podTemplates.allowedUrlPrefixes", live=True)] = ()
    """Comma-separated URL prefixes that a `podTemplateFile` may be fetched from."""
    template_timeout_seconds: Annotated[float, _key("podTemplates.timeoutSeconds", live=True, gt=0)] = 10
    """How long fetching a template may take."""

    events_enabled: Annotated[bool, _key("events.enabled", live=True)] = True
    """Whether Kubernetes events are sent."""
    events_excluded_reasons: Annotated[Patterns, _key("events.excludedReasons", live=True)] = ()
    """Comma-separated regular expressions of reasons that are not sent."""
    events_min_interval_seconds: Annotated[float, _key("events.minIntervalSeconds", live=True, ge=0)] = 300
    """An identical event is not repeated within this time."""

    parallelism: Annotated[int, _key("reconciler.parallelism")] = 50
    """How many resources are reconciled at once. 0 or less means 500."""
    resync_seconds: Annotated[float, _key("reconciler.intervalSeconds", live=True, ge=0)] = 0
    """How often every resource is reconciled even if nothing has changed. 0 means never."""
    termination_timeout_seconds: Annotated[float, _key("reconciler.terminationTimeoutSeconds", ge=0)] = 20
    """How long work in progress may take to finish after SIGTERM."""
    trim_history: Annotated[bool, _key("reconciler.trimStateTransitionHistoryEnabled", live=True)] = True
    """Whether a new attempt moves the history to `previousAttemptSummary`."""
    hold_reminder_seconds: Annotated[
        float, _key("reconciler.suspendHoldRequeueIntervalSeconds", live=True, gt=0)
    ] = 1800
    """How often the event of a held or waiting resource is repeated."""
    missing_driver_grace_seconds: Annotated[
        float, _key("reconciler.missingDriverGracePeriodSeconds", live=True, ge=0)
    ] = 60
    """How long after the last change of state a missing driver pod counts as lost."""

    store_failure_message: Annotated[bool, _key("failure.storeMessage", live=True)] = False
    """Whether `status.failure` keeps the exception's message. It is redacted, but may still hold a secret."""

    log_conf: Annotated[bool, _key("spark.logConf")] = False
    """Whether the settings are logged at the start."""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _key("log.level")] = "info"
    """The least important messages that are logged."""
    log_format: Annotated[Literal["text", "json"], _key("log.format")] = "text"
    """The form of each line of the log."""
    redaction_regex: Annotated[re.Pattern[str], _key("spark.redaction.regex")] = re.compile(
        r"(?i)secret|password|token|access[.]?key|credential"
    )
    """The values of properties that match are kept out of logs, events and statuses."""

    leader_election: Annotated[bool, _key("leaderElection.enabled")] = False
    """Whether replicas elect a leader."""
    lease_name: Annotated[str, _key("leaderElection.leaseName")] = "spark-operator-lease"
    """The Lease that the leader holds."""
    lease_duration_seconds: Annotated[int, _key("leaderElection.leaseDurationSeconds", gt=0)] = 15
    """How long a lease lasts without renewal. Lease times that are unset adapt to those that are set."""
    renew_deadline_seconds: Annotated[float, _key("leaderElection.renewDeadlineSeconds", gt=0)] = 10
    """How long a leader goes on without renewing."""
    retry_period_seconds: Annotated[float, _key("leaderElection.retryPeriodSeconds", gt=0)] = 2
    """How often the lease is renewed or tried."""

    dynamic_config: Annotated[bool, _key("dynamicConfig.enabled")] = False
    """Whether live keys can be changed without a restart."""
    dynamic_config_source: Annotated[Literal["configMap", "file"], _key("dynamicConfig.source")] = "configMap"
    """Where the changes come from."""
    dynamic_config_selector: Annotated[SelectorText, _key("dynamicConfig.selector", min_length=1)] = (
        "app.kubernetes.io/name=spark-kubernetes-operator,"
        "app.kubernetes.io/component=operator-dynamic-config-overrides"
    )
    """The labels of the ConfigMap, whose keys are properties."""
    dynamic_config_file: Annotated[Path, _key("dynamicConfig.filePath")] = Path(
        "/opt/spark-operator/dynamic-conf/spark-operator-dynamic.properties"
    )
    """The properties file of the source `file`."""
    dynamic_config_reload_seconds: Annotated[float, _key("dynamicConfig.reloadIntervalSeconds", gt=0)] = 60
    """How often that file is read."""

    watch_seconds: Annotated[int, _key("informer.watchTimeoutSeconds", ge=1)] = 40
    """A watch lasts 1 to 1.5 times this. `/healthz` fails after twice this plus 5 s of silence."""
    sync_timeout_seconds: Annotated[float, _key("informer.cacheSyncTimeoutSeconds", gt=0)] = 30
    """How long the start waits for all namespaces, before work begins in those that could be listed."""
    stop_on_informer_failure: Annotated[bool, _key("informer.terminateOnInformerFailureEnabled")] = False
    """Whether the operator exits if a namespace cannot be listed within that time."""

    probe_port: Annotated[int, _key("health.probePort", ge=0, le=65535)] = 19091
    """The port of `/healthz` and `/readyz`. 0 picks a free one."""
    sentinel_delay_seconds: Annotated[
        float, _key("health.sentinelResourceReconciliationDelaySeconds", live=True, gt=0)
    ] = 60
    """How long a change to a sentinel resource may go unreconciled before `/healthz` fails."""
    metrics_port: Annotated[int, _key("metrics.port", ge=0, le=65535)] = 19090
    """The port of the metrics. 0 picks a free one."""
    metrics_path: Annotated[str, _key("metrics.path", pattern=r"^/[\w./-]*$")] = "/prometheus"
    """The path of the metrics."""


# An invalid value of these properties is an error, and does not fall back to the default. With the default,
# the operator could handle another operator's resources, run jobs twice, bypass Kueue or ignore jobs.
VITAL: Final = {
    PREFIX + key
    for key in (
        *("watchedNamespaces", "reconciler.labelSelector", "leaderElection.enabled"),
        *("kueue.manageJobsWithoutQueueName", "kueue.managedJobsNamespaceSelector"),
        *("dynamicConfig.enabled", "dynamicConfig.source", "dynamicConfig.selector"),
        "podTemplates.allowedUrlPrefixes",
    )
}

# Apache's properties that are accepted and have no effect, grouped by the reason why.
IGNORED: Final = {
    "There is no JVM.": (
        "periodicGC.intervalSeconds",
        "reconciler.appStatusListenerClassNames",
        "reconciler.clusterStatusListenerClassNames",
        "health.sentinelExecutorPoolSize",
        "dynamicConfig.reconcilerParallelism",
        "metrics.josdkMetricsEnabled",
    ),
    "The metrics are always complete and in Prometheus' text format.": (
        "metrics.prometheusTextBasedFormatEnabled",
        "metrics.sanitizePrometheusMetricsNameEnabled",
        "metrics.clientMetricsEnabled",
        "metrics.clientMetricsGroupByResponseCodeEnabled",
    ),
    "A change of state is never delayed, and nothing is polled for.": (
        "reconciler.rateLimiter.maxLoopForPeriod",
        "reconciler.rateLimiter.refreshPeriodSeconds",
        "reconciler.missingDriverRequeueIntervalSeconds",
        "reconciler.foregroundRequestTimeoutSeconds",
    ),
    "A failed write is retried until it succeeds, after a pause that doubles from 50 ms to 30 s.": (
        "reconciler.retry.initialIntervalSeconds",
        "reconciler.retry.intervalMultiplier",
        "reconciler.retry.maxIntervalSeconds",
        "api.retryMaxAttempts",
        "api.retryAttemptAfterSeconds",
        "api.statusPatchMaxAttempts",
        "api.secondaryResourceCreateMaxAttempts",
        "api.secondaryResourceCreateInitialBackoffMillis",
        "api.secondaryResourceCreateMaxBackoffMillis",
        "api.secondaryResourceCreateBackoffMultiplier",
        "api.secondaryResourceCreateBackoffJitterMillis",
    ),
}
