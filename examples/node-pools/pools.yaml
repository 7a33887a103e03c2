# Three edge pools and a cloud pool. A node is in the pool that its label apps.openyurt.io/nodepool names.
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: harbour
  labels: { openyurt.io/node-pool-type: edge }
spec:
  type: Edge
  taints: [{ key: example.com/site, value: harbour, effect: NoSchedule }]
---
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: quarry
  labels: { openyurt.io/node-pool-type: edge }
spec: { type: Edge }
---
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: airfield
  labels: { openyurt.io/node-pool-type: edge }
spec: { type: Edge }
---
apiVersion: apps.openyurt.io/v1beta1
kind: NodePool
metadata:
  name: central
  labels: { openyurt.io/node-pool-type: cloud }
spec: { type: Cloud }
