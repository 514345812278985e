{{- $ca := genCA "policy" 365 }}
{{- $pair := genSignedCert "policy" nil (list "policy.default.svc") 365 $ca }}
apiVersion: v1
kind: Secret
metadata: { name: policy-tls }
data: { tls.crt: {{ b64enc $pair.Cert }}, tls.key: {{ b64enc $pair.Key }} }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
webhooks:
  - name: check.example.com
    clientConfig: { service: { name: policy, namespace: default }, caBundle: {{ b64enc $ca.Cert }} }
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps] }]
    sideEffects: None
    admissionReviewVersions: [v1]
