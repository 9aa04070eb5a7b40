# For managed PostgreSQL and S3. Put your registry and tag in both places, and create the Secrets
# that docs/kubernetes.md lists.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  # - ../../tasks
components:
  - ../../tls
images:
  - {name: localhost/proctor-services, newName: registry.example.com/proctor-services, newTag: v1}
replicas:
  - {name: proctor-scheduler, count: 3}
  - {name: proctor-runner, count: 2}
  - {name: proctor-tester, count: 4}
configMapGenerator:
  - name: proctor
    namespace: proctor
    behavior: merge
    literals:
      - PROCTOR_POD_IMAGE=registry.example.com/proctor-sandbox:v1
      # - PROCTOR_HTTP_HOSTS=proctor.example.com
      # - PROCTOR_POD_PULL_SECRETS=registry-login
      # - PROCTOR_POD_RUNTIME_CLASS=gvisor
      # - PROCTOR_POD_NODE_SELECTOR=pool=sandboxes
      # - PROCTOR_POD_TOLERATIONS=pool=sandboxes:NoSchedule
      # - PROCTOR_TASK_NAMESPACE=proctor-tasks
      # - PROCTOR_TASK_REPOSITORY=registry.example.com/proctor-tasks
