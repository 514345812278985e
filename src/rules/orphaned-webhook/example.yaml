# webhook-doctor scan -f example.yaml
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Namespace, metadata: { name: default } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: kube-system } }
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: { name: policy }
    webhooks:
      - name: check.example.com
        clientConfig: { service: { name: policy, namespace: removed } }
        rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps] }]
        sideEffects: None
        admissionReviewVersions: [v1]
