apiVersion: v1
kind: Service
metadata: { name: valkey }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: valkey }
  ports: [{ name: valkey, port: 6379 }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: valkey-scripts }
data:
  admin: |
    self=$NAME.valkey
    hosts=$(for ordinal in 0 1 2 3 4 5 6 7 8; do echo "valkey-$ordinal.valkey"; done)
    ask() { valkey-cli -t 1 -h "$@" 2>/dev/null; }
    has() { ask "$1" info replication | grep -q "^$2"; }
    primary() {
      for host in $hosts; do has "$host" role:master && echo "$host" && return; done
      echo 'No member is the primary.' >&2
      return 1
    }

    case $1 in
      start)
        # Each member remembers its role in its own settings.
        if [ ! -e /data/valkey.conf ]; then
          until primary=$(primary) || [ "$NAME" = valkey-0 ]; do sleep 1; done
          printf '%s\n' 'dir /data' 'appendonly yes' 'protected-mode no' 'repl-diskless-sync-delay 0' \
            "replica-announce-ip $self" "${primary:+replicaof $primary 6379}" >/data/valkey.conf
        fi
        exec valkey-server /data/valkey.conf
        ;;
      is-ready) has 127.0.0.1 role:master || has 127.0.0.1 master_link_status:up ;;
      is-primary)
        # Status 126 says that there is no answer, which is not the same as no.
        has 127.0.0.1 role: || exit 126
        has 127.0.0.1 role:master
        ;;
      is-replicated) primary=$(primary) && has "$primary" 'slave0:.*state=online' ;;
      hand-over)
        # The primary holds back writes until a replica has them all.
        if has 127.0.0.1 role:master; then
          ask 127.0.0.1 failover timeout 3000
          until has 127.0.0.1 master_failover_state:no-failover; do sleep 0.1; done
        fi
        primary=$(primary) && [ "$primary" != "$self" ] || exit
        for host in $hosts; do
          [ "$host" = "$primary" ] || ask "$host" replicaof "$primary" 6379
          ask "$host" config rewrite
        done
        exit 0
        ;;
    esac
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: valkey }
spec:
  replicas: ${params.replicas}
  serviceName: valkey
  # After an outage, a replica is not ready until its primary is back, whichever ordinal that has.
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: valkey } }
  template:
    metadata: { labels: { app: valkey } }
    spec:
      containers:
        - name: valkey
          image: ${params.image}
          command: [sh, /scripts/admin, start]
          env: [{ name: NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }]
          readinessProbe: { exec: { command: [sh, /scripts/admin, is-ready] }, periodSeconds: 1, timeoutSeconds: 3 }
          volumeMounts: [{ name: data, mountPath: /data }, { name: scripts, mountPath: /scripts }]
      volumes: [{ name: scripts, configMap: { name: valkey-scripts } }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
