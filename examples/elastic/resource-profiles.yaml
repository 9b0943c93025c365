# One stage of this job asks for larger executors. Each executor counts against the quota at its own size.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: resource-profiles
  labels:
    kueue.x-k8s.io/queue-name: spark
spec:
  pyFiles: local:///job/profiles.py
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.dynamicAllocation.enabled: "true"
    spark.dynamicAllocation.maxExecutors: "2"
  configMapSpecs:
    - name: resource-profiles-job
      data:
        profiles.py: |
          from pyspark import SparkContext
          from pyspark.resource import ExecutorResourceRequests, ResourceProfileBuilder

          context = SparkContext()
          large = ResourceProfileBuilder().require(ExecutorResourceRequests().cores(2).memory("2g")).build
          print("The sum is", context.range(1000, numSlices=4).withResources(large).sum())
          context.stop()
  driverSpec:
    podTemplateSpec:
      spec:
        containers:
          - name: spark
            volumeMounts:
              - {name: job, mountPath: /job}
        volumes:
          - name: job
            configMap: {name: resource-profiles-job}
