# Helm values: where browsers find the server of examples/history-server. This address works while
# `kubectl port-forward service/spark-history 18080` runs. For a team, give that of your Ingress.
historyServer:
  url: http://localhost:18080
