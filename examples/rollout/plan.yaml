apiVersion: falsework.dev/v1
kind: Plan
metadata: { name: shop }
spec:
  parameters:
    tag: { default: v1 }
    replicas: { type: integer, default: 2 }
  steps:
    - name: web
      grace: 2s # how long it may be unready while it is watched; short, for the demo
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: web }
          spec:
            replicas: ${params.replicas}
            selector: { matchLabels: { app: web } }
            template:
              metadata: { labels: { app: web } }
              spec:
                containers:
                  - { name: web, image: 'shop.example/web:${params.tag}' }
