apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: spark-connect
spec:
  description: The examples of docs/spark-connect.md run with only that page's Role, from outside the node and in a pod.
  timeouts: {exec: 8m}
  steps:
    - name: has a queue and a user
      try:
        - apply: {file: ../../../../examples/queues/single.yaml}
        - apply: {file: user.yaml}
        - script: {content: ./story.sh grant_rights}
      cleanup:
        - script:
            content: |
              kubectl -n $NAMESPACE delete --ignore-not-found role/spark-connect pod/client workload/urgent
              kubectl -n $NAMESPACE delete sparkapplications --all --cascade=foreground

    - name: a session waits for quota, answers, and is deleted with its block
      try:
        - script: {content: ./story.sh one_program}
        - assert: {file: ../../checks/released.yaml}

    - name: a named server grows, is busy with a query and a stream, and takes only clients with its token
      try:
        - script: {content: ./story.sh notebook}

    - name: it ends after its client was killed, and its quota returns
      try:
        - script: {content: ./story.sh idled}

    - name: connect starts it afresh, and a preemption is a clear error
      try:
        - script: {content: ./story.sh other_client}

    - name: an image with Spark 3.5 is refused, whatever version is declared
      try:
        - script: {content: ./story.sh no_tokens}
