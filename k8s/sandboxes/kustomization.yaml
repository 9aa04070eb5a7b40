# Where sandbox pods run. This alone is enough for `proctor run --sandbox kubernetes`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: proctor-sandboxes
resources:
  - namespace.yaml
  - network.yaml
  - role.yaml
