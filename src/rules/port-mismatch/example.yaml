# webhook-doctor lint example.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations: { cert-manager.io/inject-ca-from: default/policy }
webhooks:
  - name: check.example.com
    clientConfig: { service: { name: policy, namespace: default, port: 8443 } }
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps] }]
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Service
metadata: { name: policy }
spec: { selector: { app: policy }, ports: [{ port: 443, targetPort: 8443 }] }
