# An overlay adds the Secrets that docs/kubernetes.md lists.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../sandboxes
  - access.yaml
  - scheduler.yaml
  - runner.yaml
  - tester.yaml
  - scorer.yaml
  - reporter.yaml
  - web.yaml
patches:
  - path: every-deployment.yaml
    target: {kind: Deployment}
  - path: every-grpc-service.yaml
    target: {kind: Deployment, name: "proctor-(scheduler|runner|tester|scorer|reporter)"}
configMapGenerator:
  - name: proctor
    namespace: proctor
    literals:
      - PROCTOR_SCHEDULER=proctor-scheduler:50051
      - PROCTOR_RUNNER=proctor-runner:50051
      - PROCTOR_TESTER=proctor-tester:50051
      - PROCTOR_SCORER=proctor-scorer:50051
      - PROCTOR_REPORTER=proctor-reporter:50051
      - PROCTOR_HTTP_HOSTS=proctor-web proctor-web.proctor proctor-web.proctor.svc proctor-web.proctor.svc.cluster.local
      - PROCTOR_METRICS=0.0.0.0:9090
      - PROCTOR_POD_IMAGE=localhost/proctor-sandbox:dev
      - PROCTOR_RUNNER_CAPACITY=32
      - PROCTOR_TESTER_CAPACITY=4
      - PROCTOR_DRAIN_SECONDS=3540 # a minute less than terminationGracePeriodSeconds
