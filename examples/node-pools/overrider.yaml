# Apply this with kubectl. The daemon's next deploy reads it from the cluster.
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppOverrider
metadata:
  name: cache
  namespace: edge
subject: { apiVersion: apps.openyurt.io/v1alpha1, kind: YurtAppDaemon, name: cache }
entries:
  - pools: [harbour]
    items:
      - replicas: 3
        image: { containerName: cache, imageClaim: 'memcached:1.6.21-alpine' }
  - pools: ['*', -quarry]
    patches:
      - operation: add
        path: /spec/template/spec/containers/0/env/-
        value: { name: SITE, value: '{{nodepool}}' }
