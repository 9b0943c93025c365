#!/bin/sh
. ./common.sh
cat >"$SCRATCH/watched.py" <<END
import os
import time

from pyspark import SparkContext

with SparkContext() as context:
    context.setJobDescription("Adding up")
    context.parallelize(range(10), 1).sum()
    while not os.access("/spark-events/.stop", os.F_OK):
        time.sleep(0.5)
END
spark-kueue submit -n "$NAMESPACE" --name watched --image apache/spark:4.2.0 --num-executors 1 "$SCRATCH/watched.py"
kubectl -n "$NAMESPACE" wait sparkapplication/watched --for=jsonpath='{.status.phase}'=Running --timeout=120s
spark-kueue ui -n "$NAMESPACE" watched --no-browser >"$SCRATCH/address" 2>"$SCRATCH/notes" &
ui=$!
trap 'kill $ui 2>/dev/null || true; cat "$SCRATCH/notes"' EXIT
until [ -s "$SCRATCH/address" ]; do
  kill -0 $ui
  sleep 0.5
done
await_page "$(cat "$SCRATCH/address")" "Adding up"
kubectl -n "$NAMESPACE" exec shelf -- touch events/.stop
wait $ui
grep -q "watched is Succeeded. Its history is at http://localhost:18080/history/" "$SCRATCH/notes"
