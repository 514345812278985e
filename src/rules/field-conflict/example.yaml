# webhook-doctor lint example.yaml --via argocd
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations: { cert-manager.io/inject-ca-from: default/policy }
webhooks:
  - name: check.example.com
    clientConfig: { service: { name: policy, namespace: default }, caBundle: Cg== }
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps] }]
    sideEffects: None
    admissionReviewVersions: [v1]
