apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbox-owner
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
---
# From outside the cluster, an owner needs this too.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbox-port-forward
rules:
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
