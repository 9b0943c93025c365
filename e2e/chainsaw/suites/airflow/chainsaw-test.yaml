apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: airflow
spec:
  description: Real Airflow runs the examples' DAGs, with our operator and with its own tasks for Kubeflow's API.
  timeouts: {exec: 5m}
  steps:
    - name: has Kubeflow's API, a queue and Airflow
      try:
        - script:
            content: |
              set -eu
              spark-kueue crds --kubeflow | kubectl apply --server-side --force-conflicts -f -
              helm upgrade spark ../../../../deploy/chart --namespace "$OPERATOR_NAMESPACE" \
                --reset-then-reuse-values --set kubeflow.enabled=true
        - apply: {file: ../../../../examples/queues/single.yaml}
        - apply: {file: ../../../../examples/airflow/rights.yaml}
        - apply: {file: ../../../../examples/airflow/stock/rights.yaml}
        - script:
            content: |
              . ./common.sh
              mkdir -p "$AIRFLOW_HOME/dags" "$AIRFLOW_HOME/config"
              cp "$EXAMPLES"/airflow/dags/*.* "$EXAMPLES"/airflow/stock/spark_dags.py "$EXAMPLES"/airflow/stock/pi.yaml \
                "$AIRFLOW_HOME/dags"
              cp airflow_local_settings.py "$AIRFLOW_HOME/config"
              env -u PYTHONPATH "$AIRFLOW" db migrate
              kubectl rollout status deployment/spark-kubernetes-operator --namespace "$OPERATOR_NAMESPACE"
      cleanup:
        - script:
            content: |
              . ./common.sh
              k delete workload/urgent --ignore-not-found
              delete_jobs

    - name: SparkKueueOperator runs the manual's DAG
      try:
        - script:
            content: |
              . ./common.sh
              act_as airflow-spark-kueue
              start_dag report
              wait $!
              [ "$(grep -c "Pi is roughly 3" "$SCRATCH/report.log")" = 4 ]
      finally:
        - script:
            content: |
              . ./common.sh
              k delete sparkapplications.spark.apache.org --selector=spark.operator/airflow-dag=report --cascade=foreground

    - name: the stock operator reports a success, and deletes its job
      try:
        - script:
            content: |
              . ./common.sh
              act_as airflow
              start_spark 10 a-name-that-airflow-cuts-to-the-longest-that-a-label-may-have-and-no-less
              wait $!
              logged run_spark "Pi is roughly 3"
              [ "$(tries_with_a_driver)" = 1 ]
              [ -z "$(k get $APPLICATIONS --output=name)" ]
        - assert: {file: ../../checks/released.yaml}

    - name: the sensor reports the success of a job that has waited for quota
      try:
        - script:
            content: |
              . ./common.sh
              take_all_quota
              k create --filename="$EXAMPLES/kubeflow/pi.yaml"
              start_dag await_spark
              eventually logged await_spark "still in state: SUBMITTED"
              k delete workload/urgent
              wait $!
              logged await_spark "Pi is roughly 3"
              k get $APPLICATIONS/kubeflow-pi --output='jsonpath={.status.executorState}' | grep exec-1
              delete_jobs

    - name: both report a failure
      try:
        - script:
            content: |
              . ./common.sh
              sed 's/"10"/"many"/; s/airflow-pi/broken/' "$EXAMPLES/airflow/stock/pi.yaml" | k create --filename=-
              export RETRIES=0
              start_spark many
              wait $! && exit 1
              logged run_spark NumberFormatException
              logged run_spark "Spark Job Failed|returned a failure"
              start_dag await_spark --conf '{"application": "broken"}'
              wait $! && exit 1
              logged await_spark NumberFormatException
              logged await_spark "failed with state: FAILED"
              delete_jobs

    - name: after a preemption, only the retry's job runs
      try:
        - script:
            content: |
              . ./common.sh
              start_spark "{{ 20000 if ti.try_number == 1 else 10 }}"
              eventually logged run_spark "Finished task"
              # Meanwhile, Spark's UI is behind the Service that the status names.
              set -- $(k get $APPLICATIONS --output='jsonpath={..driverInfo.podName} {..driverInfo.webUIServiceName}')
              k exec "$1" -- bash -c ": > /dev/tcp/$2/4040"
              take_all_quota
              k delete workload/urgent
              wait $!
              logged jobs "try 1: FAILED Preempted"
              logged run_spark "Pi is roughly 3"
              [ "$(tries_with_a_driver)" = "1 2" ]
              delete_jobs

    - name: after a timeout in the queue, only the retry's job runs
      try:
        - script:
            content: |
              . ./common.sh
              take_all_quota
              export STARTUP_TIMEOUT_SECONDS=15
              start_spark 10
              eventually logged jobs "try 1: FAILED Superseded"
              k delete workload/urgent
              wait $!
              logged run_spark "Pi is roughly 3"
              # On a slow machine the second try may time out too.
              tries_with_a_driver | grep '^[2-4]'
              delete_jobs
        - assert: {file: ../../checks/released.yaml}
