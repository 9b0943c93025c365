"""Reads a kubeconfig as kubectl does. The rules are those of client-go's `clientcmd` and `transport`."""
