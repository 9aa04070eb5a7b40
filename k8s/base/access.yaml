apiVersion: v1
kind: Namespace
metadata:
  name: proctor
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# For the runner and the tester. The others have no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandbox-owner
  namespace: proctor
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandbox-owner
  namespace: proctor-sandboxes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandbox-owner}
subjects:
  - {kind: ServiceAccount, name: sandbox-owner, namespace: proctor}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-the-scheduler-calls-the-rest
  namespace: proctor
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: proctor
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [scheduler]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/component: scheduler
    - ports: [{port: metrics}]
