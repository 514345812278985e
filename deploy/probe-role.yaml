# Adds probing to webhook-doctor-scan. This role is NOT read-only.
# A dry run needs the permission for the real write: webhook-doctor stores nothing, but whoever holds this role could.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: webhook-doctor-probe
rules:
  # Dry runs. Add one resource that each of your webhooks intercepts, and only what you would let this user create.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  # To dry-run a backend's next pod, grant create on pods in its namespace. That lets the holder run as the backend.
  # Whether a webhook that fails open was really called shows only here.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # For webhooks that no dry run reaches, and to see the certificate that a pod serves.
  # These reach any Service and any port of any pod, past NetworkPolicies. Drop them if that is too much.
  - apiGroups: [""]
    resources: [services/proxy]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # "preflight" dry-runs evictions where a webhook intercepts them. Add this for a user who may drain nodes anyway.
  # - apiGroups: [""]
  #   resources: [pods/eviction]
  #   verbs: [create]
