apiVersion: v1
kind: ServiceAccount
metadata:
  name: falsework-worker
---
# The worker can change nothing by itself. Each namespace opts in, with "falsework role".
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: falsework-worker
rules:
  - apiGroups: ['']
    resources: [serviceaccounts]
    resourceNames: [falsework-deployer]
    verbs: [impersonate]
  - apiGroups: ['']
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # The facts that blueprints read outside their namespace.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [apps.openyurt.io]
    resources: [nodepools]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: falsework-worker
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: falsework-worker }
subjects:
  - { kind: ServiceAccount, name: falsework-worker, namespace: falsework }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: falsework-worker
spec:
  replicas: 2
  # Workers of two versions must not share a task queue. Open runs wait for the new ones.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: falsework, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: falsework, app.kubernetes.io/component: worker }
    spec:
      serviceAccountName: falsework-worker
      # The image names a numeric user. OpenShift assigns its own, and refuses a pod that asks for another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: falsework:0.3.0
          args: [worker, '--health=:8080', '--metrics=0.0.0.0:9090']
          envFrom:
            - configMapRef: { name: falsework }
            # For TEMPORAL_API_KEY and the TLS settings.
            - secretRef: { name: falsework-temporal, optional: true }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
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
            requests: { cpu: 100m, memory: 384Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        # A chart's values lie here while Helm renders it, so they are kept off the node's disk.
        - { name: tmp, emptyDir: { medium: Memory, sizeLimit: 512Mi } }
