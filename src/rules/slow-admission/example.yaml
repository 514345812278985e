# webhook-doctor lint example.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: { name: defaults }
webhooks:
  - &first
    name: labels.example.com
    clientConfig: { url: "https://defaults.example.com/mutate" }
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods] }]
    failurePolicy: Ignore
    timeoutSeconds: 20
    sideEffects: None
    admissionReviewVersions: [v1]
  - { <<: *first, name: sidecars.example.com }
