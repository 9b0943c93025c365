apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: topology
spec:
  description: Kueue places the driver and its executors in one rack.
  bindings: [{name: kind, value: SparkApplication}, {name: name, value: topology}]
  steps:
    - name: waits while no node is in a rack
      try:
        - apply: {file: ../../../../examples/queues/topology.yaml}
        - apply: {file: ../../../../examples/kueue/topology.yaml}
        - patch:
            resource:
              apiVersion: spark.apache.org/v1
              kind: SparkApplication
              metadata: {name: topology}
              spec:
                applicationTolerations: {resourceRetainPolicy: Always}
        - assert:
            resource:
              apiVersion: kueue.x-k8s.io/v1beta2
              kind: Workload
              metadata: {name: sparkapplication-topology}
              status:
                (conditions[?type == 'QuotaReserved'].status): ["False"]
    - name: runs where Kueue has placed it
      try:
        - script:
            content: kubectl label nodes --all example.com/pool=spark example.com/rack=a
        - assert:
            resource:
              apiVersion: v1
              kind: Pod
              metadata:
                labels: {spark.operator/spark-app-name: topology, spark-role: driver}
              spec:
                (nodeSelector."kubernetes.io/hostname" == nodeName): true
                nodeSelector: {example.com/pool: spark}
                (schedulingGates): null
        - assert:
            resource:
              apiVersion: v1
              kind: Pod
              metadata:
                labels: {spark.operator/spark-app-name: topology, spark-role: executor}
              spec:
                (nodeSelector."kubernetes.io/hostname" == nodeName): true
                nodeSelector: {example.com/pool: spark}
                (schedulingGates): null
        - assert: {file: ../../checks/phase.yaml, bindings: [{name: phase, value: Succeeded}]}
        - assert:
            resource:
              apiVersion: kueue.x-k8s.io/v1beta2
              kind: Workload
              metadata: {name: sparkapplication-topology}
              spec:
                (podSets[].topologyRequest.required): [example.com/rack, example.com/rack]
              status:
                (length(admission.podSetAssignments[].topologyAssignment)): 2
        - script:
            content: ../../checks/logged.sh topology-0-driver "Pi is roughly 3.1"
      cleanup:
        - script:
            content: kubectl label nodes --all example.com/pool- example.com/rack-
