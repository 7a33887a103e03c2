# File storage on three nodes, in the newer shape of the resource.
apiVersion: operator.curve.io/v1
kind: Curvefs
metadata:
  name: file
  namespace: curvefs
spec:
  curveVersion:
    image: opencurvedocker/curvefs:v2.4
  nodes: [node1, node2, node3]
  dataDir: /var/lib/curvefs
  logDir: /var/log/curvefs
  copysets: 100
  etcd: { peerPort: 24800, clientPort: 24790 }
  mds: { port: 6710, dummyPort: 7710 }
  metaserver: { port: 16800, externalPort: 16800, instances: 1 }
