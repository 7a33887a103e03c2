apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  PGHOST: database
  PGUSER: postgres
  PGPASSWORD: { generate: { length: 24 } } # made by the first deploy, and kept by every later one
---
apiVersion: v1
kind: Service
metadata:
  name: database
spec:
  clusterIP: None
  selector: { app: database }
  ports: [{ name: postgres, port: 5432 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  serviceName: database
  selector:
    matchLabels: { app: database }
  template:
    metadata:
      labels: { app: database }
    spec:
      containers:
        - name: postgres
          image: postgres:17-alpine
          env:
            - { name: PGDATA, value: /data/postgres }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: database, key: PGPASSWORD }
          readinessProbe:
            tcpSocket: { port: 5432 }
            periodSeconds: 2
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
