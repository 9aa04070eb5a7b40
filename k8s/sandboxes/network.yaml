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
  podSelector: {}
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
    # So that only `no-way-out` stands in the way of the start-up check.
    - ports: [{port: 61002}]
      from:
        - podSelector: {}
