apiVersion: apps/v1
kind: Deployment
metadata: { name: 'api-${each.name}' }
spec:
  selector: { matchLabels: { app: api, region: '${each.value}' } }
  template:
    metadata: { labels: { app: api, region: '${each.value}' } }
    spec:
      containers:
        - name: api
          image: postgrest/postgrest:${params.tag}
          env:
            - { name: PGHOST, value: '${steps.orders.address}' }
            - { name: PGUSER, value: postgres }
          envFrom: [{ secretRef: { name: database } }]
