# The production overlay, with as many runners and testers as there is work for. It needs KEDA, and a
# Prometheus that scrapes the schedulers. Put that server's address in scaled-objects.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../production
  - scaled-objects.yaml
patches:
  # Otherwise each `kubectl apply` would undo the autoscaler's choice.
  - target: {kind: Deployment, name: "proctor-(runner|tester)"}
    patch: |
      - {op: remove, path: /spec/replicas}
  # Room for the pods of 8 runners and 16 testers.
  - target: {kind: ResourceQuota}
    patch: |
      - {op: replace, path: /spec/hard, value: {pods: "480", requests.cpu: "250", requests.memory: 1000Gi}}
