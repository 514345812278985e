# webhook-doctor lint example.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations:
    webhook-doctor/exemption-dfbb4113: check.example.com objectSelector app!=policy
webhooks:
  - name: check.example.com
    clientConfig: { url: "https://policy.example.com/check" }
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods] }]
    objectSelector:
      matchExpressions: [{ key: app, operator: NotIn, values: [policy] }]
    sideEffects: None
    admissionReviewVersions: [v1]
