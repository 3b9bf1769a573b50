# The namespace for the pods of tasks and checks. Keep nothing else in it: whoever may make a pod in a namespace can read
# its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: beespace-pods
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# A pod needs no network. All that it reaches goes through its worker, over `exec`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: beespace-pod
  namespace: beespace-pods
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: beespace-pod
  policyTypes: [Ingress, Egress]
---
# All that a worker needs. Bind it to each person who runs tasks here. They can enter each other's pods, so give people
# who should not do that a namespace each.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: beespace-worker
  namespace: beespace-pods
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # One Job owns a worker's pods, so that the cluster deletes them if the worker never returns.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get]
