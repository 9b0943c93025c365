# The driver waits until you remove its scheduling gate. Its start timeout does not run until then.
#   kubectl patch pod scheduling-gates-0-driver --type=merge -p '{"spec": {"schedulingGates": null}}'
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: scheduling-gates
  labels:
    kueue.x-k8s.io/queue-name: spark
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "1"
  driverSpec:
    podTemplateSpec:
      spec:
        schedulingGates:
          - name: example.com/data-ready
