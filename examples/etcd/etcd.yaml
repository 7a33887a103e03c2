apiVersion: v1
kind: Service
metadata: { name: etcd }
spec:
  clusterIP: None
  # Members must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: { app: etcd }
  ports: [{ name: client, port: 2379 }]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: etcd-size
  # Only a first start reads it.
  annotations: { falsework.dev/restart-on-config: 'false' }
data: { size: '${params.replicas} members' }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: etcd-scripts }
data:
  start: |
    cluster= state=new
    if [ ! -d /data/etcd/member ]; then
      size=$(echo "$SIZE" | cut -d ' ' -f 1) ordinal=0
      while [ $ordinal -lt "$size" ]; do
        names="$names etcd-$ordinal" endpoints="$endpoints,etcd-$ordinal.etcd:2379" ordinal=$((ordinal + 1))
      done
      # If a cluster answers, this member has been added to it.
      if members=$(etcdctl --endpoints "${endpoints#,}" --command-timeout 3s member list); then
        names=$(echo "$members" | grep -o 'etcd-[0-9]*\.etcd:2380' | cut -d . -f 1) state=existing
      fi
    fi
    for name in ${names:-$NAME}; do cluster="$cluster,$name=http://$name.etcd:2380"; done
    exec etcd --name "$NAME" --data-dir /data/etcd --initial-cluster "${cluster#,}" --initial-cluster-state $state \
      --listen-peer-urls http://0.0.0.0:2380 --initial-advertise-peer-urls "http://$NAME.etcd:2380" \
      --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls "http://$NAME.etcd:2379"
  is-leader: |
    # Status 126 says that there is no answer, which is not the same as no.
    status=$(etcdctl endpoint status) || exit 126
    [ "$(echo "$status" | cut -d , -f 5)" = ' true' ]
  # An action may run twice, so each looks first.
  add: |
    members=$(etcdctl member list) || exit
    echo "$members" | grep -q "//$1\.etcd:2380" || etcdctl member add "$1" --peer-urls "http://$1.etcd:2380"
  remove: |
    members=$(etcdctl member list) || exit
    id=$(echo "$members" | grep "//$1\.etcd:2380" | cut -d , -f 1)
    [ -n "$id" ] || exit 0
    # This fails, and does no harm, unless the member leads.
    etcdctl --endpoints "$1.etcd:2379" move-leader "$(etcdctl endpoint status | cut -d , -f 2 | cut -c 2-)"
    etcdctl member remove "$id"
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: etcd }
spec:
  replicas: ${params.replicas}
  serviceName: etcd
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: etcd } }
  template:
    metadata: { labels: { app: etcd } }
    spec:
      containers:
        - name: etcd
          image: ${params.image}
          command: [sh, /scripts/start]
          env:
            - { name: NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: SIZE, valueFrom: { configMapKeyRef: { name: etcd-size, key: size } } }
          ports: [{ name: client, containerPort: 2379 }, { name: peer, containerPort: 2380 }]
          readinessProbe: { httpGet: { port: client, path: /health }, periodSeconds: 1, timeoutSeconds: 3 }
          volumeMounts: [{ name: data, mountPath: /data }, { name: scripts, mountPath: /scripts }]
      volumes: [{ name: scripts, configMap: { name: etcd-scripts } }]
      # Kubernetes would set ETCD_… variables for the Service, which etcd reads as flags.
      enableServiceLinks: false
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
