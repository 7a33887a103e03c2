# Block storage on a single node, which runs three of each daemon on consecutive ports.
apiVersion: operator.curve.io/v1
kind: CurveCluster
metadata:
  name: one-host
  namespace: curve-one-host
spec:
  curveVersion:
    image: opencurvedocker/curvebs:v1.2
  nodes: [node1]
  hostDataDir: /var/lib/curvebs-one-host
  etcd: { peerPort: 25800, clientPort: 25790 }
  mds: { port: 6720, dummyPort: 7720 }
  storage:
    nodes: [node1]
    port: 8220
    # One device for each of the three zones.
    devices:
      - { name: /dev/vdf, percentage: 50 }
      - { name: /dev/vdg, percentage: 50 }
      - { name: /dev/vdh, percentage: 50 }
