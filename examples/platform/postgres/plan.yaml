apiVersion: falsework.dev/v1
kind: Plan
spec:
  parameters:
    size: { default: 1Gi }
  steps:
    - { name: server, files: [server.yaml], protect: true }
  outputs:
    address: { from: { apiVersion: v1, kind: Service, name: postgres }, value: self.spec.clusterIP }
