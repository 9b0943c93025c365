# The keys and object names are those of Apache's chart, so its values files and releases carry over.
# values.schema.json is generated from this file: run `make generate` after a change.

# Names the Deployment, and is the `spark.operator/name` label of what the operator creates.
nameOverride: ""

image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: spark-kueue
  # Empty means the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

operatorDeployment:
  # More than one turns on leader election and adds a PodDisruptionBudget.
  replicas: 1
  # Any type but Recreate turns on leader election, since two pods overlap in a rollout.
  strategy:
    type: Recreate
  networkPolicy:
    # Closes every port of the operator's pod but the probes'.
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
        # Passed on to drivers.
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
  # The operator's rights in every namespace...
  clusterRole: {create: true, name: spark-operator-clusterrole}
  clusterRoleBinding: {create: true, name: spark-operator-clusterrolebinding}
  # ...or only in those of workloadResources.namespaces.data.
  role: {create: false, name: spark-operator-role}
  roleBinding:
    create: false
    name: spark-operator-rolebinding
    roleRef: {kind: Role, name: spark-operator-role}
  # Read-only rights on cluster-scoped kinds, such as Kueue's flavors, which no Role can give. With
  # per-namespace rights, also the ClusterRole that lets the operator clean up in a namespace that is being deleted.
  clusterReader: {create: true}
  # Reading the dynamic configuration's ConfigMap.
  configManagement:
    create: true
    roleName: spark-operator-config-monitor
    roleBindingName: spark-operator-config-monitor-role-binding
  kueue:
    # Sets the operator's property, its rights on Kueue's kinds, Kueue's rights on ours, and the policy
    # that keeps the queue label of a started resource.
    enabled: true
    # The account that Kueue's controller runs as.
    serviceAccount: {name: kueue-controller-manager, namespace: kueue-system}
    multiKueue:
      # On a manager cluster: lets Kueue copy the status back from the workers.
      manager: false
      # On a worker cluster: the RBAC subjects that the manager connects as.
      workerSubjects: []
  labels:
    app.kubernetes.io/component: operator-rbac
  annotations: {}

# Where Spark runs, and the account of its drivers.
workloadResources:
  namespaces:
    # Empty means the release's namespace.
    data: []
    create: true
    # Whether the operator watches exactly these. If false, set the `watchedNamespaces` property.
    overrideWatchedNamespaces: true
  serviceAccount: {create: true, name: spark}
  # The binding refers to the ClusterRole if that is created, else to the Role. It never leaves its namespace.
  clusterRole: {create: true, name: spark-workload-clusterrole}
  role: {create: false, name: spark-workload-role}
  roleBinding: {create: true, name: spark-workload-rolebinding}
  # Canaries: the liveness probe fails when the operator stops seeing its own edits to them.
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
    # Running jobs outlive the release.
    helm.sh/resource-policy: keep

operatorConfiguration:
  # Java properties, one on each line. They win over those that the chart sets.
  spark-operator.properties: ""
  configMap:
    labels: {}
    annotations: {}
  # Properties that change without a restart.
  dynamicConfig:
    enabled: false
    # configMap: watched through the API. file: the same ConfigMap, mounted and polled.
    source: configMap
    # Whether the chart creates the ConfigMap, from `data`.
    create: false
    data: {}
    annotations:
      helm.sh/resource-policy: keep

monitoring:
  # The `job` label that the PodMonitor gives the metrics and the alerts look for. One for each release.
  job: spark-kueue
  # These two need the Prometheus Operator's CRDs. Give them the labels that your Prometheus selects.
  podMonitor: {enabled: false, interval: 30s, path: /prometheus, labels: {}}
  prometheusRule: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
