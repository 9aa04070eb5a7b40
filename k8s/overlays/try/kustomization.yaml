# All of Proctor on one small node, with its own PostgreSQL and S3. Its passwords are public.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - postgres.yaml
  - seaweedfs.yaml
replicas:
  - {name: proctor-tester, count: 1}
  - {name: proctor-scorer, count: 1}
  - {name: proctor-reporter, count: 1}
  - {name: proctor-web, count: 1}
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/resources/requests
        value: {cpu: 50m, memory: 200Mi, ephemeral-storage: 1Gi}
configMapGenerator:
  - name: proctor
    namespace: proctor
    behavior: merge
    literals:
      - PROCTOR_POD_REQUESTS=cpu=100m
      - PROCTOR_POD_LIMITS=memory=1Gi,ephemeral-storage=4Gi
      - PROCTOR_RUNNER_CAPACITY=2
      - PROCTOR_TESTER_CAPACITY=2
secretGenerator:
  - name: proctor-services
    namespace: proctor
    literals:
      - PROCTOR_SERVICE_TOKEN=try-proctor-services
  - name: proctor-clients
    namespace: proctor
    literals:
      - PROCTOR_TOKEN=try-proctor
  - name: proctor-storage
    namespace: proctor
    literals:
      - PROCTOR_DATABASE_URL=postgresql://postgres@postgres/postgres
      - PROCTOR_STORE_KEY=try-proctor-with-this-public-store-key
      - PGPASSWORD=try-proctor
      - PROCTOR_ARTIFACTS_URL=s3://proctor
      - AWS_ENDPOINT_URL=http://seaweedfs:8333
      - AWS_ACCESS_KEY_ID=proctor
      - AWS_SECRET_ACCESS_KEY=try-proctor
