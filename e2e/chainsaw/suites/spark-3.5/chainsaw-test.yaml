apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: spark-3-5
spec:
  description: A Spark 3.5 job with dynamic allocation grows and shrinks in a queue.
  bindings: [{name: kind, value: SparkApplication}, {name: name, value: steered}]
  steps:
    - name: has a queue
      try:
        - apply: {file: ../../../../examples/queues/single.yaml}
        - apply: {file: ../../../../examples/queues/priorities.yaml}
    - name: wants five executors and runs with three
      try:
        # Spark 3.5 ignores minMemoryOverhead, so each pod asks for 1 GiB and 40 %: 1433Mi.
        - script:
            content: |
              ../../fixtures/apply-changed.sh ../../fixtures/steered.yaml '
              spec:
                runtimeVersions: {sparkVersion: "3.5.10"}
                sparkConf: {spark.executor.minMemoryOverhead: 1g}'
        - assert:
            resource:
              apiVersion: spark.apache.org/v1
              kind: SparkApplication
              metadata: {name: steered}
              status:
                executors: {requested: 5, admitted: 3, ready: 3}
        - assert:
            file: ../../checks/charged.yaml
            bindings:
              - {name: pods, value: 4}
              - {name: requests, value: [["1", 1433Mi]]}
              - {name: total, value: ["4", 5732Mi]}
        - script:
            content: ../../checks/logged.sh steered-0-driver "Running Spark version 3.5.10"
      cleanup:
        - delete:
            ref: {apiVersion: spark.apache.org/v1, kind: SparkApplication, name: steered}
    - name: finds the right answer, and falls to its base
      try:
        - script:
            content: kubectl -n $NAMESPACE exec steered-0-driver -- touch /tmp/finish
        - script:
            content: ../../checks/logged.sh steered-0-driver "The sum of the squares is 385"
        - assert: {file: ../../checks/executors.yaml, bindings: [{name: count, value: 1}]}
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 2}]}
    - name: succeeds
      try:
        - script:
            content: kubectl -n $NAMESPACE exec steered-0-driver -- touch /tmp/exit
        - assert: {file: ../../checks/phase.yaml, bindings: [{name: phase, value: Succeeded}]}
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 0}]}
