# Stand-ins for OpenYurt's two definitions, to try the daemon in the sandbox. Never apply them over the real ones.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.apps.openyurt.io
spec:
  group: apps.openyurt.io
  scope: Cluster
  names: { kind: NodePool, plural: nodepools }
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: yurtappoverriders.apps.openyurt.io
spec:
  group: apps.openyurt.io
  scope: Namespaced
  names: { kind: YurtAppOverrider, plural: yurtappoverriders }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
