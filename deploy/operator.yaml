apiVersion: v1
kind: ServiceAccount
metadata:
  name: falsework-operator
---
# The operator writes only to the resources that it serves, and Events.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: falsework-operator
rules:
  - apiGroups: ['']
    resources: [serviceaccounts]
    resourceNames: [falsework-deployer]
    verbs: [impersonate]
  # The resources that it serves. A namespace's own bindings would go with it, and strand the finalizer.
  - apiGroups: [falsework.dev]
    resources: [plans, operatorfleets]
    verbs: [get, list, watch, patch]
  - apiGroups: [falsework.dev]
    resources: [plans/status, operatorfleets/status]
    verbs: [patch]
  - apiGroups: [operator.curve.io]
    resources: [curveclusters, curvefs]
    verbs: [get, list, watch, patch]
  - apiGroups: [operator.curve.io]
    resources: [curveclusters/status, curvefs/status]
    verbs: [patch]
  - apiGroups: [submarine.apache.org]
    resources: [submarines]
    verbs: [get, list, watch, patch]
  - apiGroups: [submarine.apache.org]
    resources: [submarines/status]
    verbs: [patch]
  - apiGroups: [doris.selectdb.com]
    resources: [dorisclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [doris.selectdb.com]
    resources: [dorisclusters/status]
    verbs: [patch]
  - apiGroups: [apps.openyurt.io]
    resources: [yurtappdaemons]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps.openyurt.io]
    resources: [yurtappdaemons/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # The facts that blueprints read outside their namespace.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [apps.openyurt.io]
    resources: [nodepools]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: falsework-operator
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: falsework-operator }
subjects:
  - { kind: ServiceAccount, name: falsework-operator, namespace: falsework }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: falsework-operator
spec:
  replicas: 1
  # Two of one version agree. Two versions could make different Plans, and supersede each other's runs.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: falsework, app.kubernetes.io/component: operator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: falsework, app.kubernetes.io/component: operator }
    spec:
      serviceAccountName: falsework-operator
      # The image names a numeric user. OpenShift assigns its own, and refuses a pod that asks for another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: operator
          image: falsework:0.3.0
          args: [operator, '--health=:8080']
          env:
            - { name: HELM_CACHE_HOME, value: /tmp/helm }
          envFrom:
            - configMapRef: { name: falsework }
            # For TEMPORAL_API_KEY and the TLS settings.
            - secretRef: { name: falsework-temporal, optional: true }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 192Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        # Helm fetches charts into this.
        - { name: tmp, emptyDir: { medium: Memory, sizeLimit: 512Mi } }
