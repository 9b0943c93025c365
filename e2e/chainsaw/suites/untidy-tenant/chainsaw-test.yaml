# While this suite runs, tests/integration/untidy_node.py gives the namespace a webhook that injects a sidecar, a
# LimitRange, a ResourceQuota and restricted Pod Security. Its ledger checks that pods never exceed their quota.
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: untidy-tenant
spec:
  description: A job whose pods admission has changed is charged what they really request.
  bindings: [{name: kind, value: SparkApplication}, {name: name, value: restricted}]
  steps:
    - name: has a queue
      try:
        - apply: {file: ../../../../examples/queues/single.yaml}
    - name: the example is charged for its sidecars too
      try:
        - script:
            content: spark-kueue submit -n $NAMESPACE --queue spark ../../../../examples/basics/restricted.yaml
        # The sidecar's memory is the LimitRange's default.
        - assert:
            file: ../../checks/charged.yaml
            bindings:
              - {name: pods, value: 2}
              - {name: requests, value: [["1", 1408Mi], [500m, 64Mi]]}
              - {name: total, value: ["3", 2944Mi]}
      cleanup:
        - delete:
            ref: {apiVersion: spark.apache.org/v1, kind: SparkApplication, name: restricted}
    - name: succeeds although its sidecars never end, and gives the quota back
      try:
        - assert: {file: ../../checks/phase.yaml, bindings: [{name: phase, value: Succeeded}]}
        - assert: {file: ../../checks/released.yaml}
