#!/bin/sh
# Runs a step of e2e/chainsaw/spark_connect.py outside the node: in a network namespace whose only route leads to
# the API server's address, and not to pods or Services.
set -eu
ip netns add laptop
trap 'ip link delete to-laptop; ip netns delete laptop' EXIT
ip link add to-laptop type veth peer name to-node netns laptop
ip link set to-laptop up
ip route add 10.250.0.2 dev to-laptop
ip -n laptop link set lo up
ip -n laptop address add 10.250.0.2/32 dev to-node
ip -n laptop link set to-node up
ip -n laptop route add 10.244.0.1 dev to-node
view() { kubectl config view --minify --flatten "$@"; }
view --output='jsonpath={..certificate-authority-data}' | base64 --decode > "$SCRATCH/authority"
view | sed "s|//127.0.0.1:|//10.244.0.1:|; s|certificate-authority-data: .*|certificate-authority: $SCRATCH/authority|" \
  > "$SCRATCH/administrator"
cd ../../../..
nsenter --net=/run/netns/laptop timeout 460 python -m e2e.chainsaw.spark_connect "$1"
