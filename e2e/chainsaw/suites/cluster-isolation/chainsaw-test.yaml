apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: cluster-isolation
spec:
  description: >-
    A driver collects a large result from one of two clusters in a namespace. That cluster and the operator run under
    a UID that their images do not know, as on OpenShift.
  bindings: [{name: kind, value: SparkApplication}, {name: name, value: collector}]
  steps:
    - name: has a queue
      try:
        - apply: {file: ../../../../examples/queues/single.yaml}
    - name: the operator runs under an arbitrary UID
      try:
        - script:
            content: |
              set -e
              operator="-n $OPERATOR_NAMESPACE deployment/spark-kubernetes-operator"
              kubectl patch $operator --patch='
              spec: {template: {spec: {securityContext: {runAsUser: 1000680000, runAsGroup: 0}}}}'
              kubectl rollout status $operator --timeout=170s
              kubectl exec $operator -- id -u | grep -x 1000680000
      cleanup:
        - script:
            content: |
              operator="-n $OPERATOR_NAMESPACE deployment/spark-kubernetes-operator"
              kubectl rollout undo $operator && kubectl rollout status $operator --timeout=170s
    - name: each worker joins its own master
      try:
        - script:
            content: |
              ../../fixtures/apply-changed.sh ../../../../examples/kueue/cluster.yaml '
              spec:
                masterSpec: &arbitrary
                  statefulSetSpec: {template: {spec: {securityContext: {runAsUser: 1000680000, runAsGroup: 0}}}}
                workerSpec: *arbitrary'
        - apply: {file: ../../../../examples/basics/cluster.yaml}
        - script:
            content: ../../checks/logged.sh queued-cluster-worker-0 "Successfully registered with master"
        - script:
            content: ../../checks/logged.sh standalone-worker-0 "Successfully registered with master"
        - script:
            content: ../../checks/logged.sh queued-cluster-master-0 "Registering worker"
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 2}]}
      cleanup:
        - delete:
            ref: {apiVersion: spark.apache.org/v1, kind: SparkCluster, name: queued-cluster}
    - name: the result comes from the chosen cluster, with no secret set
      try:
        - apply: {file: ../../fixtures/collector.yaml}
        - assert: {file: ../../checks/phase.yaml, bindings: [{name: phase, value: Succeeded}]}
        - script:
            content: |
              ../../checks/logged.sh collector-0-driver "Collected 2000000 bytes from queued-cluster-worker-0"
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 2}]}
