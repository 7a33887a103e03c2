apiVersion: falsework.dev/v1
kind: Plan
metadata: { name: platform, namespace: platform }
spec:
  parameters:
    env: { enum: [dev, production], default: dev }
    tag: { default: v12.2.3 }
    prefix: { default: platform, description: Begins the name of each namespace }
    regions: { type: array, default: [eu] }
  steps:
    - { name: orders, plan: postgres/plan.yaml, namespace: '${params.prefix}-orders', params: { size: 10Gi } }
    - { name: users, plan: postgres/plan.yaml, namespace: '${params.prefix}-users' }
    - name: credentials
      namespace: ${params.prefix}-api
      needs: [orders]
      objects:
        - apiVersion: v1
          kind: Secret
          metadata: { name: database }
          stringData:
            PGPASSWORD: { secretKeyRef: { namespace: '${params.prefix}-orders', name: postgres, key: password } }
    - name: api
      namespace: ${params.prefix}-api
      needs: [credentials]
      forEach: { items: '${params.regions}' }
      files: [api.yaml] # uses ${steps.orders.address}
    - name: disruption-budget
      when: params.env == "production"
      namespace: ${params.prefix}-api
      needs: [api]
      files: [budget.yaml]
