# This job is admitted before jobs of lower priority, and preempts them if the queue is full. It needs
# queues/priorities.yaml.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: high-priority
  labels:
    kueue.x-k8s.io/queue-name: spark
    kueue.x-k8s.io/priority-class: high
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "1"
