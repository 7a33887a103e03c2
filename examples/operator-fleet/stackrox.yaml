# Two versions of the StackRox operator side by side, each reconciling the Centrals that are labelled for it.
# The operator's CRDs, and a ClusterRole for its account, are for a cluster administrator to install.
apiVersion: falsework.dev/v1
kind: OperatorFleet
metadata:
  name: rhacs-operator
  namespace: rhacs
spec:
  images:
    - image: quay.io/rhacs-eng/stackrox-operator:4.1.0
      env: [{ name: CENTRAL_LABEL_SELECTOR, value: track=stable }]
    - image: quay.io/rhacs-eng/stackrox-operator:4.2.0
      env: [{ name: CENTRAL_LABEL_SELECTOR, value: track=canary }]
  container: manager
  template:
    metadata:
      labels: { app: rhacs-operator }
    spec:
      replicas: 1
      template:
        metadata:
          labels: { app: rhacs-operator }
        spec:
          serviceAccountName: rhacs-operator-controller-manager
          securityContext: { runAsNonRoot: true }
          terminationGracePeriodSeconds: 10
          containers:
            - name: manager
              args: ['--health-probe-bind-address=:8081', '--metrics-bind-address=0.0.0.0:8443']
              env:
                - { name: ENABLE_WEBHOOKS, value: 'false' }
                - { name: SECURED_CLUSTER_RECONCILER_ENABLED, value: 'false' }
                - { name: MEMORY_LIMIT_BYTES, valueFrom: { resourceFieldRef: { resource: limits.memory } } }
              ports: [{ name: https, containerPort: 8443 }]
              resources:
                requests: { cpu: '1', memory: 1Gi }
                limits: { memory: 2Gi }
              securityContext: { allowPrivilegeEscalation: false }
              livenessProbe: { httpGet: { path: /healthz, port: 8081 }, initialDelaySeconds: 15, periodSeconds: 20 }
              readinessProbe: { httpGet: { path: /readyz, port: 8081 }, initialDelaySeconds: 5 }
  shared:
    - apiVersion: v1
      kind: ServiceAccount
      metadata: { name: rhacs-operator-controller-manager }
    - apiVersion: v1
      kind: Service
      metadata: { name: rhacs-operator-manager-metrics-service }
      spec:
        selector: { app: rhacs-operator }
        ports: [{ name: https, port: 8443, targetPort: https }]
