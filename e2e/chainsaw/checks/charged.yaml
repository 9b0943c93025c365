# The application $name has $pods running pods, and the containers of each request $requests. Meanwhile the
# ClusterQueue `spark` has handed out $total. Amounts are pairs of CPUs and memory.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: spark
status:
  (flavorsReservation[0].resources[].total): ($total)
? >-
  (x_k8s_list($client, 'v1', 'Pod', $namespace)
  .items[?metadata.labels."spark.operator/spark-app-name" == $name && status.phase == 'Running'])
: (length(@)): ($pods)
  ~.(@):
    (spec.containers[].resources.requests.[cpu, memory]): ($requests)
