# For the clusters of `falsework sandbox --clusters 3`.
apiVersion: falsework.dev/v1
kind: Fleet
metadata: { name: acme }
spec:
  targets:
    - { name: dev, context: cluster-1, taskQueue: cluster-1, namespace: dev }
    - { name: staging, context: cluster-1, taskQueue: cluster-1, namespace: staging }
    - { name: eu, context: cluster-2, taskQueue: cluster-2, namespace: acme, params: { region: eu } }
    - { name: us, context: cluster-3, taskQueue: cluster-3, namespace: acme, params: { region: us } }
  environments:
    - { name: dev, targets: [dev] }
    - { name: staging, from: dev, targets: [staging], bake: 3s }
    - name: production
      from: staging
      waves:
        - { name: eu, targets: [eu], approval: true, bake: 3s }
        - { name: us, targets: [us] }
  releases:
    - name: cart
      source: cart/plan.yaml
      environments:
        production: { params: { replicas: 3 } }
    - name: search
      chart: { name: ./search/chart }
      environments:
        production: { values: [search/production.yaml] }
    - name: gateway
      kustomize: gateway
