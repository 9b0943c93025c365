# This job stays out of the queue, and holds no quota, until you remove the annotation:
#   kubectl annotate sparkapp admission-gate kueue.x-k8s.io/admission-gated-by-
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: admission-gate
  labels:
    kueue.x-k8s.io/queue-name: spark
  annotations:
    kueue.x-k8s.io/admission-gated-by: example.com/budget
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "1"
