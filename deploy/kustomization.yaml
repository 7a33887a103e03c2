# Installs the worker and the operator. docs/operator.md says what to set, and what to apply next.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: falsework
resources:
  - namespace.yaml
  - worker.yaml
  - operator.yaml
images:
  - name: falsework
    newTag: 0.3.0
configMapGenerator:
  - name: falsework
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal.svc:7233
      - TEMPORAL_NAMESPACE=default
      - FALSEWORK_TASK_QUEUE=falsework
