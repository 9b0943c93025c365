"""The `spec` of Kubeflow's SparkApplication. The docstrings of fields are what `kubectl explain` prints.

Parts that are Kubernetes' own types are plain objects here. They are checked as parts of the built pods.
"""

from typing import Annotated, Literal

from pydantic import Field

from spark_kueue.models.base import Model, Object

_Texts = dict[str, str]


class Dependencies(Model):
    jars: tuple[str, ...] = ()
    """Jars for the class path of the driver and the executors."""
    files: tuple[str, ...] = ()
    """Files for each executor's working directory."""
    py_files: tuple[str, ...] = ()
    """Python modules and archives for the Python path."""
    archives: tuple[str, ...] = ()
    """Archives to unpack in each executor's working directory."""
    packages: tuple[str, ...] = ()
    """Maven coordinates of jars that the driver fetches."""
    exclude_packages: tuple[str, ...] = ()
    """Maven coordinates, without a version, that are not fetched."""
    repositories: tuple[str, ...] = ()
    """Further Maven repositories."""


class MountedConfigMap(Model):
    name: str
    """The object's name."""
    path: str
    """Where it is mounted."""


class MountedSecret(MountedConfigMap):
    secret_type: str = "Generic"
    """GCPServiceAccount and HadoopDelegationToken also set the variable that names the key's file."""


class SecretKey(Model):
    name: str
    """The Secret's name."""
    key: str
    """The key in it."""


class Gpu(Model):
    name: str = ""
    """The resource's name, such as nvidia.com/gpu."""
    quantity: int = 0
    """How many each pod gets."""


class Role(Model):
    template: Object | None = None
    """A PodTemplateSpec that the pod is built on. The other fields win over it."""
    cores: int | None = None
    """The number of cores that Spark uses."""
    core_request: str | None = None
    """The pod's CPU request, if it differs from `cores`."""
    core_limit: str | None = None
    """The pod's CPU limit."""
    memory: str | None = None
    """The size of the JVM's heap, such as 2g."""
    memory_overhead: str | None = None
    """The memory beyond the heap."""
    memory_limit: str | None = None
    """The pod's memory limit, if it differs from its request. Only a driver can have one."""
    gpu: Gpu | None = None
    """Devices for Spark's container."""
    image: str | None = None
    """The image, if it differs from the application's."""
    service_account: str | None = None
    """The pod's service account."""
    java_options: str | None = None
    """Options for the JVM."""
    labels: _Texts = Field(default_factory=dict)
    """The pod's labels."""
    annotations: _Texts = Field(default_factory=dict)
    """The pod's annotations."""
    env: tuple[Object, ...] = ()
    """Environment variables of Spark's container."""
    env_from: tuple[Object, ...] = ()
    """ConfigMaps and Secrets whose entries become variables."""
    env_vars: _Texts = Field(default_factory=dict)
    """Environment variables, by their names."""
    env_secret_key_refs: dict[str, SecretKey] = Field(default_factory=dict)
    """Environment variables from Secrets, by their names."""
    config_maps: tuple[MountedConfigMap, ...] = ()
    """ConfigMaps to mount in Spark's container."""
    secrets: tuple[MountedSecret, ...] = ()
    """Secrets to mount in Spark's container."""
    volume_mounts: tuple[Object, ...] = ()
    """Where Spark's container mounts the application's `volumes`."""
    ports: tuple[Object, ...] = ()
    """Further ports of Spark's container."""
    lifecycle: Object | None = None
    """The hooks of Spark's container."""
    security_context: Object | None = None
    """The security context of Spark's container."""
    pod_security_context: Object | None = None
    """The pod's security context."""
    sidecars: tuple[Object, ...] = ()
    """Containers that run beside Spark's."""
    init_containers: tuple[Object, ...] = ()
    """Containers that run before Spark's."""
    node_selector: _Texts = Field(default_factory=dict)
    """The labels that the pod's node must have."""
    affinity: Object | None = None
    """The pod's affinity."""
    tolerations: tuple[Object, ...] = ()
    """The pod's tolerations."""
    scheduler_name: str | None = None
    """The pod's scheduler, unless `batchScheduler` is set."""
    priority_class_name: str | None = None
    """The pod's PriorityClass."""
    host_network: bool | None = None
    """Whether the pod uses its node's network."""
    host_aliases: tuple[Object, ...] = ()
    """Entries for the pod's hosts file."""
    dns_config: Object | None = None
    """The pod's DNS settings."""
    share_process_namespace: bool | None = None
    """Whether the pod's containers see each other's processes."""
    termination_grace_period_seconds: int | None = None
    """How long the pod may take to stop."""


class Driver(Role):
    pod_name: str | None = None
    """The pod's name, in place of NAME-driver."""
    kubernetes_master: str | None = None
    """The URL at which the driver reaches the API server."""
    service_labels: _Texts = Field(default_factory=dict)
    """The labels of the Service by which executors reach the driver."""
    service_annotations: _Texts = Field(default_factory=dict)
    """The annotations of that Service."""


class Executor(Role):
    instances: int | None = None
    """The number of executors. It is 1 unless Spark's properties or dynamic allocation set it."""
    delete_on_termination: bool | None = None
    """Whether the driver deletes the pods of executors that have ended."""


class DynamicAllocation(Model):
    enabled: bool = False
    """Whether Spark adds and removes executors. A queued job is then elastic."""
    initial_executors: int | None = None
    """The number of executors to start with."""
    min_executors: int | None = None
    """The fewest executors."""
    max_executors: int | None = None
    """The most executors."""
    shuffle_tracking_enabled: bool = True
    """Whether executors that hold shuffle data are kept."""
    shuffle_tracking_timeout: int | None = None
    """For how many milliseconds they are kept."""


class RestartPolicy(Model):
    type: Literal["Never", "Always", "OnFailure"] | None = None
    """Which outcomes start a new attempt. An eviction by Kueue always does, and is not counted."""
    on_failure_retries: Annotated[int, Field(ge=0)] = 0
    """With OnFailure, how often a failed run is retried."""
    on_submission_failure_retries: Annotated[int, Field(ge=0)] = 0
    """With OnFailure, how often a driver that cannot be created is retried."""
    on_failure_retry_interval: Annotated[int, Field(ge=0)] = 5
    """The seconds from one submission to the next, times the number of submissions so far."""
    on_submission_failure_retry_interval: Annotated[int, Field(ge=0)] = 5
    """The same after a driver could not be created."""


class Prometheus(Model):
    jmx_exporter_jar: str
    """The path of the JMX exporter's jar in the image."""
    port: int = 8090
    """The port that the exporter listens on."""
    port_name: str = "jmx-exporter"
    """That port's name."""
    config_file: str | None = None
    """The path of the exporter's configuration in the image."""
    configuration: str | None = None
    """The exporter's configuration, in place of the default rules."""


class Monitoring(Model):
    expose_driver_metrics: bool = False
    """Whether the driver runs the exporter."""
    expose_executor_metrics: bool = False
    """Whether the executors run the exporter."""
    metrics_properties: str | None = None
    """The content of Spark's metrics.properties."""
    metrics_properties_file: str | None = None
    """The path of that file in the image."""
    prometheus: Prometheus | None = None
    """Prometheus' JMX exporter. Without it, the other fields have no effect."""


class Exposure(Model):
    service_port: int | None = None
    """The Service's port."""
    service_port_name: str | None = None
    """That port's name."""
    service_type: str = "ClusterIP"
    """The Service's type."""
    service_labels: _Texts = Field(default_factory=dict)
    """The Service's labels."""
    service_annotations: _Texts = Field(default_factory=dict)
    """The Service's annotations."""
    ingress_annotations: _Texts = Field(default_factory=dict)
    """The Ingress's annotations."""
    ingress_tls: Annotated[tuple[Object, ...], Field(alias="ingressTLS")] = ()
    """The Ingress's TLS settings."""


class DriverIngress(Exposure):
    ingress_url_format: Annotated[str, Field(alias="ingressURLFormat")] = ""
    """The Ingress's URL. It may have {{$appName}}, {{$appNamespace}} and {{$appId}}."""


class BatchSchedulerOptions(Model):
    queue: str | None = None
    """The queue of Volcano or YuniKorn. Kueue's queue is a label."""
    priority_class_name: str | None = None
    """The PriorityClass of Volcano's PodGroup."""
    resources: Object | None = None
    """The least resources of Volcano's PodGroup, in place of the pods' sum."""


class KubeflowSpec(Model):
    type: Literal["Java", "Python", "Scala", "R"] | None = None
    """For information only. The main file's suffix tells the language."""
    mode: Literal["cluster", "client"] = "cluster"
    """Only cluster mode can run."""
    spark_version: str = ""
    """The version of Spark in the image. The driver is built as that version would build it."""
    main_application_file: str | None = None
    """The jar, Python script or R script to run."""
    main_class: str | None = None
    """The class to run."""
    arguments: tuple[str, ...] = ()
    """The application's arguments."""
    proxy_user: str | None = None
    """The user to impersonate."""
    deps: Dependencies = Field(default_factory=Dependencies)
    """What the program needs besides its main file."""
    image: str | None = None
    """The image of the driver and the executors."""
    image_pull_policy: str | None = None
    """When a node pulls that image."""
    image_pull_secrets: tuple[str, ...] = ()
    """The Secrets with which it is pulled."""
    python_version: str | None = None
    """Python's major version."""
    memory_overhead_factor: str | None = None
    """The share of the heap that is added as overhead."""
    spark_conf: _Texts = Field(default_factory=dict)
    """Spark's properties."""
    hadoop_conf: _Texts = Field(default_factory=dict)
    """Hadoop's properties, without the prefix `spark.hadoop.`."""
    spark_config_map: str | None = None
    """A ConfigMap that becomes SPARK_CONF_DIR."""
    hadoop_config_map: str | None = None
    """A ConfigMap that becomes HADOOP_CONF_DIR."""
    volumes: tuple[Object, ...] = ()
    """Volumes that containers may mount. A pod gets only those that it mounts."""
    node_selector: _Texts = Field(default_factory=dict)
    """The labels that the nodes of all pods must have."""
    driver: Driver = Field(default_factory=Driver)
    """The driver pod."""
    executor: Executor = Field(default_factory=Executor)
    """The executor pods."""
    dynamic_allocation: DynamicAllocation = Field(default_factory=DynamicAllocation)
    """Lets the number of executors follow the work."""
    restart_policy: RestartPolicy = Field(default_factory=RestartPolicy)
    """Whether and when an ended application runs again."""
    failure_retries: int | None = None
    """Accepted and unused, as in Kubeflow's operator. See `restartPolicy`."""
    retry_interval: int | None = None
    """Accepted and unused, as in Kubeflow's operator. See `restartPolicy`."""
    time_to_live_seconds: int | None = None
    """How long after its end the application is deleted."""
    monitoring: Monitoring = Field(default_factory=Monitoring)
    """Exports the pods' metrics to Prometheus."""
    ui_options: Annotated[Exposure | None, Field(alias="sparkUIOptions")] = None
    """The Service and the Ingress of Spark's UI."""
    driver_ingress_options: tuple[DriverIngress, ...] = ()
    """Further ports of the driver, each with a Service and an Ingress."""
    driver_pod_disruption_budget: bool = False
    """Whether a PodDisruptionBudget protects the driver, if the operator allows that."""
    batch_scheduler: str | None = None
    """The scheduler that starts the pods as a gang."""
    batch_scheduler_options: BatchSchedulerOptions = Field(default_factory=BatchSchedulerOptions)
    """The settings of that gang."""
    suspend: bool = False
    """Holds the application back, or stops it if it runs. Clearing it starts a new attempt."""
    managed_by: Literal["kueue.x-k8s.io/multikueue"] | None = None
    """Lets MultiKueue run it on a worker cluster. Set for you if the queue uses MultiKueue."""
