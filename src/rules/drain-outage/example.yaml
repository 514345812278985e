# webhook-doctor preflight node-1 -f example.yaml
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: node-1}, spec: {}}
  - {apiVersion: v1, kind: Node, metadata: {name: node-2}, spec: {}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: policy}
    webhooks:
      - name: policy.example.com
        sideEffects: None
        admissionReviewVersions: [v1]
        clientConfig: {service: {name: policy, namespace: policy}}
        rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  - apiVersion: v1
    kind: Service
    metadata: {name: policy, namespace: policy}
    spec: {selector: {app: policy}, ports: [{port: 443}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: policy, namespace: policy}
    spec:
      selector: {matchLabels: {app: policy}}
      template:
        metadata: {labels: {app: policy}}
        spec: {containers: [{name: main, image: "registry.example/policy:1.0.0"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: policy-5d4f-x7k2p
      namespace: policy
      labels: {app: policy}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: policy-5d4f, controller: true}]
    spec: {nodeName: node-1, containers: [{name: main, image: "registry.example/policy:1.0.0"}]}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
