# Spark's history server, and the volume from which it reads event logs. Apply it with defaults.yaml in the
# namespace of your jobs. The volume needs a storage class that several nodes can mount, such as NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: spark-events
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spark-history
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: spark-history}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spark-history}
    spec:
      automountServiceAccountToken: false
      # The user `spark` of Apache's image. Drivers write their logs as that user.
      securityContext:
        runAsNonRoot: true
        runAsUser: 185
        fsGroup: 185
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: apache/spark:4.2.0
          command: [/opt/spark/bin/spark-class, org.apache.spark.deploy.history.HistoryServer]
          env:
            - name: SPARK_HISTORY_OPTS
              value: >-
                -Dspark.history.fs.logDirectory=file:///spark-events
                -Dspark.history.fs.cleaner.enabled=true
                -Dspark.history.fs.cleaner.maxAge=14d
          ports:
            - {name: http, containerPort: 18080}
          readinessProbe:
            httpGet: {path: /api/v1/version, port: http}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: events, mountPath: /spark-events}
      volumes:
        - name: events
          persistentVolumeClaim: {claimName: spark-events}
---
apiVersion: v1
kind: Service
metadata:
  name: spark-history
spec:
  selector: {app.kubernetes.io/name: spark-history}
  ports:
    - {name: http, port: 18080, targetPort: http}
