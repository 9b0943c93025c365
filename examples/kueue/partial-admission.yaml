# This job asks for eight executors, but starts with as few as one. It does not get the others later; for that, see
# the examples in elastic/.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: partial-admission
  labels:
    kueue.x-k8s.io/queue-name: spark
  annotations:
    spark.operator/kueue-min-executors: "1"
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "8"
