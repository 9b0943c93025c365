#!/bin/sh
. ./common.sh
kubectl -n "$NAMESPACE" rollout status deployment/spark-history --timeout=120s
kubectl -n "$NAMESPACE" port-forward service/spark-history 18080 >/dev/null &
trap "kill $!" EXIT
link=$(spark-kueue ui -n "$NAMESPACE" watched --no-browser)
spark-kueue status -n "$NAMESPACE" watched | grep -F "$link"
await_page "$link" "Adding up"
