# webhook-doctor lint example.yaml
apiVersion: v1
kind: ConfigMap
metadata: { name: registration }
data: { webhook.yaml: "kind: ValidatingWebhookConfiguration" }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: register
  annotations: { helm.sh/hook: post-install }
spec:
  template:
    spec:
      restartPolicy: Never
      volumes: [{ name: files, configMap: { name: registration } }]
      containers:
        - name: main
          image: registry.example/kubectl:1.34.0
          command: [kubectl, apply, -f, /files]
          volumeMounts: [{ name: files, mountPath: /files }]
