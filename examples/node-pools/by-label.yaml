# The same idea without OpenYurt: one Deployment for each zone that the nodes are labelled with.
apiVersion: falsework.dev/v1
kind: Plan
metadata:
  name: zone-cache
  namespace: edge
spec:
  steps:
    - name: caches
      forEach: { nodeLabel: topology.kubernetes.io/zone }
      rollout: { batchSize: 1 }
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: cache-${each.name}
          spec:
            selector:
              matchLabels: { app: cache, zone: '${each.name}' }
            template:
              metadata:
                labels: { app: cache, zone: '${each.name}' }
              spec:
                nodeSelector: { topology.kubernetes.io/zone: '${each.value}' }
                containers: [{ name: cache, image: 'memcached:1.6.21' }]
