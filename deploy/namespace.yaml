apiVersion: v1
kind: Namespace
metadata:
  name: falsework
  labels:
    pod-security.kubernetes.io/enforce: restricted
