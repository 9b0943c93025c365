#!/bin/sh
# usage: logged.sh POD TEXT. Waits until `kubectl logs` shows the text.
# It gives up by itself, since chainsaw's timeout does not reach a script's children.
deadline=$(($(date +%s) + 170))
until kubectl -n "$NAMESPACE" logs "$1" 2>/dev/null | grep -F "$2"; do
  [ "$(date +%s)" -lt $deadline ] || exit 1
  sleep 1
done
