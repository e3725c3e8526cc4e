# The servers are reached only from this namespace, and only on the ports that ask for a password.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servers
spec:
  podSelector:
    matchExpressions:
      - { key: app, operator: In, values: [redis, broker, objects] }
  ingress:
    - from:
        - podSelector: {}
      ports:
        - port: 6379
        - port: 8333
