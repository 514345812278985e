# Adds serving certificates and Helm's releases to webhook-doctor-scan.
# Its holder can read every Secret and ConfigMap where it is bound, so prefer a RoleBinding in each backend's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: webhook-doctor-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
  # A backend cannot start without the ConfigMaps that it mounts.
  # Helm can keep a release, with its values and Secrets, in ConfigMaps instead. A hook that is left over may be one too.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  # The other usual kinds of a Helm hook.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [get, list]
  # What may be using a hook that is left over.
  - apiGroups: [""]
    resources: [replicationcontrollers, podtemplates]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
