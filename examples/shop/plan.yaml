# yaml-language-server: $schema=../../schema/plan.json
apiVersion: falsework.dev/v1
kind: Plan
metadata:
  name: shop
  namespace: shop
spec:
  parameters:
    tag: { default: v12.2.3, description: The image tag of the web tier }
    replicas: { type: integer, default: 2 }

  steps:
    - name: database
      files: [database.yaml]
      protect: true

    - name: migrate
      needs: [database]
      files: [migrate.yaml]

    - name: seed
      needs: [migrate]
      files: [seed.yaml]
      temporary: true

    - name: web
      needs: [migrate]
      files: [web.yaml]
      timeout: 5m

    - name: smoke-test
      needs: [web, seed]
      files: [smoke-test.yaml]
      run: onChange

  outputs:
    url:
      from: { apiVersion: v1, kind: Service, name: web }
      value: '"http://web." + self.metadata.namespace + ":" + string(self.spec.ports[0].port)'
