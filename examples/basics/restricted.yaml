# For a namespace that enforces the `restricted` Pod Security Standard. Apache's image names its user, `spark`, and
# kubelet can check only a number, so `runAsNonRoot` needs `runAsUser` beside it. On OpenShift, leave `runAsUser` out.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: restricted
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
    podTemplateSpec: &restricted
      spec:
        securityContext:
          runAsNonRoot: true
          runAsUser: 185
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: spark
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
  executorSpec:
    podTemplateSpec: *restricted
