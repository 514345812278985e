# webhook-doctor lint example.yaml --via helm3
apiVersion: batch/v1
kind: Job
metadata:
  name: clean-up
  annotations: { helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded }
spec:
  template:
    spec: { restartPolicy: Never, containers: [{ name: main, image: "registry.example/clean-up:1.0.0" }] }
