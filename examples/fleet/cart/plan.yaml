apiVersion: falsework.dev/v1
kind: Plan
metadata: { name: cart }
spec:
  parameters:
    tag: { default: v1 }
    replicas: { type: integer, default: 1 }
    region: { default: local }
  steps:
    - name: cart
      grace: 2s # how long a crash loop is tolerated; short, for the guide
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: cart }
          spec:
            replicas: ${params.replicas}
            selector: { matchLabels: { app: cart } }
            template:
              metadata: { labels: { app: cart } }
              spec:
                containers:
                  - name: cart
                    image: acme.example/cart:${params.tag}
                    env: [{ name: REGION, value: '${params.region}' }]
                    readinessProbe: { httpGet: { port: 8080, path: /ready } }
