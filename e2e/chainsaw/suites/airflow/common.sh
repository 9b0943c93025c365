# What the suite's scripts share. $AIRFLOW is the program, and $SCRATCH a folder that lasts as long as the suite.
set -eu
EXAMPLES=$PWD/../../../../examples
APPLICATIONS=sparkapplications.sparkoperator.k8s.io
export AIRFLOW_HOME="$SCRATCH/airflow" AIRFLOW__CORE__LOAD_EXAMPLES=false
started=""

k() { kubectl -n "$NAMESPACE" "$@"; }

# Runs a command in the background, with its output in $SCRATCH/$1.log. The script's end stops it.
start() {
  log=$SCRATCH/$1.log
  shift
  : > "$log"
  timeout 280 "$@" >> "$log" 2>&1 &
  started="$started $!"
}

finish() {
  failed=$?
  kill $started 2> /dev/null || true
  [ $failed = 0 ] || tail -n 60 "$SCRATCH"/*.log | cut -c -400
  rm -f "$SCRATCH"/*.log
}
trap finish EXIT

# Gives the DAGs only the rights of the service account $1.
act_as() {
  token=$(k create token "$1")
  kubectl config view --minify --flatten > "$SCRATCH/kubeconfig"
  kubectl --kubeconfig="$SCRATCH/kubeconfig" config set-credentials "$1" --token="$token"
  kubectl --kubeconfig="$SCRATCH/kubeconfig" config set-context --current --user="$1" --namespace="$NAMESPACE"
}

# Starts one run of a DAG. Airflow imports spark_kueue from this checkout.
start_dag() {
  start "$1" env PYTHONPATH="$EXAMPLES/.." KUBECONFIG="$SCRATCH/kubeconfig" "$AIRFLOW" dags test "$@"
}

# Starts the DAG run_spark on the example's manifest, with $1 as the number of SparkPi's tasks.
start_spark() {
  sed "s/\"10\"/\"$1\"/; s/airflow-pi/${2:-airflow-pi}/" "$EXAMPLES/airflow/stock/pi.yaml" > "$AIRFLOW_HOME/dags/pi.yaml"
  start drivers kubectl -n "$NAMESPACE" get pods --watch --selector=spark-role=driver,dag_id \
    --output='jsonpath={.metadata.labels.try_number} {.metadata.uid}{"\n"}'
  start jobs kubectl -n "$NAMESPACE" get $APPLICATIONS --watch \
    --output='jsonpath=try {.spec.driver.labels.try_number}: {.status.applicationState.state} {.status.reason}{"\n"}'
  start_dag run_spark
}

# Prints the try of each driver pod that has existed since start_spark, such as "1 2".
tries_with_a_driver() { sort -u "$SCRATCH/drivers.log" | cut -d' ' -f1 | xargs; }

logged() { grep -E -m1 "$2" "$SCRATCH/$1.log"; }

# Repeats a command until it succeeds. It gives up by itself, since chainsaw's timeout does not reach it.
eventually() {
  deadline=$(($(date +%s) + 170))
  until "$@"; do
    [ "$(date +%s)" -lt $deadline ]
    sleep 0.5
  done
}

take_all_quota() {
  k create --filename=urgent.yaml
  k wait workload/urgent --for=condition=Admitted --timeout=2m
}

delete_jobs() { k delete $APPLICATIONS --selector=kueue.x-k8s.io/queue-name=spark --cascade=foreground; }
