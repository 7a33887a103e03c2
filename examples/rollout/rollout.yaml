# For the clusters of `falsework sandbox --clusters 3`.
apiVersion: falsework.dev/v1
kind: Rollout
metadata: { name: shop, namespace: shop }
spec:
  source: plan.yaml
  targets:
    - { name: staging, context: cluster-1, taskQueue: cluster-1, params: { replicas: 1 } }
    - { name: eu, context: cluster-2, taskQueue: cluster-2, labels: { tier: prod } }
    - { name: us, context: cluster-3, taskQueue: cluster-3, labels: { tier: prod } }
  waves:
    - { name: staging, targets: [staging], bake: 3s }
    - { name: production, selector: { tier: prod }, bake: 10s }
