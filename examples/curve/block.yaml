# Block storage on three nodes of three devices each, with snapshots and monitoring.
apiVersion: operator.curve.io/v1
kind: CurveCluster
metadata:
  name: block
  namespace: curve
spec:
  curveVersion:
    # Grafana gets the dashboards that the image has: none before v1.2.7, and none in v2.4 or v2.5.
    image: opencurvedocker/curvebs:v1.2
  nodes: [node1, node2, node3]
  hostDataDir: /var/lib/curvebs
  etcd: { peerPort: 23800, clientPort: 23790 }
  mds: { port: 6700, dummyPort: 7700 }
  storage:
    nodes: [node1, node2, node3]
    port: 8200
    copySets: 100
    # Each must be blank on every storage node.
    devices:
      - { name: /dev/vdc, percentage: 80 }
      - { name: /dev/vdd, percentage: 80 }
      - { name: /dev/vde, percentage: 80 }
  snapShotClone:
    enable: true
    port: 5555
    dummyPort: 8800
    proxyPort: 8900
    s3Config:
      # Either key may instead be { secretKeyRef: { name: s3, key: ak } }.
      ak: example-access-key
      sk: example-secret-key
      nosAddress: s3.example.com:9000
      bucketName: snapshots
  monitor:
    enable: true
    monitorHost: node1
    prometheus: { retentionTime: 7d, retentionSize: 64GB }
    # Without a passWord, one is generated into the Secret curve-grafana-admin.
    grafana: { userName: admin }
