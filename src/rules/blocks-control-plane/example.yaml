# webhook-doctor lint example.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
webhooks:
  - name: check.example.com
    clientConfig: { url: "https://policy.example.com/check" }
    rules: [{ operations: [UPDATE], apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases] }]
    sideEffects: None
    admissionReviewVersions: [v1]
