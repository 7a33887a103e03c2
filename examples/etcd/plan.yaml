# An etcd cluster that is upgraded and scaled member by member, with no operator.
apiVersion: falsework.dev/v1
kind: Plan
metadata: { name: etcd, namespace: etcd }
spec:
  parameters:
    image: { default: 'quay.io/coreos/etcd:v3.4.16', description: It needs a shell and grep }
    replicas: { default: 3, type: integer }
  steps:
    - name: etcd
      files: [etcd.yaml]
      members:
        # A leader hands over by itself as it stops.
        isLeader: { exec: [sh, /scripts/is-leader] }
        mayStop: { exec: [etcdctl, endpoint, health, --cluster] }
        recovered: { http: { port: client, path: /health }, pass: json.health == "true" }
        beforeAdd: { exec: [sh, /scripts/add, '${member.name}'], in: peer }
        beforeRemove: { exec: [sh, /scripts/remove, '${member.name}'], in: peer }
