# deploy/make-secrets deploy/kubernetes/.env
# kubectl apply -f deploy/kubernetes/namespace.yaml
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lookalike

images:
  - name: lookalike
    newName: registry.example.com/lookalike # Where you pushed the image of deploy/Dockerfile.
    newTag: 0.3.0

secretGenerator:
  - name: passwords
    envs: [.env]
  - name: servers
    envs: [servers.env]

# Any setting of docs/configuration.md can go here, and overrules servers.env.
configMapGenerator:
  - name: settings
    literals:
      - LOOKALIKE_S3_ENDPOINT=http://objects:8333

resources:
  - network.yaml
  - gateway.yaml
  - workers.yaml
  - redis.yaml
  - objects.yaml

patches:
  - path: patches/every-pod.yaml
    target: { kind: Deployment|StatefulSet }
  - path: patches/every-part.yaml
    target: { kind: Deployment, labelSelector: "tier in (gateway, worker)" }
  - path: patches/every-worker.yaml
    target: { kind: Deployment, labelSelector: tier=worker }
  # For an archive that is indexed in place:
  # - path: patches/archive.yaml
  #   target: { kind: Deployment, labelSelector: "tier in (gateway, worker)" }
