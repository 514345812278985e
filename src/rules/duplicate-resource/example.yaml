# webhook-doctor lint example.yaml --via helm3
apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data: { mode: audit }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data: { mode: enforce }
