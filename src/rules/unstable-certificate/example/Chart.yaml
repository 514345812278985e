# webhook-doctor lint example --via argocd
apiVersion: v2
name: policy
version: 1.0.0
