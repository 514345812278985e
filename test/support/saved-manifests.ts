export const SERVICE = `apiVersion: v1
kind: Service
metadata:
  name: policy
  namespace: policy
spec:
  selector:
    app: policy
  ports:
    - port: 443
      targetPort: https
`;

export const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy
  namespace: policy
spec:
  replicas: 2
  selector:
    matchLabels:
      app: policy
  template:
    metadata:
      labels:
        app: policy
    spec:
      containers:
        - name: server
          ports:
            - name: https
              containerPort: 8443
          image: example.com/policy:1.0
`;

export const CONFIGURATION = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations:
    cert-manager.io/inject-ca-from: policy/policy
webhooks:
  - name: pods.example.com
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: policy
        namespace: policy
        port: 443
    failurePolicy: Fail
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    sideEffects: None
`;

/** A webhook that blocks its own pods, as a tidy file. */
export const RELEASE = [SERVICE, DEPLOYMENT, CONFIGURATION].join('---\n');
