# This job fills the queue for a long time, so that high-priority.yaml can preempt it. It keeps its place in the queue
# and starts again afterwards. That does not count as a restart, so it happens even with `restartPolicy: Never`. It
# needs queues/priorities.yaml.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: low-priority
  labels:
    kueue.x-k8s.io/queue-name: spark
    kueue.x-k8s.io/priority-class: low
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  driverArgs: ["100000"]
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "3"
