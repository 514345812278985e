# webhook-doctor lint example.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: policy
  labels: { pod-security.kubernetes.io/enforce: baseline }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations: { cert-manager.io/inject-ca-from: policy/policy }
webhooks:
  - name: check.example.com
    clientConfig: { service: { name: policy, namespace: policy } }
    rules: [{ operations: [CREATE], apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses] }]
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Service
metadata: { name: policy, namespace: policy }
spec: { selector: { app: policy }, ports: [{ port: 443, targetPort: 8443 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: policy, namespace: policy }
spec:
  selector: { matchLabels: { app: policy } }
  template:
    metadata: { labels: { app: policy } }
    spec:
      hostNetwork: true
      containers: [{ name: policy, image: registry.example/policy:1.0.0, ports: [{ containerPort: 8443 }] }]
