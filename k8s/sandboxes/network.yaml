# A sandbox needs no network: its owner calls it, and its gateway is tunnelled through that call.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-way-out
spec:
  podSelector: {}
  policyTypes: [Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: owners-only
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [network-check]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 61001}, {port: 61002}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: proctor
          podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [runner, tester]}
---
# Each new sandbox calls this pod until it no longer can. Only `no-way-out` may stand in its way.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: anyone-reaches-the-network-check
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: network-check}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 61002}]
