# webhook-doctor lint example.yaml
apiVersion: apps/v1
kind: Deployment
metadata: { name: policy }
spec:
  selector: { matchLabels: { app: policy } }
  template:
    metadata: { labels: { app: policy } }
    spec:
      serviceAccountName: policy
      containers: [{ name: main, image: "registry.example/policy:1.0.0", args: [--webhook-name=policy-checks] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: policy }
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [policy-checks]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: policy }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: policy }
subjects: [{ kind: ServiceAccount, name: policy, namespace: default }]
