resources: [gateway.yaml]
images:
  - { name: acme.example/gateway, newTag: v1 }
