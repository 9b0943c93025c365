# Helm values: a standby replica on another node takes over when the leader is lost.
operatorDeployment:
  replicas: 2
  strategy: {type: RollingUpdate}
  operatorPod:
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/component: operator-deployment}
