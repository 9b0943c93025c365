# This job's driver and executors run in one rack. Without the group name, the driver could get another rack than the
# executors. With `podset-preferred-topology`, the pods could spread over several racks when none has room for all of
# them. It needs queues/topology.yaml.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: topology
  labels:
    kueue.x-k8s.io/queue-name: racks
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "2"
  driverSpec:
    podTemplateSpec:
      metadata:
        annotations:
          kueue.x-k8s.io/podset-required-topology: example.com/rack
          kueue.x-k8s.io/podset-group-name: job
  executorSpec:
    podTemplateSpec:
      metadata:
        annotations:
          kueue.x-k8s.io/podset-required-topology: example.com/rack
          kueue.x-k8s.io/podset-group-name: job
