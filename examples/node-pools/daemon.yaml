# A cache in every edge pool, each behind its own Service, updated two pools at a time.
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata:
  name: cache
  namespace: edge
spec:
  selector:
    matchLabels: { app: cache }
  nodepoolSelector:
    matchLabels: { openyurt.io/node-pool-type: edge }
  batchSize: 2
  serviceTemplate:
    spec:
      ports: [{ port: 11211 }]
  workloadTemplate:
    deploymentTemplate:
      spec:
        replicas: 1
        template:
          metadata:
            labels: { app: cache }
          spec:
            containers:
              - name: cache
                image: memcached:1.6.21
                env: [{ name: TZ, value: UTC }]
                readinessProbe: { tcpSocket: { port: 11211 } }
