# Valkey with one primary, which hands over to a replica before it restarts or leaves. It needs no Sentinel for that.
apiVersion: falsework.dev/v1
kind: Plan
metadata: { name: valkey, namespace: valkey }
spec:
  parameters:
    image: { default: 'valkey/valkey:9.1.0' }
    replicas: { default: 3, type: integer, description: From 2 to 9 }
  steps:
    - name: valkey
      files: [valkey.yaml]
      members:
        isLeader: { exec: [sh, /scripts/admin, is-primary] }
        mayStop: { exec: [sh, /scripts/admin, is-replicated] }
        beforeStop: { exec: [sh, /scripts/admin, hand-over] }
        recovered: { exec: [sh, /scripts/admin, is-replicated] }
        beforeRemove: { exec: [sh, /scripts/admin, hand-over] }
