# All four components, with lasting volumes and autoscaled compute nodes.
apiVersion: doris.selectdb.com/v1
kind: DorisCluster
metadata:
  name: sales
  namespace: doris
spec:
  feSpec:
    image: apache/doris:fe-2.1.8
    replicas: 3
    requests: { cpu: 2, memory: 8Gi }
    persistentVolumes:
      # Without a mountPath, a volume goes where the configuration keeps its data.
      - name: meta
        persistentVolumeClaimSpec:
          accessModes: [ReadWriteOnce]
          resources: { requests: { storage: 20Gi } }
  beSpec:
    image: apache/doris:be-2.1.8
    replicas: 3
    requests: { cpu: 4, memory: 16Gi }
    persistentVolumes:
      - name: data
        persistentVolumeClaimSpec:
          accessModes: [ReadWriteOnce]
          resources: { requests: { storage: 200Gi } }
  cnSpec:
    image: apache/doris:be-2.1.8
    requests: { cpu: 4, memory: 16Gi }
    autoScalingPolicy:
      minReplicas: 2
      maxReplicas: 6
      hpaPolicy:
        metrics:
          - type: Resource
            resource: { name: cpu, target: { type: Utilization, averageUtilization: 60 } }
  brokerSpec:
    image: apache/doris:broker-2.1.8
    replicas: 1
