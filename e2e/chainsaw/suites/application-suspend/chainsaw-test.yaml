apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: application-suspend
spec:
  description: A running application loses an executor, is suspended, and is resumed.
  bindings: [{name: kind, value: SparkApplication}, {name: name, value: steered}]
  steps:
    - name: runs at a fixed size
      try:
        - apply: {file: ../../../../examples/queues/single.yaml}
        - apply: {file: ../../../../examples/queues/priorities.yaml}
        - apply:
            file: ../../fixtures/placeholder.yaml
            bindings: [{name: placeholder, value: placeholder}, {name: cpus, value: 4}]
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 4}]}
        - apply: {file: ../../fixtures/steered.yaml}
        - patch:
            resource:
              apiVersion: spark.apache.org/v1
              kind: SparkApplication
              metadata: {name: steered}
              spec:
                sparkConf: {spark.dynamicAllocation.enabled: "false", spark.executor.instances: "1"}
        - delete:
            ref: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, name: placeholder}
        - assert: {file: ../../checks/executors.yaml, bindings: [{name: count, value: 1}]}
        - assert:
            file: ../../checks/workload.yaml
            bindings: [{name: condition, value: PodsReady}, {name: reason, value: Started}]
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 2}]}
        - script:
            content: ../../checks/queue-is-fixed.sh sparkapp/steered
    - name: reports a lost executor and its replacement
      try:
        - script:
            content: ../../checks/logged.sh steered-0-driver "Registered executor"
        - script:
            content: kubectl -n $NAMESPACE delete pod -l spark.operator/spark-app-name=steered,spark-role=executor
        - assert:
            file: ../../checks/workload.yaml
            bindings: [{name: condition, value: PodsReady}, {name: reason, value: Recovered}]
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 2}]}
    - name: gives up its pods and quota when suspended
      try:
        - patch:
            resource:
              apiVersion: spark.apache.org/v1
              kind: SparkApplication
              metadata: {name: steered}
              spec: {suspend: true}
        - assert:
            resource:
              apiVersion: spark.apache.org/v1
              kind: SparkApplication
              metadata: {name: steered}
              status:
                phase: Suspended
                currentState: {currentStateSummary: Suspended, suspendReason: SpecSuspend}
        - assert: {file: ../../checks/released.yaml}
        - assert: {file: ../../checks/events.yaml, bindings: [{name: reasons, value: [Suspended]}]}
    - name: resumes as a new attempt, which is no restart
      try:
        - patch:
            resource:
              apiVersion: spark.apache.org/v1
              kind: SparkApplication
              metadata: {name: steered}
              spec: {suspend: false}
        - assert:
            resource:
              apiVersion: spark.apache.org/v1
              kind: SparkApplication
              metadata: {name: steered}
              status:
                currentAttemptSummary:
                  attemptInfo: {id: 1, restartCounter: 0}
        - assert: {file: ../../checks/executors.yaml, bindings: [{name: count, value: 1}]}
        - script:
            content: kubectl -n $NAMESPACE exec steered-1-driver -- touch /tmp/finish /tmp/exit
        - assert: {file: ../../checks/phase.yaml, bindings: [{name: phase, value: Succeeded}]}
        - script:
            content: ../../checks/logged.sh steered-1-driver "The sum of the squares is 385"
        - assert: {file: ../../checks/quota.yaml, bindings: [{name: cpus, value: 0}]}
