# Where tasks' own images run. Their pods are root and can write to their file system, so this is not
# part of the base. They have the same closed network and the same quota as other sandboxes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: proctor-tasks
resources:
  - ../sandboxes
  - access.yaml
patches:
  - target: {kind: Namespace}
    patch: |
      - {op: replace, path: /metadata/labels/pod-security.kubernetes.io~1enforce, value: baseline}
