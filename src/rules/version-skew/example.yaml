# webhook-doctor lint example.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations: { cert-manager.io/inject-ca-from: default/policy }
webhooks:
  - name: check.example.com
    clientConfig: { service: { name: policy, namespace: default } }
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps] }]
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Service
metadata: { name: policy }
spec: { selector: { app: policy }, ports: [{ port: 443, targetPort: 8443 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy
  labels: { helm.sh/chart: policy-1.2.0, app.kubernetes.io/version: 1.2.0 }
spec:
  selector: { matchLabels: { app: policy } }
  template:
    metadata: { labels: { app: policy } }
    spec: { containers: [{ name: main, image: "registry.example/policy:1.0.0" }] }
