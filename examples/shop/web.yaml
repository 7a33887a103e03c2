apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: ${params.replicas}
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: postgrest/postgrest:${params.tag}
          envFrom: [{ secretRef: { name: database } }]
          env:
            - { name: PGRST_DB_ANON_ROLE, value: visitor }
          readinessProbe:
            httpGet: { path: /products, port: 3000 }
            periodSeconds: 2
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: { app: web }
  ports: [{ name: http, port: 80, targetPort: 3000 }]
