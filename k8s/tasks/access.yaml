apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: task-owner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandbox-owner}
subjects:
  - {kind: ServiceAccount, name: sandbox-owner, namespace: proctor}
