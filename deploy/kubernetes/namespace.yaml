# Not in kustomization.yaml: `kubectl delete -k` would delete it, and with it the pictures' volume.
apiVersion: v1
kind: Namespace
metadata:
  name: lookalike
  labels:
    pod-security.kubernetes.io/enforce: restricted
