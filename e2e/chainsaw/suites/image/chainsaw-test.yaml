apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: image
spec:
  description: The Spark image has the user and the folder rights on which the other suites rely.
  steps:
    - name: kubelet refuses runAsNonRoot without runAsUser, since the user has a name
      try:
        - apply:
            resource:
              apiVersion: v1
              kind: Pod
              metadata: {name: named-user}
              spec:
                securityContext: {runAsNonRoot: true}
                containers: [{name: main, image: "apache/spark:4.2.0"}]
        - assert:
            resource:
              apiVersion: v1
              kind: Pod
              metadata: {name: named-user}
              status:
                (containerStatuses[].state.waiting):
                  - (contains(message || '', 'non-numeric user (spark)')): true
    - name: an arbitrary UID can write neither to Spark's home nor to the working folder
      try:
        - apply:
            resource:
              apiVersion: v1
              kind: Pod
              metadata: {name: arbitrary-uid}
              spec:
                restartPolicy: Never
                securityContext: {runAsUser: 1000680000, runAsGroup: 0}
                containers:
                  - name: main
                    image: apache/spark:4.2.0
                    args: [sh, -c, "test ! -w /opt/spark && test ! -w . && echo $(stat -c '%U:%G %a' /opt/spark .)"]
        - script:
            content: ../../checks/logged.sh arbitrary-uid "spark:spark 755 spark:spark 775"
