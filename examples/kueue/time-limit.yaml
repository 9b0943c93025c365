# This job fails once it has held quota for a minute. The time adds up across evictions.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: time-limit
  labels:
    kueue.x-k8s.io/queue-name: spark
    kueue.x-k8s.io/max-exec-time-seconds: "60"
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  driverArgs: ["100000"]
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "1"
