apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: application-rerun
spec:
  description: A job with event logs on fails once, and succeeds when the same line is submitted again.
  bindings: [{name: kind, value: SparkApplication}, {name: name, value: flaky}]
  steps:
    - name: has a queue
      try:
        - apply: {file: ../../../../examples/queues/single.yaml}
    - name: a script in the working folder runs, and fails
      try:
        - apply: {file: ../../fixtures/shelf.yaml}
        - script:
            content: kubectl -n $NAMESPACE wait pod/shelf --for=condition=Ready --timeout=170s
        - script:
            content: ../../fixtures/submit-flaky.sh
            check:
              ($error != null): true
              (contains($stdout, 'The sum is 45')): true
              (contains($stdout, 'The first run fails')): true
        - assert: {file: ../../checks/phase.yaml, bindings: [{name: phase, value: Failed}]}
      cleanup:
        - delete:
            ref: {apiVersion: spark.apache.org/v1, kind: SparkApplication, name: flaky}
    - name: succeeds on --rerun-failed
      try:
        - script:
            content: ../../fixtures/submit-flaky.sh
        - assert: {file: ../../checks/phase.yaml, bindings: [{name: phase, value: Succeeded}]}
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 0}]}
    - name: has left a finished event log for each run
      try:
        - script:
            content: kubectl -n $NAMESPACE exec shelf -- find events -type f -name 'events_1_*' -size +0
            check:
              (length(split(trim_space($stdout), `"\n"`))): 2
        - script:
            content: kubectl -n $NAMESPACE exec shelf -- find events -name '*.inprogress'
            check: {($error): null, ($stdout): ""}
