# The keys and object names are those of Apache's chart, so you can keep your values files and upgrade your release.
# values.schema.json is generated from this file: run `make generate` after a change.

# Names the Deployment, and is the `spark.operator/name` label of what the operator creates.
nameOverride: ""

image:
  # The operator's image. To build your own, see docs/install.md.
  repository: spark-kueue
  # If this is empty, the tag is the chart's appVersion.
  tag: ""
  # If this is set, the tag is ignored.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

operatorDeployment:
  # With more than one replica, the chart turns on leader election and adds a PodDisruptionBudget.
  replicas: 1
  # Any type but Recreate turns on leader election, since two pods overlap in a rollout.
  strategy:
    type: Recreate
  networkPolicy:
    # Blocks traffic to every port of the operator's pod, except the port of the probes.
    enabled: false
    # NetworkPolicyPeers that may still read the metrics.
    metricsIngress: []
  operatorPod:
    priorityClassName: ""
    annotations: {}
    labels: {}
    affinity: {}
    nodeSelector: {}
    tolerations: []
    topologySpreadConstraints: []
    additionalContainers: []
    volumes: []
    securityContext: {}
    dnsPolicy: ""
    dnsConfig: {}
    operatorContainer:
      env:
        # The operator passes this variable on to drivers.
        - name: SPARK_USER
          value: spark
      envFrom: []
      volumeMounts: []
      resources:
        requests: {cpu: 100m, memory: 320Mi, ephemeral-storage: 64Mi}
        limits: {cpu: "1", memory: 2Gi, ephemeral-storage: 2Gi}
      probes:
        port: 19091
        startupProbe: {periodSeconds: 2, failureThreshold: 150, timeoutSeconds: 5}
        readinessProbe: {periodSeconds: 5, failureThreshold: 3, timeoutSeconds: 5}
        livenessProbe: {periodSeconds: 10, failureThreshold: 3, timeoutSeconds: 5}
      metrics:
        port: 19090
      # Meets the `restricted` Pod Security Standard. It names no user, so that OpenShift can assign one.
      securityContext:
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}

operatorRbac:
  serviceAccount: {create: true, name: spark-operator}
  # These two give the operator its rights in every namespace.
  clusterRole: {create: true, name: spark-operator-clusterrole}
  clusterRoleBinding: {create: true, name: spark-operator-clusterrolebinding}
  # Create these two instead to give it rights only in the namespaces of workloadResources.namespaces.data.
  role: {create: false, name: spark-operator-role}
  roleBinding:
    create: false
    name: spark-operator-rolebinding
    roleRef: {kind: Role, name: spark-operator-role}
  # Creates a ClusterRole to read cluster-scoped kinds such as Kueue's flavors, which a Role cannot allow. With
  # per-namespace rights, it also creates the ClusterRole for cleaning up in a namespace that is being deleted.
  clusterReader: {create: true}
  # Lets the operator read the ConfigMap of the dynamic configuration.
  configManagement:
    create: true
    roleName: spark-operator-config-monitor
    roleBindingName: spark-operator-config-monitor-role-binding
  kueue:
    # Turns on Kueue support in the operator. The chart then gives the operator rights on Kueue's kinds and Kueue
    # rights on the Spark kinds, and installs the policy that refuses to change a started job's queue label.
    enabled: true
    # The service account that Kueue's controller runs as.
    serviceAccount: {name: kueue-controller-manager, namespace: kueue-system}
    multiKueue:
      # On a manager cluster: lets Kueue copy the status back from the workers.
      manager: false
      # On a worker cluster: the RBAC subjects that the manager connects as.
      workerSubjects: []
  labels:
    app.kubernetes.io/component: operator-rbac
  annotations: {}

# The namespaces in which Spark jobs run, and the service account of their drivers.
workloadResources:
  namespaces:
    # If this list is empty, jobs run in the release's namespace.
    data: []
    create: true
    # Whether the operator watches exactly these namespaces. If false, set the `watchedNamespaces` property.
    overrideWatchedNamespaces: true
  # If the chart creates this account, a driver that names none runs as it.
  serviceAccount: {create: true, name: spark}
  # The RoleBinding refers to the ClusterRole if that is created, and otherwise to the Role. Either way, drivers
  # get rights only in their own namespace.
  clusterRole: {create: true, name: spark-workload-clusterrole}
  role: {create: false, name: spark-workload-role}
  roleBinding: {create: true, name: spark-workload-rolebinding}
  # Sentinels are dummy resources that the operator keeps editing. Its liveness probe fails if it stops seeing
  # those edits.
  sparkApplicationSentinel:
    create: false
    name: spark-app-sentinel
    sentinelNamespaces: {data: []}
  sparkClusterSentinel:
    create: false
    name: spark-cluster-sentinel
    sentinelNamespaces: {data: []}
  labels:
    app.kubernetes.io/component: spark-workload
  annotations:
    # Helm keeps these objects when you uninstall, because running jobs still need them.
    helm.sh/resource-policy: keep

# Part of an application's spec, which applies in every namespace under the job's own values and under the
# namespace's SparkDefaults. See docs/defaults.md.
jobDefaults: {}

historyServer:
  # Where users' browsers find Spark's history server, which this chart does not install. See docs/spark-ui.md.
  url: ""

kubeflow:
  # Serves Kubeflow's SparkApplication and ScheduledSparkApplication too. Stop Kubeflow's own operator first, and
  # apply `spark-kueue crds --kubeflow`. See docs/kubeflow.md.
  enabled: false

operatorConfiguration:
  # Java properties, one on each line. They override the properties that the chart sets.
  spark-operator.properties: ""
  configMap:
    labels: {}
    annotations: {}
  # Properties that change without a restart.
  dynamicConfig:
    enabled: false
    # With `configMap`, the operator watches the ConfigMap through the API. With `file`, it mounts the same
    # ConfigMap and polls the file.
    source: configMap
    # Whether the chart creates the ConfigMap, from `data`.
    create: false
    data: {}
    annotations:
      helm.sh/resource-policy: keep

monitoring:
  # The PodMonitor gives the metrics this `job` label, and the alerts select by it. Give each release its own.
  job: spark-kueue
  # These two need the Prometheus Operator's CRDs. Give them the labels that your Prometheus selects.
  podMonitor: {enabled: false, interval: 30s, path: /prometheus, labels: {}}
  prometheusRule: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
